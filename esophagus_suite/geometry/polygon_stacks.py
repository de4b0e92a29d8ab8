"""A structure as outlines in parallel planes, and its mask on any grid."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from esophagus_suite import limits
from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.geometry.rasterise import fill_slice

SAME_PLANE_MM = 0.1
_PIXELS_MM = (1.0, 0.5, 0.25, 0.125)
_VOLUME_TOLERANCE = 0.015
_TRIAL_VOXELS = 6_000_000


@dataclass(frozen=True)
class Raster:
    voxels: NDArray[np.bool_]
    cut_off: bool  # some of the structure lies beyond the grid
    moved_mm: float  # the furthest that an outline lay from the slice that it went to


@dataclass(frozen=True)
class PolygonStack:
    name: str
    polygons: tuple[NDArray[np.float64], ...]  # closed, as rows of LPS points
    exclusive: bool  # every overlap is a hole

    def rasterise(self, grid: Grid) -> Raster:
        """Each outline goes to its nearest slice."""
        limits.check_voxels(grid.size, repr(self.name))
        indices = grid.to_indices(np.concatenate(self.polygons))
        starts = np.cumsum([0, *map(len, self.polygons)])[:-1]
        lows, highs = np.minimum.reduceat(indices, starts), np.maximum.reduceat(indices, starts)
        spread = (highs - lows).max(axis=0)
        axis = 2 if spread[2] < 0.01 else int(spread.argmin())
        if spread[axis] > 0.5:
            raise InputError(
                f"the contours of {self.name!r} do not lie in the planes of the slices"
            )
        flat = np.split(np.delete(indices, axis, axis=1), starts[1:])
        self._check_length(flat)

        voxels = np.zeros(grid.shape, bool)
        planes, by_slice = np.moveaxis(voxels, 2 - axis, 0), defaultdict(list)
        heights = (lows + highs)[:, axis] / 2
        offsets_mm = (heights - heights.round()) * grid.spacing[axis]
        for index, offset_mm, polygon in zip(heights.round(), offsets_mm, flat, strict=True):
            by_slice[int(index)].append((offset_mm, polygon))
        for index in by_slice.keys() & range(len(planes)):
            # Drawn on finer slices than the grid's: the nearest plane speaks for the slice.
            nearest = min((offset_mm for offset_mm, _ in by_slice[index]), key=abs)
            drawn = [each for mm, each in by_slice[index] if abs(mm - nearest) < SAME_PLANE_MM]
            planes[index] = fill_slice(drawn, planes.shape[1:], exclusive=self.exclusive)
        beyond = (lows < -1).any() or (highs > grid.size).any()
        cut_off = bool(beyond or by_slice.keys() - range(len(planes)))
        return Raster(voxels, cut_off, float(np.abs(offsets_mm).max()))

    def columns_of(self, grid: Grid) -> Grid:
        """Every slice of `grid`, but only the rows and columns around the structure."""
        indices = grid.to_indices(np.concatenate(self.polygons))[:, :2]
        start = np.clip(indices.min(axis=0) - 2, 0, np.subtract(grid.size[:2], 1)).astype(int)
        stop = np.clip(indices.max(axis=0) + 4, 1, grid.size[:2]).astype(int)
        return grid.part([*start, 0], [*stop, grid.size[2]])

    def own_grid(self, slice_mm: float) -> Grid:
        """Axial slices of 1 mm pixels, or of the finer ones that it takes to keep the volume."""

        def volume(grid: Grid) -> float:
            return float(np.count_nonzero(self.rasterise(grid).voxels) * np.prod(grid.spacing))

        if max(np.ptp(each[:, 2]) for each in self.polygons) > slice_mm / 2:
            raise InputError(f"the contours of {self.name!r} are not axial; give --ct")
        coarsest = self.axial_grid(_PIXELS_MM[0], slice_mm)
        trial_mm = max(0.05, float(np.sqrt(np.prod(coarsest.size, dtype=float) / _TRIAL_VOXELS)))
        if trial_mm > 0.5:  # so large that a pixel more or less is nothing
            return coarsest
        finest = self.axial_grid(trial_mm, slice_mm)
        wanted = volume(finest)
        grids = (self.axial_grid(mm, slice_mm) for mm in _PIXELS_MM if mm > trial_mm)
        close = (each for each in grids if abs(volume(each) - wanted) <= _VOLUME_TOLERANCE * wanted)
        return next(close, finest)

    def axial_grid(self, pixel_mm: float, slice_mm: float) -> Grid:
        points = np.concatenate(self.polygons)
        low, high = points.min(axis=0), points.max(axis=0)
        if (high - low).max() > limits.LARGEST_PATIENT_MM:
            raise InputError(f"{self.name!r} is larger than any patient")
        # Centres sit clear of the round numbers that edges often follow.
        low[:2], high[:2] = np.floor(low[:2]) - 2 + pixel_mm / 2, high[:2] + 2
        return Grid.spanning(low, high, (pixel_mm, pixel_mm, slice_mm))

    def _check_length(self, polygons: list[NDArray[np.float64]]) -> None:
        """Filling takes memory for every row that an edge crosses."""
        rows = max(np.abs(np.diff(each[:, 1])).sum() for each in polygons)
        if rows > limits.MOST_ROWS_CROSSED:
            raise InputError(f"an outline of {self.name!r} is longer than any patient's")
