"""What the slice views show."""

from collections.abc import Sequence

import slicer

from esophagus_suite.slicer_bridge.nodes import RAS_FLIP, belongs_to

_SET_ASIDE = "EsophagusSuite.SetAside"


def is_shown(volume: slicer.vtkMRMLScalarVolumeNode) -> bool:
    axial = slicer.mrmlScene.GetSingletonNode("Red", "vtkMRMLSliceCompositeNode")
    return axial is not None and axial.GetBackgroundVolumeID() == volume.GetID()


def show_volume(volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
    if volume is not None:
        if not is_shown(volume):
            slicer.util.setSliceViewerLayers(background=volume, fit=True)
        _show_only_segments_of(volume)


def _show_only_segments_of(volume: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Hide other volumes' contours, which would lie on the wrong patient, until theirs is shown."""
    for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode"):
        belongs = belongs_to(node, volume)
        if belongs and node.GetAttribute(_SET_ASIDE):
            node.RemoveAttribute(_SET_ASIDE)
            node.SetDisplayVisibility(True)
        elif belongs is False and node.GetDisplayVisibility():
            node.SetAttribute(_SET_ASIDE, "1")
            node.SetDisplayVisibility(False)


def jump_to(point_mm: Sequence[float], frame: slicer.vtkMRMLTransformableNode) -> None:
    """Centre the ordinary slice views on a point given in the frame of a node."""
    world = [0.0] * 3
    frame.TransformPointToWorld((RAS_FLIP * point_mm).tolist(), world)
    centred, ordinary_views = slicer.vtkMRMLSliceNode.CenteredJumpSlice, 0
    slicer.vtkMRMLSliceNode.JumpAllSlices(slicer.mrmlScene, *world, centred, ordinary_views)


def point_in(frame: slicer.vtkMRMLTransformableNode, world_ras: Sequence[float]) -> list[float]:
    local = [0.0] * 3
    frame.TransformPointFromWorld(world_ras, local)
    return list(RAS_FLIP * local)
