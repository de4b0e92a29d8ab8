"""The two roughness maps as one-slice volumes, so that slice views show them true to scale."""

import numpy as np
import slicer

from esophagus_suite.quality.roughness import MAP_COLOURS, MAP_RANGE, RoughnessMaps
from esophagus_suite.slicer_bridge import nodes

_ASIDE_MM = 1500  # far along the line of sight, where no segment is drawn over the map


class MapVolumes:
    """Derived from the segment, so never saved with the scene."""

    def __init__(self) -> None:
        self.coronal: slicer.vtkMRMLScalarVolumeNode = None
        self.sagittal: slicer.vtkMRMLScalarVolumeNode = None
        self._colours: slicer.vtkMRMLColorTableNode = None

    def update(self, maps: RoughnessMaps, frame: slicer.vtkMRMLTransformableNode) -> None:
        self.coronal = self._filled(self.coronal, "Coronal roughness", maps, 1)
        self.sagittal = self._filled(self.sagittal, "Sagittal roughness", maps, 0)
        for volume in (self.coronal, self.sagittal):
            volume.SetAndObserveTransformNodeID(frame.GetTransformNodeID())

    def clear(self) -> None:
        for volume in (self.coronal, self.sagittal):
            if nodes.is_in_scene(volume):
                slicer.mrmlScene.RemoveNode(volume)
        self.coronal = self.sagittal = None

    def _filled(
        self,
        volume: slicer.vtkMRMLScalarVolumeNode | None,
        name: str,
        maps: RoughnessMaps,
        lineOfSight: int,
    ) -> slicer.vtkMRMLScalarVolumeNode:
        start, stop = np.zeros(3, int), np.array(maps.grid.size)
        start[lineOfSight] = _ASIDE_MM / maps.grid.spacing[lineOfSight]
        stop[lineOfSight] = start[lineOfSight] + 1
        grid = maps.grid.part(start, stop)
        view = maps.coronal if lineOfSight == 1 else maps.sagittal
        image = grid.image(view.curvature.astype(np.float32).reshape(grid.shape))
        if nodes.is_in_scene(volume):
            nodes.fill_volume(volume, image)
            return volume

        volume = nodes.add_derived_volume(image, name)
        display = volume.GetDisplayNode()
        display.SetAndObserveColorNodeID(self._colourTable().GetID())
        display.SetWindowLevelMinMax(*MAP_RANGE)
        legend = slicer.modules.colors.logic().AddDefaultColorLegendDisplayNode(volume)
        legend.SetTitleText("|H|")
        legend.SetLabelFormat("%.2f")
        legend.SetSaveWithScene(False)
        return volume

    def _colourTable(self) -> slicer.vtkMRMLColorTableNode:
        if not nodes.is_in_scene(self._colours):
            self._colours = table = slicer.mrmlScene.AddNewNodeByClass(
                "vtkMRMLColorTableNode", "Roughness"
            )
            table.SetSaveWithScene(False)
            table.SetTypeToUser()
            table.SetNumberOfColors(256)
            table.GetLookupTable().SetTableRange(0, 255)
            stops = np.linspace(0, 255, len(MAP_COLOURS))
            for index in range(256):
                table.SetColor(
                    index,
                    *(np.interp(index, stops, part) for part in np.transpose(MAP_COLOURS)),
                    1.0,
                )
        return self._colours
