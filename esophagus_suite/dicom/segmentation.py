"""Reading the segments of a DICOM SEG: binary, fractional or a label map."""

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from esophagus_suite import PRODUCT, anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.dicom.datasets import File, parsing
from esophagus_suite.dicom.overlays import Overlay
from esophagus_suite.dicom.pixels import some_frames
from esophagus_suite.dicom.series import POSITION_TOLERANCE_MM, common_plane
from esophagus_suite.dicom.slices import group, slices_of
from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.limits import check_voxels

_FRACTIONAL = "The segment is fractional; voxels of half or more were taken."


class Segmentation(Overlay):
    MODALITY, KIND = "SEG", "segmentation"

    def __init__(self, path: File) -> None:
        super().__init__(path)
        with parsing(path):
            if "PixelData" not in self.dataset:
                raise InputError(f"{path} is truncated, or a segmentation without pixels")
            is_map = self.dataset.SegmentationType == "LABELMAP"
            background = self.dataset.get("PixelPaddingValue", 0) if is_map else None
            self._segments = [
                each for each in self.dataset.SegmentSequence if each.SegmentNumber != background
            ]
            self.names = [str(each.get("SegmentLabel") or "") for each in self._segments]
            self.coded_as_esophagus = [
                anatomy.is_esophagus_code(code.get("CodeValue"))
                for each in self._segments
                for code in (each.get("SegmentedPropertyTypeCodeSequence") or [Dataset()])[:1]
            ]

    def contour(self, index: int) -> Contour:
        """One segment, on the lattice of the file's frames."""
        segment, name = self._segments[index], self.names[index]
        with parsing(self.path):
            grid, voxels = self._mask(segment.SegmentNumber)
            description = str(segment.get("SegmentDescription") or "")
            return Contour(
                grid.image(voxels),
                name,
                automatic=segment.get("SegmentAlgorithmType") == "AUTOMATIC"
                or anatomy.is_marked_automatic(name),
                made_by=description if description.startswith(PRODUCT) else "",
                coded_as_esophagus=self.coded_as_esophagus[index],
                frame_of_reference=self.frame_of_reference,
                notes=(_FRACTIONAL,) * (self.dataset.SegmentationType == "FRACTIONAL"),
            )

    def _mask(self, number: int) -> tuple[Grid, NDArray[np.bool_]]:
        data, frames = self.dataset, slices_of(self.dataset, self.path)
        if len(frames) != data.NumberOfFrames:
            raise InputError(f"{self.path} does not say where each of its frames lies")
        plane = common_plane(frames, str(self.path))
        places = plane.to_indices([each.position for each in frames])
        slice_mm = self._slice_mm(places[:, 2], frames[0].thickness_mm)
        lattice = Grid(plane.size, (*plane.spacing[:2], slice_mm), plane.origin, plane.direction)
        places = np.rint(places / (1, 1, slice_mm)).astype(int)

        is_map = data.SegmentationType == "LABELMAP"
        least = data.MaximumFractionalValue / 2 if data.SegmentationType == "FRACTIONAL" else 1
        own = [
            index
            for index, each in enumerate(frames)
            if is_map
            or group(data, each.frame, "SegmentIdentificationSequence").ReferencedSegmentNumber
            == number
        ]
        start = places[own or [0]].min(axis=0)
        grid = lattice.part(start, places[own or [0]].max(axis=0) + plane.size)
        check_voxels(grid.size, self.path)
        voxels, (_, rows, columns) = np.zeros(grid.shape, bool), plane.shape
        for (x, y, z), pixels in zip(
            places[own] - start, some_frames(data, self.path, own), strict=True
        ):
            inside = pixels == number if is_map else pixels >= least
            voxels[z, y : y + rows, x : x + columns] |= inside
        return grid, voxels

    def _slice_mm(self, heights: NDArray[np.float64], thickness_mm: float) -> float:
        """Empty frames are usually left out, so the steps between frames come last as evidence."""
        heights = np.sort(heights) - heights.min()
        gaps = np.diff(heights)[np.diff(heights) > POSITION_TOLERANCE_MM]
        stated = group(self.dataset, 1, "PixelMeasuresSequence").get("SpacingBetweenSlices")
        for mm in (abs(float(stated or 0)), thickness_mm, gaps.min() if gaps.size else 0):
            if not mm > POSITION_TOLERANCE_MM:
                continue
            steps = np.rint(heights / mm)
            exact = heights[-1] / steps[-1] if steps[-1] else mm  # headers round their spacings
            if np.abs(heights - steps * exact).max() <= POSITION_TOLERANCE_MM > abs(exact - mm):
                return float(exact)
        raise InputError(f"the frames of {self.path} are unevenly spaced, or state no spacing")
