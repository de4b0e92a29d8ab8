"""MRML nodes to and from the library's images and contours.

Images are in a node's own frame, before its parent transform, since that is the frame of its
DICOM series.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util import numpy_support

from esophagus_suite import anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError, UnknownStructureError
from esophagus_suite.files.contours import on_grid
from esophagus_suite.files.label_images import AUTOMATIC_TAG
from esophagus_suite.geometry.grid import Grid, box_slices, check_square, is_empty, occupied_box

RAS_FLIP = np.array([-1.0, -1.0, 1.0])  # between LPS and Slicer's RAS
# Attributes that saved scenes hold. The frame is that of a contour that came without its CT.
SERIES, FRAME_OF_REFERENCE = "EsophagusSuite.Series", "EsophagusSuite.FrameOfReference"
_TERMINOLOGY_TAG = "TerminologyEntry"
_ROI_TYPE_TAG = "EsophagusSuite.RoiType"
_ROOM = 16  # voxels around a segment without a CT, for repairs


@dataclass(frozen=True)
class Segment:
    node: slicer.vtkMRMLSegmentationNode
    id: str

    @property
    def vtk_segment(self) -> slicer.vtkSegment:
        return self.node.GetSegmentation().GetSegment(self.id)

    @property
    def exists(self) -> bool:
        return is_in_scene(self.node) and self.vtk_segment is not None

    @property
    def drawn_on(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        return _drawn_on(self.node)

    def tag(self, name: str) -> str:
        value = vtk.reference("")
        self.vtk_segment.GetTag(name, value)
        return str(value)


def _drawn_on(node: slicer.vtkMRMLSegmentationNode) -> slicer.vtkMRMLScalarVolumeNode | None:
    return node.GetNodeReference(node.GetReferenceImageGeometryReferenceRole())


def is_in_scene(node: slicer.vtkMRMLNode | None) -> bool:
    return node is not None and bool(slicer.mrmlScene.IsNodePresent(node))


def parameter_node(module_name: str) -> slicer.vtkMRMLScriptedModuleNode:
    """Where a module keeps what is saved with the scene."""
    node = slicer.mrmlScene.GetSingletonNode(module_name, "vtkMRMLScriptedModuleNode")
    if node is None:
        node = slicer.vtkMRMLScriptedModuleNode()
        node.SetSingletonTag(module_name)
        node.SetModuleName(module_name)
        node.SetName(module_name)
        node = slicer.mrmlScene.AddNode(node)
    return node


def _grid(to_ras: vtk.vtkMatrix4x4, extent: Sequence[int]) -> Grid:
    matrix = slicer.util.arrayFromVTKMatrix(to_ras)[:3] * RAS_FLIP[:, None]
    spacing = np.linalg.norm(matrix[:, :3], axis=0)
    direction = matrix[:, :3] / spacing + 0.0  # adding zero turns -0.0 into 0.0
    lattice = Grid(
        (1, 1, 1), *(tuple(each.ravel().tolist()) for each in (spacing, matrix[:, 3], direction))
    )
    return lattice.part(extent[::2], np.add(extent[1::2], 1))


def _to_ras(grid: Grid) -> vtk.vtkMatrix4x4:
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([grid.steps, grid.origin]) * RAS_FLIP[:, None]
    return slicer.util.vtkMatrixFromArray(matrix)


def grid_of(volume: slicer.vtkMRMLScalarVolumeNode) -> Grid:
    if volume.GetImageData() is None:
        raise InputError(f"the volume {volume.GetName()!r} is empty")
    to_ras = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(to_ras)
    grid = _grid(to_ras, volume.GetImageData().GetExtent())
    check_square(grid.direction, repr(volume.GetName()))
    return grid


def image_of(volume: slicer.vtkMRMLScalarVolumeNode) -> sitk.Image:
    return grid_of(volume).image(slicer.util.arrayFromVolume(volume))


def fill_volume(volume: slicer.vtkMRMLScalarVolumeNode, image: sitk.Image) -> None:
    volume.SetIJKToRASMatrix(_to_ras(Grid.of(image)))
    slicer.util.updateVolumeFromArray(volume, sitk.GetArrayViewFromImage(image))
    volume.CreateDefaultDisplayNodes()


def add_ct(image: sitk.Image, name: str) -> slicer.vtkMRMLScalarVolumeNode:
    scene = slicer.mrmlScene
    volume = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", scene.GenerateUniqueName(name))
    fill_volume(volume, image)
    volume.GetDisplayNode().SetAutoWindowLevel(False)
    volume.GetDisplayNode().SetWindowLevel(400, 40)
    return volume


def add_derived_volume(image: sitk.Image, name: str) -> slicer.vtkMRMLScalarVolumeNode:
    """A volume only to be looked at: not saved, not offered as a CT, and shown voxel by voxel."""
    volume = slicer.vtkMRMLScalarVolumeNode()
    volume.SetName(name)
    volume.SetHideFromEditors(True)
    slicer.mrmlScene.AddNode(volume)
    fill_volume(volume, image)
    display = volume.GetDisplayNode()
    display.SetAutoWindowLevel(False)
    display.SetInterpolate(False)
    for node in (volume, display):
        node.SetSaveWithScene(False)
    return volume


def _series_key(volume: slicer.vtkMRMLScalarVolumeNode) -> str:
    from_browser = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
    return volume.GetAttribute(SERIES) or min(from_browser, default="")


def add_segmentation(
    name: str, volume: slicer.vtkMRMLScalarVolumeNode | None
) -> slicer.vtkMRMLSegmentationNode:
    scene = slicer.mrmlScene
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode", scene.GenerateUniqueName(name))
    node.CreateDefaultDisplayNodes()
    if volume is not None:
        node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
        node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
        node.SetAttribute(SERIES, _series_key(volume))
    return node


def add_segment(node: slicer.vtkMRMLSegmentationNode, contour: Contour) -> Segment:
    segment = slicer.vtkSegment()
    segment.SetName(contour.name)
    segment.SetColor(*(part / 255 for part in contour.colour))
    if contour.is_esophagus:
        segment.SetTag(_TERMINOLOGY_TAG, anatomy.SLICER_TERMINOLOGY)
    if contour.automatic:
        segment.SetTag(AUTOMATIC_TAG, contour.made_by or "an unnamed model")
    if contour.roi_type:
        segment.SetTag(_ROI_TYPE_TAG, contour.roi_type)
    segment.AddRepresentation("Binary labelmap", _labelmap(contour.mask))
    segmentation = node.GetSegmentation()
    segmentation.AddSegment(segment)
    return Segment(node, segmentation.GetSegmentIdBySegment(segment))


def _labelmap(mask: sitk.Image) -> slicer.vtkOrientedImageData:
    """Only the occupied box, so that a structure set does not take a scan's memory for each ROI."""
    labelmap, voxels = slicer.vtkOrientedImageData(), sitk.GetArrayViewFromImage(mask)
    labelmap.SetImageToWorldMatrix(_to_ras(Grid.of(mask)))
    if not is_empty(mask):
        start, stop = occupied_box(voxels)
        labelmap.SetExtent(np.column_stack([start, stop - 1]).ravel().tolist())
        values = numpy_support.numpy_to_vtk(voxels[box_slices(start, stop)].ravel(), deep=True)
        labelmap.GetPointData().SetScalars(values)
    return labelmap


def belongs_to(
    node: slicer.vtkMRMLSegmentationNode, volume: slicer.vtkMRMLScalarVolumeNode
) -> bool | None:
    """By the volume that it was drawn on or, once that is deleted, its series; else unknown."""
    if (drawn_on := _drawn_on(node)) is not None:
        return drawn_on is volume
    series = node.GetAttribute(SERIES)
    return series == _series_key(volume) if series else None


def check_drawn_on(
    node: slicer.vtkMRMLSegmentationNode, volume: slicer.vtkMRMLScalarVolumeNode
) -> None:
    if belongs_to(node, volume) is False:
        drawn_on = _drawn_on(node)
        other = f"{drawn_on.GetName()!r}, not on" if drawn_on else "another series than"
        raise InputError(f"the segment was drawn on {other} {volume.GetName()!r}")


def contour_of(segment: Segment, volume: slicer.vtkMRMLScalarVolumeNode | None) -> Contour:
    """The segment as it is now, on the grid of `volume` if there is one."""
    if volume is not None:
        check_drawn_on(segment.node, volume)
    name, made_by = segment.vtk_segment.GetName(), segment.tag(AUTOMATIC_TAG)
    contour = Contour(
        mask_of(segment, volume or segment.node),
        name,
        automatic=bool(made_by) or anatomy.is_marked_automatic(name),
        made_by=made_by,
        coded_as_esophagus=anatomy.SLICER_TYPE in segment.tag(_TERMINOLOGY_TAG),
        colour=tuple(round(part * 255) for part in segment.vtk_segment.GetColor()),
        roi_type=segment.tag(_ROI_TYPE_TAG),
        frame_of_reference=segment.node.GetAttribute(FRAME_OF_REFERENCE) or "",
    )
    if volume is not None:
        return on_grid(contour, grid_of(volume))
    own = Grid.of(contour.mask)
    check_square(own.direction, repr(name))
    return on_grid(contour, own.part([-_ROOM] * 3, np.add(own.size, _ROOM)))


def mask_of(segment: Segment, frame: slicer.vtkMRMLTransformableNode) -> sitk.Image:
    node, name = segment.node, segment.vtk_segment.GetName()
    has_labelmap = node.GetSegmentation().ContainsRepresentation("Binary labelmap")
    if not (has_labelmap or node.CreateBinaryLabelmapRepresentation()):
        raise InputError(f"Slicer cannot turn the segment {name!r} into a labelmap")
    labelmap = slicer.vtkOrientedImageData()
    node.GetBinaryLabelmapRepresentation(segment.id, labelmap)
    if labelmap.IsEmpty():
        raise UnknownStructureError(f"the segment {name!r} is empty")
    if node.GetParentTransformNode() is not frame.GetParentTransformNode():
        between = vtk.vtkGeneralTransform()
        slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(
            node.GetParentTransformNode(), frame.GetParentTransformNode(), between
        )
        slicer.vtkOrientedImageDataResample.TransformOrientedImage(labelmap, between)
    to_ras = vtk.vtkMatrix4x4()
    labelmap.GetImageToWorldMatrix(to_ras)
    grid = _grid(to_ras, labelmap.GetExtent())
    return grid.image(
        numpy_support.vtk_to_numpy(labelmap.GetPointData().GetScalars()).reshape(grid.shape) != 0
    )
