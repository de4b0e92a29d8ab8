"""Brioso et al.'s four body regions, cut under T1, at the top of the stomach, and under L4."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from math import inf

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.priors.priors import Piece, Priors

REGIONS = {"HN": "Head and neck", "THX": "Thorax", "ABDM": "Abdomen", "PELV": "Pelvis"}
_COLOURS = ((86, 180, 233), (0, 158, 115), (240, 228, 66), (204, 121, 167))


def _vertebrae(part: str, first: int, last: int) -> tuple[str, ...]:
    return tuple(f"Vertebra_{part}{level}" for level in range(first, last + 1))


@dataclass(frozen=True)
class _Cut:
    """An edge of a landmark, and the vertebrae that surely lie above and below that edge."""

    landmark: str
    at_top: bool
    above: tuple[str, ...]
    below: tuple[str, ...]


_CUTS = (
    _Cut("Vertebra_T1", False, _vertebrae("C", 1, 7), _vertebrae("T", 4, 12)),
    _Cut("Stomach", True, _vertebrae("T", 1, 7), _vertebrae("L", 2, 5)),
    _Cut("Vertebra_L4", False, _vertebrae("T", 8, 12) + _vertebrae("L", 1, 3), ("Sacrum",)),
)
MAIN_LANDMARKS = tuple(cut.landmark for cut in _CUTS)
LANDMARKS = tuple(
    dict.fromkeys([*MAIN_LANDMARKS, *(name for cut in _CUTS for name in cut.above + cut.below)])
)
"""The structures to read for `body_regions`."""


@dataclass(frozen=True)
class Region:
    """All that lies between two heights. The first region has no top and the last no bottom."""

    name: str  # a key of REGIONS
    bottom_mm: float
    top_mm: float

    @property
    def label(self) -> int:
        return list(REGIONS).index(self.name) + 1

    @property
    def title(self) -> str:
        return REGIONS[self.name]

    @property
    def colour(self) -> tuple[int, ...]:
        return _COLOURS[self.label - 1]

    def mask(self, grid: Grid) -> NDArray[np.bool_]:
        """The voxels whose centres lie in the region."""
        rise = grid.steps[2]
        rows, columns = np.ogrid[: grid.size[1], : grid.size[0]]
        first = grid.origin[2] + rise[0] * columns + rise[1] * rows
        voxels = np.empty(grid.shape, bool)
        for index in range(grid.size[2]):
            heights = first + rise[2] * index
            voxels[index] = (heights >= self.bottom_mm) & (heights < self.top_mm)
        return voxels


def body_regions(landmarks: Priors) -> tuple[Region, ...]:
    """The regions that can be told, from the head down.

    Where a landmark is missing, a region reaches only as far as other vertebrae vouch for it.
    """
    spans = {name: _span(pieces[0]) for name, pieces in landmarks.pieces.items()}
    known = [(cut.landmark, _bounds(cut, spans)[0]) for cut in _CUTS if cut.landmark in spans]
    for (upper, upper_mm), (lower, lower_mm) in pairwise(known):
        if upper_mm <= lower_mm:
            raise InputError(f"the landmarks are mislabelled: {upper} lies below {lower}")
    bounds = [(inf, inf), *(_bounds(cut, spans) for cut in _CUTS), (-inf, -inf)]
    regions = [
        Region(name, bottom, top)
        for name, ((top, _), (_, bottom)) in zip(REGIONS, pairwise(bounds), strict=True)
        if bottom < top
    ]
    for higher, below in pairwise(regions):
        if higher.bottom_mm < below.top_mm:
            raise InputError("the landmarks are mislabelled: the vertebrae are out of order")
    return tuple(regions)


def regions_of_scan(landmarks: Priors, grid: Grid) -> tuple[Region, ...]:
    """The regions that reach into a scan, cut to its ends. There is at least one."""
    heights, half = grid.corners()[:, 2], _half_slice_mm(grid)
    low, high = float(heights.min()), float(heights.max())
    regions = tuple(
        Region(each.name, max(each.bottom_mm, low - half), min(each.top_mm, high + half))
        for each in body_regions(landmarks)
        if each.bottom_mm <= high and each.top_mm > low
    )
    if not regions:
        raise InputError("no body region can be told: T1, the stomach and L4 mark their borders")
    return regions


def region_rows(regions: Iterable[Region], landmarks: Priors) -> dict[str, str]:
    rows = {each.title: f"z {each.bottom_mm:.0f} to {each.top_mm:.0f} mm" for each in regions}
    missing = ", ".join(name for name in MAIN_LANDMARKS if name in landmarks.missing)
    return rows | ({"Missing landmarks": missing} if missing else {})


def region_map(regions: Iterable[Region], grid: Grid) -> NDArray[np.uint8]:
    """1 to 4 from the head down, and 0 where the region cannot be told."""
    voxels = np.zeros(grid.shape, np.uint8)
    for region in regions:
        voxels[region.mask(grid)] = region.label
    return voxels


def _bounds(cut: _Cut, spans: dict[str, tuple[float, float]]) -> tuple[float, float]:
    """The lowest and the highest that a cut can lie."""
    if cut.landmark in spans:
        height = spans[cut.landmark][cut.at_top]
        return height, height
    return (
        max((spans[name][1] for name in cut.below if name in spans), default=-inf),
        min((spans[name][0] for name in cut.above if name in spans), default=inf),
    )


def _span(piece: Piece) -> tuple[float, float]:
    """Bottom and top of the largest connected part, so that a stray voxel moves no cut."""
    grid = Grid.of(piece.mask)
    parts, _ = ndimage.label(sitk.GetArrayViewFromImage(piece.mask), np.ones((3, 3, 3)))
    largest = parts == np.bincount(parts.ravel())[1:].argmax() + 1
    heights = grid.to_points(np.argwhere(largest)[:, ::-1])[:, 2]
    half = _half_slice_mm(grid)
    return float(heights.min() - half), float(heights.max() + half)


def _half_slice_mm(grid: Grid) -> float:
    return float(np.abs(grid.steps[2]).max() / 2)
