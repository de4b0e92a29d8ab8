"""The Anatomical Priors panel."""

from pathlib import Path

import qt
import slicer

from AnatomicalPriorsLib.ChannelPreview import ChannelPreview
from AnatomicalPriorsLib.FairnessSection import FairnessSection
from AnatomicalPriorsLib.Logic import OWN_MODEL, AnatomicalPriorsLogic
from AnatomicalPriorsLib.PriorTable import PriorTable
from esophagus_suite.errors import InputError
from esophagus_suite.priors.encoding import ENCODINGS
from esophagus_suite.priors.label_maps import UnknownVersionError
from esophagus_suite.priors.priors import Priors
from esophagus_suite.slicer_bridge import dicom_volumes, installer, views
from esophagus_suite.slicer_bridge.gui import controls
from esophagus_suite.slicer_bridge.gui.panel import Panel
from esophagus_suite.slicer_bridge.job import VolumeJob

_VERSIONS = {
    "Which version made it?": None,
    "TotalSegmentator v1": "v1",
    "TotalSegmentator v2": "v2",
}


class AnatomicalPriorsWidget(Panel):
    def setup(self) -> None:
        super().setup()
        self.logic, self.preview = AnatomicalPriorsLogic(), ChannelPreview()
        self._setupChoice()
        self._setupSource()
        for control in (self.jobBar.widget, self.status.label):
            self.layout.addWidget(control)
        self._setupPriors()
        self.fairness = FairnessSection(self.layout)
        self.layout.addStretch(1)
        self.refresh()

    def _setupChoice(self) -> None:
        _, form = controls.section(self.layout, "CT and encoding")
        self.volumeSelector = controls.volume_selector("The CT that the priors belong to")
        self.patientLabel = controls.text_label()
        self.choiceCombo = qt.QComboBox()
        self.choiceCombo.addItems(self.logic.choices())
        self.choiceCombo.toolTip = "A model's own encoding and structures, or one of the paper's"
        self.modelEdit = controls.folder_edit("The folder that holds model.json")
        self.ownSetEdit = qt.QLineEdit()
        self.ownSetEdit.placeholderText = "the paper's clinical set"
        self.ownSetEdit.toolTip = "Your own structures: names joined by commas, or a file of them"
        form.addRow("Volume:", self.volumeSelector)
        form.addRow("Patient:", self.patientLabel)
        form.addRow("Priors for:", controls.row(self.choiceCombo, self.modelEdit, self.ownSetEdit))
        self.volumeSelector.connect("currentNodeChanged(vtkMRMLNode*)", self.onVolumeChosen)
        self.choiceCombo.connect("currentIndexChanged(int)", lambda _: self.onChoiceChanged())
        self.modelEdit.connect("currentPathChanged(QString)", lambda _: self.onChoiceChanged())
        self.ownSetEdit.connect("editingFinished()", self.onChoiceChanged)

    def _setupSource(self) -> None:
        self.sourceBox, form = controls.section(self.layout, "Source")
        self.segmentationSelector = controls.node_selector(
            "vtkMRMLSegmentationNode", "Its segments are matched by name"
        )
        self.fileEdit = controls.file_edit("A label map, an RTSTRUCT, a DICOM SEG or a .seg.nrrd")
        self.folderEdit = controls.folder_edit("A folder with a mask for each structure, or a case")
        self.fileButton = controls.button(
            "Load", "Read this file's priors", lambda: self.onLoad(self.fileEdit.currentPath)
        )
        self.folderButton = controls.button(
            "Load", "Read this folder's priors", lambda: self.onLoad(self.folderEdit.currentPath)
        )
        self.versionCombo = qt.QComboBox()
        self.versionCombo.addItems(list(_VERSIONS))
        self.fastBox, self.landmarksBox = qt.QCheckBox("Fast"), qt.QCheckBox("With landmarks")
        self.fastBox.toolTip = "Use its 3 mm model where it has one"
        self.landmarksBox.toolTip = "Also segment the stomach and vertebrae, for the body regions"
        self.runButton = controls.button(
            "Run", "It downloads its weights at first, and sends no usage statistics", self.onRun
        )
        form.addRow("Segmentation:", self.segmentationSelector)
        form.addRow("File:", controls.row(self.fileEdit, self.fileButton))
        form.addRow("Folder:", controls.row(self.folderEdit, self.folderButton))
        form.addRow(self.versionCombo)
        form.addRow(
            "TotalSegmentator:", controls.row(self.fastBox, self.landmarksBox, self.runButton)
        )
        self._forgetVersion()
        self.segmentationSelector.connect("currentNodeChanged(vtkMRMLNode*)", self.onSourceChosen)
        for edit in (self.fileEdit, self.folderEdit):
            edit.connect("currentPathChanged(QString)", lambda _: self._forgetVersion())

    def _setupPriors(self) -> None:
        self.priorsBox, form = controls.section(self.layout, "Priors")
        self.problem = controls.Status()  # lasts only as long as its cause
        self.priorTable, self.regionFigures = PriorTable(self.onDeclared), controls.Figures()
        self.previewCombo = qt.QComboBox()
        self.previewCombo.toolTip = "Lay one of the model's extra channels over the CT"
        self.regionsButton = controls.button(
            "Show body regions", "From T1, the stomach and L4, as a segmentation", self.onRegions
        )
        self.segmentButton = controls.button(
            "Use in AutoSeg", "Go to Esophagus AutoSeg with this CT and its priors", self.onSegment
        )
        form.addRow(self.problem.label)
        form.addRow(self.priorTable.table)
        form.addRow("Preview:", self.previewCombo)
        form.addRow(controls.row(self.regionsButton, self.segmentButton))
        form.addRow(self.regionFigures.widget)
        self.previewCombo.connect("currentIndexChanged(int)", self.onPreview)

    def enter(self) -> None:
        views.show_volume(self.logic.volume)
        super().enter()

    def exit(self) -> None:
        super().exit()
        self.preview.clear()  # it would not follow edits, or another module's choice of CT

    def cleanup(self) -> None:
        super().cleanup()
        self.fairness.jobBar.cancel()

    def choose(self, volume: slicer.vtkMRMLScalarVolumeNode, model: str) -> None:
        """For other modules."""
        _, folder, ownSet = self.logic.choice
        if model in self.logic.choices():
            self.logic.setChoice(model, folder, ownSet)
        else:
            self.logic.setChoice(OWN_MODEL, model, ownSet)
        self.volumeSelector.setCurrentNode(volume)
        self.refresh()

    def showState(self) -> None:
        volume, (choice, folder, ownSet) = self.logic.volume, self.logic.choice
        self.volumeSelector.setCurrentNode(volume)
        self.patientLabel.text = dicom_volumes.describe(volume) if volume else ""
        self.choiceCombo.setCurrentText(choice)
        self.modelEdit.currentPath, self.ownSetEdit.text = folder, ownSet
        self.modelEdit.visible = choice == OWN_MODEL
        self.ownSetEdit.visible = choice in ENCODINGS and choice != "mi-ts"
        self.segmentationSelector.setCurrentNode(self.logic.attached)
        self.sourceBox.enabled = volume is not None and self.jobBar.job is None
        self.priorsBox.enabled = volume is not None
        self.regionsButton.enabled = self.logic.attached is not None
        if self.logic.regionsNode is None:
            self.regionFigures.show({})

        self.preview.clear()
        self.previewCombo.clear()
        self.previewCombo.addItem("Off")
        self.problem.say()
        self.priorTable.show({}, Priors(), ())
        if volume:
            with self.problem.reporting():
                encoding, priors = self.logic.encoding(), self.logic.priors()
                self.priorTable.show(encoding.values, priors, self.logic.absent)
                self.problem.say(*priors.notes)
                for index in range(encoding.channel_count if priors.pieces else 0):
                    self.previewCombo.addItem(f"{encoding.name}, channel {index + 1}")

    def onChoiceChanged(self) -> None:
        choice = self.choiceCombo.currentText, self.modelEdit.currentPath, self.ownSetEdit.text
        if self.userIsActing and choice != self.logic.choice:
            self.logic.setChoice(*choice)
            self.refresh()

    def onSourceChosen(self, node: slicer.vtkMRMLSegmentationNode | None) -> None:
        if self.userIsActing and self.logic.volume and node is not self.logic.attached:
            self.status.say()
            with self.status.reporting():
                self.logic.attach(node)
            self.refresh()

    def _forgetVersion(self) -> None:
        self.versionCombo.currentIndex = 0
        self.versionCombo.visible = False

    def onLoad(self, path: str) -> None:
        with self.status.reporting():
            if not path:
                raise InputError("choose what to load first")
            try:
                priors = self.logic.load(Path(path), _VERSIONS[self.versionCombo.currentText])
            except UnknownVersionError:
                self.versionCombo.visible = True
                self.status.say("This map names no labels. Choose its version, and load it again.")
            else:
                self._forgetVersion()
                self.status.say(*priors.notes)
        self.refresh()

    def onRun(self) -> None:
        with self.status.reporting():
            self.status.say()
            installer.ensure_totalsegmentator()
            fast, landmarks = self.fastBox.checked, self.landmarksBox.checked
            self.jobBar.watch(self.logic.startTotalSegmentator(fast, landmarks))

    def onJobDone(self, job: VolumeJob[Priors]) -> None:
        self.logic.finishTotalSegmentator(job)

    def onDeclared(self, name: str, absent: bool) -> None:
        if self.userIsActing:
            self.logic.declare(name, absent)
            self.refreshSoon()  # not at once: Qt is still using the cell that was ticked

    def onPreview(self, index: int) -> None:
        if self.userIsActing:
            with self.quietly(), self.status.reporting():
                self.preview.clear()
                if index > 0:
                    holdsCt = self.logic.encoding().name == "crop-z"
                    channel = self.logic.channels()[index - 1]
                    self.preview.show(channel, self.logic.volume, holdsCt=holdsCt)

    def onRegions(self) -> None:
        with self.status.reporting():
            self.status.say()
            self.regionFigures.show(self.logic.addRegions())

    def onSegment(self) -> None:
        slicer.util.selectModule("EsophagusAutoSeg")
        slicer.util.getModuleWidget("EsophagusAutoSeg").choose(self.logic.volume, self.logic.model)
