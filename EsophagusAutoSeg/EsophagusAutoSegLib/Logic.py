"""A volume node in, a segmentation node out. No Qt."""

from dataclasses import dataclass, replace

import slicer

from esophagus_suite import anatomy, sample
from esophagus_suite.files.scans import read_ct
from esophagus_suite.flags import Flag
from esophagus_suite.quality.assessment import assess
from esophagus_suite.reports.summaries import quality_rows
from esophagus_suite.slicer_bridge import nodes
from esophagus_suite.slicer_bridge.job import Job
from esophagus_suite.slicer_bridge.run_records import RunRecord


@dataclass(frozen=True)
class Summary:
    rows: dict[str, str]
    flags: tuple[Flag, ...]
    notes: list[str]


class EsophagusAutoSegLogic:
    def getParameterNode(self) -> slicer.vtkMRMLScriptedModuleNode:
        return nodes.parameter_node("EsophagusAutoSeg")

    @staticmethod
    def loadSample() -> slicer.vtkMRMLScalarVolumeNode:
        return nodes.add_ct(read_ct(sample.CT).image, "EsophagusChestCT")

    @property
    def volume(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        return self.getParameterNode().GetNodeReference("Volume")

    def setVolume(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        """Another volume clears the result. Its node stays in the scene, with any edits."""
        if volume is not self.volume:
            parameters = self.getParameterNode()
            parameters.SetNodeReferenceID("Result", None)
            parameters.SetNodeReferenceID("Volume", volume.GetID() if volume else None)

    @property
    def result(self) -> nodes.Segment | None:
        parameters = self.getParameterNode()
        segment = nodes.Segment(
            parameters.GetNodeReference("Result"), parameters.GetParameter("Segment")
        )
        return segment if segment.exists and self.volume else None

    def process(
        self, volume: slicer.vtkMRMLScalarVolumeNode, model: str = "esophagus", device: str = "auto"
    ) -> slicer.vtkMRMLSegmentationNode:
        """Segment and wait: for scripts. The panel starts a `Job` and calls `finish` later."""
        return self.finish(Job(volume, model, device)).node

    def finish(
        self, job: Job, name: str = "", colour: tuple[int, ...] = anatomy.COLOUR
    ) -> nodes.Segment:
        result = job.result()
        contour = replace(result.contour, colour=colour)
        if name := name.strip():
            partial = contour.name.endswith(anatomy.PARTIAL_MARK)
            contour = contour.renamed(anatomy.as_partial(name) if partial else name)
        node = nodes.add_segmentation(f"{job.volume.GetName()} {contour.name}", job.volume)
        segment = nodes.add_segment(node, contour)
        node.CreateClosedSurfaceRepresentation()
        RunRecord.of(result).write(node)

        self.setVolume(job.volume)
        self.getParameterNode().SetNodeReferenceID("Result", node.GetID())
        self.getParameterNode().SetParameter("Segment", segment.id)
        return segment

    def summary(self, result: nodes.Segment) -> Summary:
        """The result's figures as it is now, and where the model was unsure when it drew it."""
        run = RunRecord.read(result.node)
        check = assess(
            nodes.contour_of(result, self.volume), nodes.image_of(self.volume), doubts=run.flags
        )
        return Summary(quality_rows(check) | {"Model": run.model}, check.flags, run.notes)
