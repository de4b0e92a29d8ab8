"""A volume node in, a segmentation node out. No Qt."""

from dataclasses import dataclass, replace

import slicer

from esophagus_suite import anatomy, sample
from esophagus_suite.files.scans import read_ct
from esophagus_suite.flags import Flag
from esophagus_suite.models.card import Card, model_folder, read_card
from esophagus_suite.models.pipeline import check_request
from esophagus_suite.priors.priors import Priors
from esophagus_suite.quality.assessment import assess
from esophagus_suite.reports.summaries import quality_rows
from esophagus_suite.slicer_bridge import nodes, prior_nodes
from esophagus_suite.slicer_bridge.job import Job
from esophagus_suite.slicer_bridge.run_records import RunRecord


@dataclass(frozen=True)
class Summary:
    rows: dict[str, str]
    flags: tuple[Flag, ...]
    notes: list[str]


def _priorsLine(priors: Priors) -> str:
    line = ", ".join(priors.found) or "none"
    return f"{line}; missing: {', '.join(priors.missing)}" if priors.missing else line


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
        self,
        volume: slicer.vtkMRMLScalarVolumeNode,
        model: str = "esophagus",
        device: str = "auto",
        marginMm: float | None = None,
    ) -> slicer.vtkMRMLSegmentationNode:
        """Segment and wait: for scripts. The panel calls `start`, and `finish` later."""
        return self.finish(self.start(volume, model, device, marginMm)).node

    def start(
        self,
        volume: slicer.vtkMRMLScalarVolumeNode,
        model: str,
        device: str,
        marginMm: float | None = None,
    ) -> Job:
        """A model that takes priors gets those that are attached to the volume."""
        card = self.card(model)
        priors = prior_nodes.priors_of(volume, card.prior_encoding.values)
        check_request(card, priors, marginMm)
        return Job(volume, model, device, priors, marginMm)

    @staticmethod
    def card(model: str) -> Card:
        return read_card(model_folder(model))

    def describePriors(self, card: Card) -> str:
        wanted = card.prior_encoding.values
        return _priorsLine(prior_nodes.priors_of(self.volume, wanted)) if self.volume else ""

    def finish(
        self, job: Job, name: str = "", colour: tuple[int, ...] = anatomy.COLOUR
    ) -> nodes.Segment:
        """`name` is for an esophagus. It is remembered, so it must never name another structure."""
        result, card = job.result(), self.card(job.model)
        contour = replace(result.contour, colour=colour)
        if (name := name.strip()) and card.tubular:
            partial = anatomy.is_marked_partial(contour.name)
            contour = contour.renamed(anatomy.as_partial(name) if partial else name)
        node = nodes.add_segmentation(f"{job.volume.GetName()} {contour.name}", job.volume)
        segment = nodes.add_segment(node, contour)
        node.CreateClosedSurfaceRepresentation()
        record = RunRecord.of(result)
        if card.is_target and card.description not in record.notes:
            record.notes.append(card.description)
        if job.priors and card.prior_encoding.values:
            record.notes.extend([f"Priors: {_priorsLine(job.priors)}", *job.priors.notes])
        record.write(node)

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
