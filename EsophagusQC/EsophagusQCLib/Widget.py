"""The Esophagus QC panel."""

from collections.abc import Sequence
from pathlib import Path

import qt
import slicer

from esophagus_suite.errors import InputError
from esophagus_suite.quality.assessment import Assessment
from esophagus_suite.quality.repair import ONLY_ADDING
from esophagus_suite.reports.summaries import comparison_rows, quality_rows, repair_rows
from esophagus_suite.slicer_bridge import dicom_volumes, installer, nodes, views
from esophagus_suite.slicer_bridge.gui import controls
from esophagus_suite.slicer_bridge.gui.export_dialog import export_with_dialog
from esophagus_suite.slicer_bridge.gui.flag_table import FlagTable
from esophagus_suite.slicer_bridge.gui.panel import Panel
from esophagus_suite.slicer_bridge.job import Job
from EsophagusQCLib.CohortPanel import CohortPanel
from EsophagusQCLib.Logic import EsophagusQCLogic
from EsophagusQCLib.MapLayout import MapLayout
from EsophagusQCLib.MapVolumes import MapVolumes


def _segmentSelector(tip: str) -> slicer.qMRMLSegmentSelectorWidget:
    selector = slicer.qMRMLSegmentSelectorWidget()
    selector.noneEnabled = True
    selector.toolTip = tip
    # Its own menu would delete a segmentation without asking.
    slicer.util.findChild(selector, "MRMLNodeComboBox_Segmentation").removeEnabled = False
    selector.setMRMLScene(slicer.mrmlScene)
    return selector


def _chosenIn(selector: slicer.qMRMLSegmentSelectorWidget) -> nodes.Segment | None:
    node = selector.currentNode()
    return nodes.Segment(node, selector.currentSegmentID()) if node else None


class EsophagusQCWidget(Panel):
    def setup(self) -> None:
        super().setup()
        self.logic = EsophagusQCLogic()
        self.assessment: Assessment | None = None
        self._repaired: nodes.Segment | None = None
        self.mapVolumes, self.mapLayout = MapVolumes(), MapLayout(self.onMapClicked)
        self._setupContour()
        self._setupFlags()
        for control in (self.jobBar.widget, self.status.label):
            self.layout.addWidget(control)
        self._setupComparison()
        self.editButton = controls.button(
            "Edit", "Open it in Segment Editor; the maps follow", self.onEdit
        )
        self.reportButton = controls.button(
            "Report…", "Save a printable page that names no patient", self.onReport
        )
        self.exportButton = controls.button(
            "Export…", "Write this segment; needs its CT", self.onExport
        )
        self.layout.addWidget(controls.row(self.editButton, self.reportButton, self.exportButton))
        self.cohortPanel = CohortPanel(self.layout, self.reviewAt)
        self.layout.addStretch(1)
        self.refresh()

    def _setupContour(self) -> None:
        _, form = controls.section(self.layout, "Contour")
        self.segmentSelector = _segmentSelector("The contour to check")
        self.volumeSelector = controls.volume_selector(
            "With its CT, the contour is also checked against lung, bone and the scan's edges"
        )
        self.patientLabel, self.figures = controls.text_label(), controls.Figures()
        self.figures.widget.toolTip = (
            "Edge roughness rises on thin organs and thick slices, so compare like grids only.\n"
            "Outline deviation is how far slices depart from a curve through their neighbours."
        )
        self.problem = controls.Status()  # lasts only as long as its cause
        self.mapsBox = qt.QCheckBox("Show the roughness maps")
        self.mapsBox.checked = True
        self.mapsBox.toolTip = "Click a map to go to that slice"
        form.addRow(self.segmentSelector)
        form.addRow("CT:", self.volumeSelector)
        form.addRow("Patient:", self.patientLabel)
        form.addRow(self.problem.label)
        form.addRow(self.figures.widget)
        form.addRow(self.mapsBox)
        self.segmentSelector.connect("currentNodeChanged(vtkMRMLNode*)", self.onSegmentationChosen)
        self.segmentSelector.connect("currentSegmentChanged(QString)", self.onSegmentChosen)
        self.volumeSelector.connect("currentNodeChanged(vtkMRMLNode*)", self.onVolumeChosen)
        self.mapsBox.connect("toggled(bool)", self.onMapsToggled)

    def _setupFlags(self) -> None:
        _, form = controls.section(self.layout, "Flags")
        self.verdictLabel, self.repairFigures = controls.text_label(), controls.Figures()
        self.flagTable = FlagTable(lambda flag: self.logic.jumpTo(flag.point_mm))
        self.modelButton = controls.button(
            "Check against the model",
            "Also flag where the bundled model draws it elsewhere or longer",
            self.onCheckModel,
        )
        self.repairButton = controls.button(
            "Repair ticked flags", "Write a new segment; this one is not changed", self.onRepair
        )
        for control in (self.verdictLabel, self.flagTable.table):
            form.addRow(control)
        form.addRow(controls.row(self.modelButton, self.repairButton))
        form.addRow(self.repairFigures.widget)

    def _setupComparison(self) -> None:
        self.comparisonBox, form = controls.section(
            self.layout, "Compare with a reference", collapsed=True
        )
        self.referenceSelector = _segmentSelector("The contour to take as right")
        self.referenceSlicesBox = qt.QCheckBox("Only on the slices that the reference contours")
        self.referenceSlicesBox.toolTip = "For a reference that is short on purpose"
        self.doseEdit = controls.file_edit("An RTDOSE on this CT, for both contours' dose figures")
        self.comparisonFigures, self.comparisonNotes = controls.Figures(), controls.Status()
        form.addRow(self.referenceSelector)
        form.addRow(self.referenceSlicesBox)
        form.addRow("Dose:", self.doseEdit)
        form.addRow(self.comparisonFigures.widget)
        form.addRow(self.comparisonNotes.label)
        self.doseEdit.connect("currentPathChanged(QString)", lambda _: self.refreshSoon())
        self.referenceSelector.connect(
            "currentNodeChanged(vtkMRMLNode*)", lambda _: self.refreshSoon()
        )
        self.referenceSelector.connect(
            "currentSegmentChanged(QString)", lambda _: self.refreshSoon()
        )
        self.referenceSlicesBox.connect("toggled(bool)", lambda _: self.refreshSoon())

    def enter(self) -> None:
        if self.mapsBox.checked and self.logic.segment:
            self.mapLayout.open()
        views.show_volume(self.logic.volume)
        super().enter()

    def exit(self) -> None:
        """While the maps are on screen they follow edits, also from Segment Editor."""
        self.inUse = self.mapLayout.isOpen

    def refresh(self) -> None:
        volume = self.logic.volume
        if not self.parent.isEntered and volume and not views.is_shown(volume):
            self.mapLayout.close()  # the maps would stand beside another CT
        super().refresh()

    def cleanup(self) -> None:
        super().cleanup()
        self.cohortPanel.jobBar.cancel()
        self.mapLayout.release()

    def review(self, segment: nodes.Segment | None) -> None:
        self.jobBar.cancel()
        self.status.say()
        self.logic.setSegment(segment)
        self.enter()

    def reviewAt(self, segment: nodes.Segment, zMm: float | None) -> None:
        self.review(segment)
        if self.assessment:
            self.logic.jumpToHeight(self.assessment, zMm)

    def showState(self) -> None:
        segment, volume = self.logic.segment, self.logic.volume
        if segment or self.segmentSelector.currentSegmentID():
            self.segmentSelector.setCurrentNode(segment.node if segment else None)
            self.segmentSelector.setCurrentSegmentID(segment.id if segment else "")
        self.volumeSelector.setCurrentNode(volume)
        self.patientLabel.text = dicom_volumes.describe(volume) if volume else ""
        self._followEdits([segment, _chosenIn(self.referenceSelector)])

        self.assessment = None
        if segment != self._repaired:
            self.repairFigures.show({})
        self.comparisonFigures.show({})
        self.comparisonNotes.say()
        self.problem.say()
        if segment:
            with self.problem.reporting():
                self.assessment = self.logic.assess()
                self._showComparison()
        self._showAssessment(self.assessment)
        self.modelButton.enabled = bool(
            self.assessment
            and self.assessment.contour.is_esophagus
            and volume
            and not self.jobBar.job
        )
        self.editButton.enabled = segment is not None
        self.reportButton.enabled = self.assessment is not None
        self.exportButton.enabled = bool(self.assessment and volume)

    def _followEdits(self, segments: Sequence[nodes.Segment | None]) -> None:
        self.removeObservers(self.onEdited)
        events = (
            slicer.vtkSegmentation.SourceRepresentationModified,
            slicer.vtkSegmentation.SegmentModified,
            slicer.vtkSegmentation.SegmentRemoved,
        )
        for node in {segment.node for segment in segments if segment}:
            for event in (*events, node.TransformModifiedEvent):
                self.addObserver(node, event, self.onEdited)

    def _showAssessment(self, assessment: Assessment | None) -> None:
        if assessment is None:
            self.figures.show({})
            self.flagTable.show([])
            self.verdictLabel.text = ""
            self.mapVolumes.clear()
        else:
            self.figures.show(quality_rows(assessment))
            ticked = self.flagTable.ticks()
            repairable = [each.flag for each in assessment.findings if each.repairable]
            self.flagTable.show(
                assessment.flags,
                {flag: ticked.get(flag, flag.kind in ONLY_ADDING) for flag in repairable},
            )
            self.verdictLabel.text = "\n".join([_verdict(assessment), *assessment.contour.notes])
            self.mapVolumes.update(assessment.maps, self.logic.frame)
        self.repairButton.enabled = bool(self.flagTable.ticks())
        self.mapLayout.show(self.mapVolumes)

    def _showComparison(self) -> None:
        reference = _chosenIn(self.referenceSelector)
        if reference and reference.exists:
            dose = self.doseEdit.currentPath
            result = self.logic.compareWith(
                reference,
                referenceSlices=self.referenceSlicesBox.checked,
                dose=Path(dose) if dose else None,
            )
            self.comparisonFigures.show(comparison_rows(result))
            self.comparisonNotes.say(*result.notes)

    def onEdited(self, caller: object, event: str) -> None:
        self.refreshSoon()

    def onSegmentationChosen(self, node: slicer.vtkMRMLSegmentationNode | None) -> None:
        current = self.logic.getParameterNode().GetNodeReference("Segmentation")
        if self.userIsActing and node is not current:
            self.review(self.logic.likeliestSegment(node) if node else None)

    def onSegmentChosen(self, _: str) -> None:
        chosen, current = _chosenIn(self.segmentSelector), self.logic.segment
        # A new segmentation signals a segment too, but `onSegmentationChosen` decides then.
        sameNode = chosen and chosen.node is self.logic.getParameterNode().GetNodeReference(
            "Segmentation"
        )
        if self.userIsActing and self.parent.isEntered and sameNode and chosen != current:
            self.review(chosen)

    def onMapsToggled(self, shown: bool) -> None:
        if shown:
            self.enter()
        else:
            self.mapLayout.close()

    def onMapClicked(self, worldRas: Sequence[float]) -> None:
        if self.assessment and self.logic.segment:
            self.logic.jumpFromMap(self.assessment, worldRas)

    def onCheckModel(self) -> None:
        with self.status.reporting():
            installer.ensure_packages()
            self.jobBar.watch(Job(self.logic.volume, "esophagus", "cpu"))

    def onJobDone(self, job: Job) -> None:
        self.logic.useModelResult(job)
        self.status.say("Checked against the model.")

    def onRepair(self) -> None:
        with self.status.reporting():
            before = self.logic.assess()
            result = self.logic.repair(
                before, [flag for flag, ticked in self.flagTable.ticks().items() if ticked]
            )
            self._repaired = self.logic.segment
            self.refresh()
            self.repairFigures.show(repair_rows(result, before, self.logic.assess()))
            self.status.say("The repaired contour is a new segment, shown over the original.")
            self.logic.jumpTo(result.mended[0].point_mm)

    def onEdit(self) -> None:
        if segment := self.logic.segment:
            self.editSegment(segment, self.logic.volume)

    def onReport(self) -> None:
        start = Path(controls.remembered("ExportFolder", str(Path.home())), "contour_report.html")
        if name := qt.QFileDialog.getSaveFileName(
            self.parent, "Save report", str(start), "Web page (*.html)"
        ):
            with self.status.reporting():
                if Path(name).suffix.lower() != ".html":
                    raise InputError("the report's name must end in .html")
                installer.ensure_packages()
                self.logic.writeReport(Path(name))
                self.status.say(f"Saved {name}")

    def onExport(self) -> None:
        if segment := self.logic.segment:
            export_with_dialog(segment, self.logic.volume, self.status)


def _verdict(assessment: Assessment) -> str:
    if not assessment.contour.is_esophagus:
        return "Not checked."
    if not assessment.flags:
        return "No flags. A smooth contour can still be in the wrong place."
    return "Click a flag to see it. Gaps and holes are ticked; any other repair may remove volume."
