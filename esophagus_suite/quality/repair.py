"""Mending chosen faults. Slices without one are left exactly as they are."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from esophagus_suite import PRODUCT, __version__
from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError
from esophagus_suite.flags import Flag, Kind
from esophagus_suite.geometry.grid import Grid, mask_on
from esophagus_suite.quality.assessment import Assessment
from esophagus_suite.quality.stack import Finding, Stack

ONLY_ADDING = frozenset({Kind.GAP, Kind.HOLE, Kind.SPARSE})
_REDRAWN = frozenset({Kind.JUMP, Kind.SPIKE, Kind.COLLAPSE})
REPAIRABLE = ONLY_ADDING | _REDRAWN | {Kind.ZIGZAG, Kind.ISLAND, Kind.AIR, Kind.BONE}


@dataclass(frozen=True)
class Repair:
    contour: Contour
    mended: tuple[Flag, ...]
    added_cc: float
    removed_cc: float


def of_kinds(assessment: Assessment, kinds: Collection[Kind] = ONLY_ADDING) -> list[Finding]:
    """The repairable findings of these kinds; by default, those whose repair removes nothing."""
    return [each for each in assessment.findings if each.repairable and each.flag.kind in kinds]


def repair(assessment: Assessment, chosen: Sequence[Finding]) -> Repair:
    """A new contour with `chosen`, some of the assessment's findings, mended."""
    contour = assessment.contour
    if not contour.is_esophagus:
        raise InputError(f"{contour.name!r} is not an esophagus, and only an esophagus is repaired")
    chosen = [finding for finding in chosen if finding.repairable]
    stack = Stack(contour.mask)
    mended = _mend(stack, chosen, assessment.findings)
    grid = Grid.of(contour.mask)
    before, after = (
        sitk.GetArrayViewFromImage(contour.mask) != 0,
        mask_on(stack.grid.image(mended), grid),
    )
    voxel_cc = float(np.prod(grid.spacing)) / 1000
    origin = contour.made_by.removesuffix(", unreviewed").removesuffix(", repaired")
    made_by = f"{origin or f'{PRODUCT} {__version__}'}, repaired, unreviewed"
    return Repair(
        replace(contour, mask=grid.image(after), made_by=made_by if chosen else contour.made_by),
        tuple(finding.flag for finding in chosen),
        added_cc=int(np.count_nonzero(after > before)) * voxel_cc,
        removed_cc=int(np.count_nonzero(before > after)) * voxel_cc,
    )


def _mend(stack: Stack, chosen: Sequence[Finding], found: Sequence[Finding]) -> NDArray[np.bool_]:
    def slices_of(kinds: Collection[Kind], among: Sequence[Finding] = chosen) -> list[int]:
        return sorted(
            {
                i
                for each in among
                if each.flag.kind in kinds and each.repairable
                for i in each.slices
            }
        )

    voxels, shapes = stack.voxels.copy(), _Shapes(stack, slices_of(_REDRAWN, found))
    holes = slices_of({Kind.HOLE})
    voxels[holes] |= stack.holes[holes]
    for finding in chosen:
        if finding.surplus is not None:
            voxels[finding.slices] &= ~finding.surplus
    for index in set(slices_of({Kind.ZIGZAG})).intersection(stack.drawn):
        voxels[index] = voxels[index] & stack.islands[index] | shapes.straightened(index)
    for index in set(slices_of(_REDRAWN)).intersection(stack.drawn):
        voxels[index] = voxels[index] & stack.islands[index] | shapes.between_neighbours(index)
    skipped = set(slices_of({Kind.SPARSE})) - {
        i for each in found if each.flag.kind == Kind.GAP for i in each.slices
    }
    for index in skipped.union(slices_of({Kind.GAP})).difference(stack.drawn):
        voxels[index] |= shapes.between_neighbours(index)
    return voxels


class _Shapes:
    """Draws a slice from the sound slices around it, with signed distances."""

    def __init__(self, stack: Stack, unsound: Sequence[int]) -> None:
        self._stack = stack
        sound = ~np.isin(stack.drawn, unsound)
        self._sound = np.flatnonzero(sound) if sound.any() else np.arange(len(sound))
        # Evens out a zigzag, so that slices beside one are placed well too.
        self._course = _smoothed(stack.drawn[self._sound], stack.centres_mm[self._sound])
        self._areas_mm2 = _smoothed(stack.drawn[self._sound], stack.areas_mm2[self._sound, None])[
            :, 0
        ]

    def between_neighbours(self, index: int) -> NDArray[np.bool_]:
        stack, heights = self._stack, self._stack.drawn[self._sound]
        above = int(np.clip(np.searchsorted(heights, index), 1, len(heights) - 1))
        pair = self._sound[[max(above - 1, 0), above]]
        low, high = stack.drawn[pair]
        share = (index - low) / max(high - low, 1)  # beyond 0...1 past an end
        centre_mm = np.array([1 - share, share]) @ stack.centres_mm[pair]
        weights = np.clip([1 - share, share], 0, 1)
        depth = np.tensordot(weights, [self._depth(place, centre_mm) for place in pair], axes=1)
        return self._deepest(depth, weights @ stack.areas_mm2[pair])

    def straightened(self, index: int) -> NDArray[np.bool_]:
        stack, heights = self._stack, self._stack.drawn[self._sound]
        centre_mm = np.array([np.interp(index, heights, each) for each in self._course.T])
        depth = self._depth(int(np.searchsorted(stack.drawn, index)), centre_mm)
        return self._deepest(depth, float(np.interp(index, heights, self._areas_mm2)))

    def _depth(self, place: int, centre_mm: NDArray[np.float64]) -> NDArray[np.float64]:
        """Distance inside a drawn slice's outline, once that is moved to `centre_mm`."""
        stack = self._stack
        plane = stack.organ[stack.drawn[place]]
        inside, outside = (
            ndimage.distance_transform_edt(each, stack.pixel_mm) for each in (plane, ~plane)
        )
        move = (centre_mm - stack.centres_mm[place]) / stack.pixel_mm
        return np.asarray(ndimage.shift(inside - outside, move, order=1, mode="nearest"))

    def _deepest(self, depth: NDArray[np.float64], area_mm2: float) -> NDArray[np.bool_]:
        smooth = ndimage.gaussian_filter(depth, 0.5)  # breaks the ties of whole-pixel distances
        count = max(round(area_mm2 / self._stack.pixel_mm2), 1)
        return np.asarray(smooth >= np.sort(smooth, axis=None)[-count])


def _smoothed(heights: NDArray[np.intp], values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Twice halfway to the line through both neighbours, which cancels an alternation."""
    for _ in range(2):
        share = ((heights[1:-1] - heights[:-2]) / (heights[2:] - heights[:-2]))[:, None]
        inner = (values[1:-1] + (1 - share) * values[:-2] + share * values[2:]) / 2
        values = np.concatenate([values[:1], inner, values[1:][-1:]])
    return values
