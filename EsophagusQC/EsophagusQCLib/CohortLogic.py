"""Auditing a cohort, opening its cases and fine-tuning on it. No Qt."""

from itertools import count
from pathlib import Path

import slicer

from esophagus_suite.cohort.batch import stamp
from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.slicer_bridge import dicom_volumes, nodes
from esophagus_suite.slicer_bridge.cohort_worker import Worklist, audit_worklist
from esophagus_suite.slicer_bridge.job import CommandJob
from esophagus_suite.slicer_bridge.process import Process


class CohortLogic:
    def __init__(self) -> None:
        self._opened: dict[tuple[Case, str], nodes.Segment] = {}

    @staticmethod
    def startAudit(
        cohort: Path, results: Path | None = None, *, withCt: bool = False, names: bool = False
    ) -> Process[Worklist]:
        """By default, the results go into a folder beside the cohort's."""
        cohort = cohort.resolve()
        if results is None and not cohort.name:
            raise InputError("choose a folder for the results")
        results = results or cohort.with_name(f"{cohort.name}-audit")
        options = ["--with-ct"] * withCt + ["--names"] * names
        return Process(audit_worklist, [str(cohort), "-o", str(results.resolve()), *options])

    @staticmethod
    def startFineTuning(
        worklist: Worklist, minutes: int, *, fullLength: bool = False, faultless: bool = False
    ) -> CommandJob:
        """Into the first free model folder beside the report, so that a cancelled run resumes."""
        folders = (worklist.report.with_name(f"model-{number}") for number in count(1))
        model = next(folder for folder in folders if not folder.exists())
        options = ["--init", "esophagus", "--max-minutes", str(minutes)]
        options += ["--full-length"] * fullLength + ["--without-flags=fault"] * faultless
        return CommandJob("train", worklist.cohort, "-o", model, *options)

    def openCase(self, case: Case) -> nodes.Segment:
        """The contour that was audited, on its CT. One that is open already keeps its edits."""
        key = case, stamp(case.files())
        if not ((segment := self._opened.get(key)) and segment.exists):
            segment = self._opened[key] = _load(case)
        # No contour may lie on another patient's CT, not even one that has none of its own.
        for each in self._opened.values():
            if each.exists:
                each.node.SetDisplayVisibility(each == segment)
        if segment.drawn_on is None:
            slicer.util.setSliceViewerLayers(background=None)
        return segment


def _load(case: Case) -> nodes.Segment:
    series, volume = case.read_series(), None
    ct = case.read_ct() if case.ct_file else None
    contour = case.read_contour(ct or series)  # first, so that a failure adds nothing to the scene
    if ct:
        volume = nodes.add_ct(ct.image, f"{case.name} CT")
    elif series and case.export.series:
        opened = dicom_volumes.open_folder(case.export.series.folder, series.uid)
        for node in opened.segmentations:  # the audited set may lie elsewhere, or be one of many
            slicer.mrmlScene.RemoveNode(node)
        volume = opened.volume
        if (source := case.contour_file()) and source.is_structure_set:
            volume.SetAttribute(dicom_volumes.STRUCTURE_SET, str(source.file))
    node = nodes.add_segmentation(case.name, volume)
    if volume is None:
        node.SetAttribute(nodes.FRAME_OF_REFERENCE, contour.frame_of_reference)
    return nodes.add_segment(node, contour)
