"""Checking, comparing and repairing a segment. No Qt."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk
import slicer

from esophagus_suite import anatomy
from esophagus_suite.errors import InputError
from esophagus_suite.files.scans import check_hounsfield_units
from esophagus_suite.flags import Flag
from esophagus_suite.metrics.comparison import Comparison, compare
from esophagus_suite.quality.assessment import Assessment, assess
from esophagus_suite.quality.repair import Repair, repair
from esophagus_suite.slicer_bridge import dicom_volumes, nodes, views
from esophagus_suite.slicer_bridge.job import Job
from esophagus_suite.slicer_bridge.run_records import RunRecord

_REPAIRED_COLOUR, _OTHER_REPAIRED_COLOUR = (0, 200, 255), (120, 230, 60)


class EsophagusQCLogic:
    def __init__(self) -> None:
        # What is kept about the CT, and the state of the CT that it holds for.
        self._ctState: object = None
        self._ct: sitk.Image | None = None
        self._modelMask: sitk.Image | None = None

    def getParameterNode(self) -> slicer.vtkMRMLScriptedModuleNode:
        return nodes.parameter_node("EsophagusQC")

    @property
    def segment(self) -> nodes.Segment | None:
        parameters = self.getParameterNode()
        segment = nodes.Segment(
            parameters.GetNodeReference("Segmentation"), parameters.GetParameter("Segment")
        )
        return segment if segment.exists else None

    def setSegment(self, segment: nodes.Segment | None) -> None:
        """Another segmentation brings its own CT, so that one patient's never meets another's."""
        parameters, node = self.getParameterNode(), segment.node if segment else None
        if node is not parameters.GetNodeReference("Segmentation"):
            self.setVolume(segment.drawn_on if segment else None)
        parameters.SetNodeReferenceID("Segmentation", node.GetID() if node else None)
        parameters.SetParameter("Segment", segment.id if segment else "")

    @staticmethod
    def likeliestSegment(node: slicer.vtkMRMLSegmentationNode) -> nodes.Segment:
        """The esophagus if the segmentation has one, or else its first segment."""
        segments = [
            nodes.Segment(node, each) for each in node.GetSegmentation().GetSegmentIDs() or [""]
        ]
        named = (
            each
            for each in segments
            if each.exists and anatomy.is_esophagus(each.vtk_segment.GetName())
        )
        return next(named, segments[0])

    @property
    def volume(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        return self.getParameterNode().GetNodeReference("Volume")

    def setVolume(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        self.getParameterNode().SetNodeReferenceID("Volume", volume.GetID() if volume else None)

    @property
    def frame(self) -> slicer.vtkMRMLTransformableNode:
        """The node whose coordinates the flags and maps are in."""
        return self.volume or self._chosen().node

    def assess(self) -> Assessment:
        ct, segment = self._currentCt(), self._chosen()
        contour = nodes.contour_of(segment, self.volume)
        doubts = RunRecord.read(segment.node).flags if contour.automatic else []
        return assess(contour, ct, self._modelMask, doubts)

    def useModelResult(self, job: Job) -> None:
        """Check against the model from now on, for as long as the CT is the same."""
        mask = job.result().contour.mask
        self._currentCt()
        if job.volume is self.volume:
            self._modelMask = mask

    def repair(self, assessment: Assessment, flags: Collection[Flag]) -> Repair:
        """Put the mended contour in a new segmentation, in another colour, and choose that."""
        original, volume, frame = self._chosen(), self.volume, self.frame
        result = repair(assessment, [each for each in assessment.findings if each.flag in flags])
        if not result.mended:
            raise InputError("tick the flags to repair first")
        colour = (
            _OTHER_REPAIRED_COLOUR
            if result.contour.colour == _REPAIRED_COLOUR
            else _REPAIRED_COLOUR
        )
        node = nodes.add_segmentation(
            f"{original.node.GetName()} repaired", volume or original.drawn_on
        )
        node.SetAndObserveTransformNodeID(frame.GetTransformNodeID())
        for key in (nodes.SERIES, nodes.FRAME_OF_REFERENCE):  # whose it is, even without its CT
            node.SetAttribute(key, original.node.GetAttribute(key) or node.GetAttribute(key))
        RunRecord.read(original.node).write(node)
        self.setSegment(nodes.add_segment(node, replace(result.contour, colour=colour)))
        self.setVolume(volume)
        node.CreateClosedSurfaceRepresentation()
        return result

    def compareWith(
        self, reference: nodes.Segment, *, referenceSlices: bool = False, dose: Path | None = None
    ) -> Comparison:
        segment = self._chosen()
        volume = self.volume or segment.drawn_on or reference.drawn_on
        if (
            volume is None
            and segment.node.GetTransformNodeID() != reference.node.GetTransformNodeID()
        ):
            raise InputError("the segments are under different transforms; choose their CT")
        if dose and volume is None:
            raise InputError("choose the CT that the dose belongs to")
        return compare(
            nodes.contour_of(segment, volume),
            nodes.contour_of(reference, volume),
            reference_slices=referenceSlices,
            dose=dicom_volumes.dose_on(volume, dose) if dose else None,
        )

    def writeReport(self, path: Path) -> None:
        from esophagus_suite.reports.contour_report import write_report  # needs installed packages

        write_report(self.assess(), path, self._currentCt())

    def jumpTo(self, pointMm: Sequence[float]) -> None:
        views.show_volume(self.volume)
        views.jump_to(pointMm, self.frame)

    def jumpToHeight(self, assessment: Assessment, zMm: float | None) -> None:
        """To the contour at that height, even in a gap; without one, to its middle."""
        middle = assessment.maps.grid.corners().mean(axis=0)
        height = middle[2] if zMm is None else zMm
        x, y, _ = assessment.maps.centre_near([*middle[:2], height])
        self.jumpTo([x, y, height])

    def jumpFromMap(self, assessment: Assessment, worldRas: Sequence[float]) -> None:
        self.jumpTo(assessment.maps.centre_near(views.point_in(self.frame, worldRas)).tolist())

    def _chosen(self) -> nodes.Segment:
        if (segment := self.segment) is None:
            raise InputError("choose a segment first")
        return segment

    def _currentCt(self) -> sitk.Image | None:
        volume = self.volume
        state = volume and (nodes.grid_of(volume), volume.GetImageData().GetMTime())
        if state != self._ctState:
            ct = None
            if volume:
                ct = nodes.image_of(volume)
                check_hounsfield_units(ct, f"the volume {volume.GetName()!r}")
            self._ctState, self._ct, self._modelMask = state, ct, None
        return self._ct
