"""One prior channel over the CT in the slice views."""

import SimpleITK as sitk
import slicer

from esophagus_suite.slicer_bridge import nodes, views


class ChannelPreview:
    """Derived from the priors, so never saved with the scene."""

    def __init__(self) -> None:
        self.node: slicer.vtkMRMLScalarVolumeNode = None

    def show(
        self, channel: sitk.Image, ct: slicer.vtkMRMLScalarVolumeNode, *, holdsCt: bool
    ) -> None:
        """A channel that holds the CT is shown whole and grey; others only in their structures."""
        self.clear()
        self.node = nodes.add_derived_volume(channel, "Prior channel")
        self.node.SetAndObserveTransformNodeID(ct.GetTransformNodeID())
        voxels, display = sitk.GetArrayViewFromImage(channel), self.node.GetDisplayNode()
        lowest, highest = float(voxels.min()), float(voxels.max())
        display.SetWindowLevelMinMax(lowest, highest)
        if not holdsCt:
            display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeRainbow")
            display.SetThreshold(lowest + max(highest - lowest, 1) / 1000, highest + 1)
            display.SetApplyThreshold(True)
        views.show_volume(ct)
        slicer.util.setSliceViewerLayers(foreground=self.node, foregroundOpacity=0.6)

    def clear(self) -> None:
        if nodes.is_in_scene(self.node):
            slicer.mrmlScene.RemoveNode(self.node)
        self.node = None
