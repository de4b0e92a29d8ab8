"""The priors of a volume: a segmentation that is attached to it, and so saved with the scene."""

import json
from collections.abc import Collection, Iterable
from functools import partial

import slicer

from esophagus_suite.priors.names import organ_named
from esophagus_suite.priors.priors import Candidate, Priors, attach
from esophagus_suite.slicer_bridge import nodes

_PRIORS, _ABSENT = "EsophagusSuite.Priors", "EsophagusSuite.Absent"


def attached_to(volume: slicer.vtkMRMLScalarVolumeNode) -> slicer.vtkMRMLSegmentationNode | None:
    return volume.GetNodeReference(_PRIORS)


def attach_to(
    volume: slicer.vtkMRMLScalarVolumeNode, node: slicer.vtkMRMLSegmentationNode | None
) -> None:
    if node is not None:
        nodes.check_drawn_on(node, volume)
    volume.SetNodeReferenceID(_PRIORS, node.GetID() if node else None)


def declared_absent(volume: slicer.vtkMRMLScalarVolumeNode) -> set[str]:
    return set(json.loads(volume.GetAttribute(_ABSENT) or "[]"))


def declare_absent(volume: slicer.vtkMRMLScalarVolumeNode, names: Iterable[str]) -> None:
    volume.SetAttribute(_ABSENT, json.dumps(sorted(names)))


def priors_of(volume: slicer.vtkMRMLScalarVolumeNode, wanted: Collection[str]) -> Priors:
    """The wanted segments as they are now, edits included."""
    declared = set(map(organ_named, declared_absent(volume)))
    absent = [name for name in wanted if organ_named(name) in declared]
    node = attached_to(volume)
    if node is None or not wanted:
        return attach([], None, wanted, absent)
    nodes.check_drawn_on(node, volume)
    segments = [nodes.Segment(node, each) for each in node.GetSegmentation().GetSegmentIDs()]
    candidates = [
        Candidate(each.vtk_segment.GetName(), partial(nodes.mask_of, each, volume))
        for each in segments
    ]
    return attach([candidates], nodes.image_of(volume), wanted, absent)
