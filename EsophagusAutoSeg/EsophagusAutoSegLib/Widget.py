"""The Esophagus AutoSeg panel."""

from pathlib import Path

import ctk
import qt
import slicer

from esophagus_suite import anatomy
from esophagus_suite.errors import AmbiguousSeriesError, InputError
from esophagus_suite.flags import Flag
from esophagus_suite.models.card import bundled_models
from esophagus_suite.reports.summaries import DISCLAIMER
from esophagus_suite.slicer_bridge import dicom_volumes, installer, views
from esophagus_suite.slicer_bridge.gui import controls
from esophagus_suite.slicer_bridge.gui.export_dialog import export_with_dialog
from esophagus_suite.slicer_bridge.gui.flag_table import FlagTable
from esophagus_suite.slicer_bridge.gui.panel import Panel
from esophagus_suite.slicer_bridge.job import Job
from EsophagusAutoSegLib.Logic import EsophagusAutoSegLogic
from EsophagusAutoSegLib.ModelOptions import ModelOptions

_OWN_MODEL = "From a folder…"
_DEVICES = {"auto": "Automatic", "cpu": "CPU", "cuda": "GPU (CUDA)"}


class EsophagusAutoSegWidget(Panel):
    def setup(self) -> None:
        super().setup()
        self.logic = EsophagusAutoSegLogic()
        self._setupInput()
        self._setupSettings()
        self.applyButton = controls.button("Apply", "Segment the chosen CT", self.onApply)
        for control in (self.applyButton, self.jobBar.widget, self.status.label):
            self.layout.addWidget(control)
        self._setupResult()
        self.layout.addWidget(controls.text_label(DISCLAIMER))
        self.layout.addStretch(1)
        self.refresh()

    def _setupInput(self) -> None:
        _, form = controls.section(self.layout, "Planning CT")
        self.folderEdit = controls.folder_edit(
            "A folder with the CT and, if you have it, its structure set"
        )
        self.openButton = controls.button("Open", "Load this folder into the scene", self.onOpen)
        self.seriesCombo = qt.QComboBox()
        self.seriesCombo.toolTip = "Which of the folder's CT series to open"
        self.volumeSelector = controls.volume_selector("The CT to segment")
        self.patientLabel = controls.text_label()
        form.addRow("DICOM folder:", controls.row(self.folderEdit, self.openButton))
        form.addRow(self.seriesCombo)
        form.addRow("Volume:", self.volumeSelector)
        form.addRow("Patient:", self.patientLabel)
        self._offerSeries({})
        self.folderEdit.connect("currentPathChanged(QString)", lambda _: self._offerSeries({}))
        self.volumeSelector.connect("currentNodeChanged(vtkMRMLNode*)", self.onVolumeChosen)

    def _setupSettings(self) -> None:
        _, form = controls.section(self.layout, "Settings")
        self.modelCombo = qt.QComboBox()
        self.modelCombo.addItems([*bundled_models(), _OWN_MODEL])
        self.modelCombo.toolTip = "A bundled model, or one that esophagus-suite train wrote"
        self.modelEdit = controls.folder_edit("The folder that holds model.json")
        self.deviceCombo = qt.QComboBox()
        self.deviceCombo.addItems(list(_DEVICES.values()))
        self.deviceCombo.toolTip = "If the GPU cannot be used, the CPU does the work"
        self.gpuButton = controls.button(
            "Add GPU support", "Install torch and MONAI, several GB", self.onAddGpu
        )
        self.nameEdit = qt.QLineEdit(controls.remembered("Name"))
        self.nameEdit.toolTip = "The new segment's name. A partial organ gets a ~ after it."
        self.colourButton = ctk.ctkColorPickerButton()
        self.colourButton.displayColorName = False
        self.colourButton.color = qt.QColor(
            controls.remembered("Colour", qt.QColor(*anatomy.COLOUR).name())
        )
        self.colourButton.toolTip = "The new segment's colour"
        form.addRow("Model:", controls.row(self.modelCombo, self.modelEdit))
        self.modelOptions = ModelOptions(form, self.logic, self.onAttachPriors)
        form.addRow("Device:", controls.row(self.deviceCombo, self.gpuButton))
        form.addRow("Name and colour:", controls.row(self.nameEdit, self.colourButton))
        self.modelCombo.connect("currentIndexChanged(int)", self.onSettingChanged)
        self.modelEdit.connect("currentPathChanged(QString)", self.onSettingChanged)
        self.deviceCombo.connect("currentIndexChanged(int)", self.onSettingChanged)
        self.modelOptions.ctvBox.connect("toggled(bool)", self.onSettingChanged)
        self.modelOptions.marginBox.connect("valueChanged(double)", self.onSettingChanged)

    def _setupResult(self) -> None:
        self.resultBox, form = controls.section(self.layout, "Result")
        self.figures, self.notesLabel = controls.Figures(), controls.text_label()
        self.flagTable = FlagTable(self.onFlagClicked)
        self.reviewButton = controls.button(
            "Review", "Check and repair it in Esophagus QC", self.onReview
        )
        self.editButton = controls.button("Edit", "Open it in Segment Editor", self.onEdit)
        self.exportButton = controls.button("Export…", "Write it, with your edits", self.onExport)
        for control in (self.figures.widget, self.notesLabel, self.flagTable.table):
            form.addRow(control)
        form.addRow(controls.row(self.reviewButton, self.editButton, self.exportButton))

    def enter(self) -> None:
        views.show_volume(self.logic.volume)
        super().enter()

    def showState(self) -> None:
        parameters, volume, result = (
            self.logic.getParameterNode(),
            self.logic.volume,
            self.logic.result,
        )
        self.volumeSelector.setCurrentNode(volume)
        self.patientLabel.text = dicom_volumes.describe(volume) if volume else ""
        self.modelCombo.setCurrentText(parameters.GetParameter("Model") or "esophagus")
        self.modelEdit.currentPath = parameters.GetParameter("ModelFolder")
        self.deviceCombo.setCurrentText(_DEVICES[parameters.GetParameter("Device") or "auto"])
        self.modelOptions.ctvBox.checked = bool(parameters.GetParameter("Ctv"))
        self.modelOptions.marginBox.value = float(parameters.GetParameter("MarginMm") or 0)
        self._showModel()
        self.applyButton.enabled = volume is not None and self.jobBar.job is None

        self.resultBox.visible = result is not None
        self.figures.show({})
        self.flagTable.show([])
        if result:
            with self.status.reporting():
                summary = self.logic.summary(result)
                self.figures.show(summary.rows)
                self.flagTable.show(summary.flags)
                self.notesLabel.text = "\n".join(summary.notes)
                self.notesLabel.visible = bool(summary.notes)

    def onSettingChanged(self, _: object) -> None:
        if self.userIsActing:
            parameters = self.logic.getParameterNode()
            parameters.SetParameter("Model", self.modelCombo.currentText)
            parameters.SetParameter("ModelFolder", self.modelEdit.currentPath)
            parameters.SetParameter("Device", self._device)
            parameters.SetParameter("Ctv", "yes" if self.modelOptions.ctvBox.checked else "")
            parameters.SetParameter("MarginMm", str(self.modelOptions.marginBox.value))
            self._showModel()

    def _showModel(self) -> None:
        self.modelEdit.visible = self.modelCombo.currentText == _OWN_MODEL
        card = self.modelOptions.show(self._model)
        self.nameEdit.visible = card is None or card.tubular
        self.nameEdit.placeholderText = card.structure if card else ""

    @property
    def _model(self) -> str:
        name = self.modelCombo.currentText
        return self.modelEdit.currentPath if name == _OWN_MODEL else name

    def choose(self, volume: slicer.vtkMRMLScalarVolumeNode, model: str) -> None:
        """For other modules. Without a model, the chosen one stays."""
        self.volumeSelector.setCurrentNode(volume)
        if model in bundled_models():
            self.modelCombo.setCurrentText(model)
        elif model:
            self.modelEdit.currentPath = model
            self.modelCombo.setCurrentText(_OWN_MODEL)

    def onAttachPriors(self) -> None:
        slicer.util.selectModule("AnatomicalPriors")
        slicer.util.getModuleWidget("AnatomicalPriors").choose(self.logic.volume, self._model)

    @property
    def _device(self) -> str:
        return list(_DEVICES)[int(self.deviceCombo.currentIndex)]

    def onOpen(self) -> None:
        with self.status.reporting():
            if not self.folderEdit.currentPath:
                raise InputError("choose a DICOM folder first")
            chosen = self._seriesUids[self.seriesCombo.currentIndex] if self._seriesUids else None
            try:
                opened = dicom_volumes.open_folder(Path(self.folderEdit.currentPath), chosen)
            except AmbiguousSeriesError as error:
                self._offerSeries(error.choices)
                self.status.say(
                    "This folder holds several CT series. Choose one, and press Open again."
                )
            else:
                self.volumeSelector.setCurrentNode(opened.volume)
                self.status.say(*opened.notes)

    def _offerSeries(self, choices: dict[str, str]) -> None:
        self._seriesUids = list(choices)
        self.seriesCombo.clear()
        self.seriesCombo.addItems([f"{about} (…{uid[-8:]})" for uid, about in choices.items()])
        self.seriesCombo.visible = bool(choices)

    def onAddGpu(self) -> None:
        with self.status.reporting():
            installer.ensure_gpu_support()
            self.status.say("GPU support is installed.")

    def onApply(self) -> None:
        with self.status.reporting():
            self.status.say()
            if not self._model:
                raise InputError("choose the model's folder first")
            installer.ensure_packages()
            controls.remember("Name", self.nameEdit.text)
            controls.remember("Colour", self.colourButton.color.name())
            marginMm = self.modelOptions.marginMm()
            self.jobBar.watch(
                self.logic.start(self.logic.volume, self._model, self._device, marginMm)
            )

    def onJobDone(self, job: Job) -> None:
        colour, earlier = self.colourButton.color, self.logic.result
        self.logic.finish(job, self.nameEdit.text, (colour.red(), colour.green(), colour.blue()))
        if earlier:
            earlier.node.SetDisplayVisibility(False)
        views.show_volume(job.volume)
        view = slicer.app.layoutManager().threeDWidget(0)
        if view:
            view.threeDView().resetFocalPoint()

    def onFlagClicked(self, flag: Flag) -> None:
        views.show_volume(self.logic.volume)
        views.jump_to(flag.point_mm, self.logic.volume)

    def onReview(self) -> None:
        slicer.util.selectModule("EsophagusQC")
        slicer.util.getModuleWidget("EsophagusQC").review(self.logic.result)

    def onEdit(self) -> None:
        if result := self.logic.result:
            self.editSegment(result, self.logic.volume)

    def onExport(self) -> None:
        if result := self.logic.result:
            export_with_dialog(result, self.logic.volume, self.status)
