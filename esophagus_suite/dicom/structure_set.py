"""Reading the structures of an RTSTRUCT into masks."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from esophagus_suite.anatomy import COLOUR, FMA_CODE
from esophagus_suite.dicom.datasets import File, parsing, read_dataset
from esophagus_suite.dicom.series import Series, referenced_series
from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.geometry.planes import runs
from esophagus_suite.geometry.rasterise import fill_slice

_PIXEL_WITHOUT_CT_MM = 1.0
_LARGEST_STRUCTURE_MM = 2500.0
_SAME_PLANE_MM = 0.1


@dataclass(frozen=True)
class Roi:
    name: str
    frame_of_reference: str
    automatic: bool
    roi_type: str
    coded_as_esophagus: bool
    colour: tuple[int, ...]
    polygons: tuple[NDArray[np.float64], ...]  # closed, as rows of LPS points
    exclusive: bool


class StructureSet:
    """An RTSTRUCT file. Only the structures that are asked for have their points parsed."""

    def __init__(self, path: File) -> None:
        self.path = path
        self.dataset = read_dataset(path)
        with parsing(path):
            if (kind := self.dataset.Modality) != "RTSTRUCT":
                raise InputError(f"{path} is DICOM {kind}, not a structure set (RTSTRUCT)")
            # The last required sequence: a file that is cut between two elements lacks it.
            if not self.dataset.get("RTROIObservationsSequence"):
                raise InputError(f"{path} is truncated or holds no structures")
            self._rois = list(self.dataset.StructureSetROISequence)
            self.names = [str(roi.get("ROIName", "")) for roi in self._rois]
            self._observations = {
                int(item.ReferencedROINumber): item
                for item in self.dataset.RTROIObservationsSequence
            }
            self._contours = {
                int(item.ReferencedROINumber): item for item in self.dataset.ROIContourSequence
            }
            self.drawn_on = referenced_series(self.dataset)
            self._frames = [str(roi.get("ReferencedFrameOfReferenceUID", "")) for roi in self._rois]
            self._patient = self.dataset.get("PatientID", "")

    def check_belongs_to(self, series: Series, index: int | None = None) -> None:
        """Refuse the CT of another patient, or in another frame than one structure's or all's."""
        if series.frame_of_reference not in (
            self._frames if index is None else [self._frames[index]]
        ):
            raise InputError(f"{self.path} belongs to another CT: the frames of reference differ")
        if self._patient != series.header.get("PatientID", ""):
            raise InputError(
                f"{self.path} belongs to another patient than the CT: the patient IDs differ"
            )

    def names_another_series(self, series: Series) -> bool:
        return bool(self.drawn_on) and series.uid not in self.drawn_on

    def roi(self, index: int) -> Roi:
        with parsing(self.path):
            roi = self._rois[index]
            contours = self._contours.get(int(roi.ROINumber), Dataset())
            drawn = contours.get("ContourSequence", [])
            closed = [item for item in drawn if item.ContourGeometricType.startswith("CLOSED")]
            observation = self._observations.get(int(roi.ROINumber), Dataset())
            codes = observation.get("RTROIIdentificationCodeSequence", [])
            return Roi(
                name=self.names[index],
                frame_of_reference=self._frames[index],
                automatic=roi.get("ROIGenerationAlgorithm") == "AUTOMATIC",
                roi_type=observation.get("RTROIInterpretedType") or "",
                coded_as_esophagus=any(code.get("CodeValue") == FMA_CODE for code in codes),
                colour=tuple(map(int, contours.get("ROIDisplayColor") or COLOUR)),
                polygons=tuple(points for points in map(_points, closed) if len(points) >= 3),
                exclusive=any(item.ContourGeometricType.endswith("XOR") for item in closed),
            )

    def grid_without_ct(self, roi: Roi) -> Grid:
        """1 mm pixels on the structure's own planes, as far apart as the whole set's are."""
        points = np.concatenate(roi.polygons)
        if np.ptp(points, axis=0).max() > _LARGEST_STRUCTURE_MM:
            raise InputError(f"{roi.name!r} in {self.path} is larger than any patient")
        rois = map(self.roi, range(len(self.names)))
        heights = np.sort([polygon[0, 2] for each in rois for polygon in each.polygons])
        gaps = np.diff(heights)[np.diff(heights) > _SAME_PLANE_MM]
        if not gaps.size:
            raise InputError(f"the slice spacing of {self.path} cannot be told; give --ct")
        strides = np.rint(gaps / np.quantile(gaps, 0.25, method="lower"))
        slice_mm = float(np.mean(gaps[strides == 1]))
        # One wide step is a gap in the contours; a run of them is a change of slice spacing.
        if any(len(run) >= 4 for run in runs(np.abs(gaps - slice_mm) > _SAME_PLANE_MM)):
            raise InputError(f"the contours in {self.path} lie on unevenly spaced slices")
        low, high = points.min(axis=0), points.max(axis=0)
        # Centres sit on half millimetres, clear of the round numbers that edges often follow.
        low[:2], high[:2] = np.floor(low[:2]) - 1.5, high[:2] + 2
        return Grid.spanning(low, high, (_PIXEL_WITHOUT_CT_MM, _PIXEL_WITHOUT_CT_MM, slice_mm))


def _points(contour: Dataset) -> NDArray[np.float64]:
    # Splitting the raw text is many times faster than pydicom's object for each number.
    text = contour.get_item("ContourData").value or b""
    points = np.array(text.rstrip(b"\0 ").split(b"\\") if text else [], float).reshape(-1, 3)
    if not np.isfinite(points).all():
        raise ValueError("contour points must be finite")
    return points


def rasterise(roi: Roi, grid: Grid) -> tuple[sitk.Image, bool]:
    """The structure's mask on `grid`, and whether some of it lies beyond."""
    polygons = [grid.to_indices(polygon) for polygon in roi.polygons]
    spread = np.max([np.ptp(polygon, axis=0) for polygon in polygons], axis=0)
    axis = 2 if spread[2] < 0.01 else int(spread.argmin())
    if spread[axis] > 0.5:
        raise InputError(f"the contours of {roi.name!r} do not lie in the planes of the slices")
    in_plane = [other for other in range(3) if other != axis]

    voxels = np.zeros(grid.shape, bool)
    planes = np.moveaxis(voxels, 2 - axis, 0)
    by_slice = defaultdict(list)
    for polygon in polygons:
        height = polygon[:, axis].mean()
        by_slice[round(height)].append((height - round(height), polygon[:, in_plane]))
    for index in by_slice.keys() & range(len(planes)):
        # Contours drawn on finer slices than the grid's: the nearest plane speaks for the slice.
        nearest = min((offset for offset, _ in by_slice[index]), key=abs)
        drawn = [
            polygon
            for offset, polygon in by_slice[index]
            if abs(offset - nearest) * grid.spacing[axis] < _SAME_PLANE_MM
        ]
        planes[index] = fill_slice(drawn, planes.shape[1:], exclusive=roi.exclusive)

    indices = np.concatenate(polygons)
    beyond = (indices < -1).any() or (indices > grid.size).any()
    return grid.image(voxels), bool(beyond or by_slice.keys() - range(len(planes)))
