"""An esophagus contour seen as a stack of axial slices."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from esophagus_suite.flags import Flag, Kind, Level, flag_along
from esophagus_suite.geometry.grid import cropped
from esophagus_suite.geometry.planes import centres, runs

_MARGIN = 12  # voxels of room for repairs, and for seeing what lies beside the contour
_IN_PLANE = np.pad(np.ones((1, 3, 3), bool), [(1, 1), (0, 0), (0, 0)])


@dataclass(frozen=True)
class Finding:
    """A flag, with what mending it takes."""

    flag: Flag
    slices: range
    repairable: bool = False
    surplus: NDArray[np.bool_] | None = field(default=None, compare=False, repr=False)


class Stack:
    """Splits a mask into the organ, its holes and stray islands, and measures each slice."""

    def __init__(self, mask: sitk.Image) -> None:
        self.grid, self.voxels = cropped(mask, _MARGIN)
        x_mm, y_mm, self.slice_mm = self.grid.spacing
        self.pixel_mm = np.array([y_mm, x_mm])
        self.pixel_mm2 = x_mm * y_mm
        filled = _fill_holes(self.voxels)
        self.holes = filled & ~self.voxels
        self.organ = self._without_stray_ends(self._main_pieces(filled))
        self.islands = self.voxels & ~self.organ
        self.holes &= self.organ
        self.drawn = np.flatnonzero(self.organ.any(axis=(1, 2)))
        self.areas_mm2 = self.organ[self.drawn].sum(axis=(1, 2)) * self.pixel_mm2
        self.centres_mm = centres(self.organ[self.drawn]) * self.pixel_mm

    @property
    def extent(self) -> range:
        return range(self.drawn[0], self.drawn[-1] + 1)

    @property
    def length_mm(self) -> float:
        return len(self.extent) * self.slice_mm

    @cached_property
    def points_mm(self) -> NDArray[np.float64]:
        """The organ's centre in the patient for every slice, drawn or not."""
        slices = np.arange(len(self.voxels))
        y, x = (np.interp(slices, self.drawn, each) for each in (self.centres_mm / self.pixel_mm).T)
        return self.grid.to_points(np.column_stack([x, y, slices]))

    def spanning(self, first: int, last: int) -> range:
        """The slices from one drawn slice to another, by their places in `drawn`."""
        return range(self.drawn[first], self.drawn[last] + 1)

    def finding(
        self, kind: Kind, level: Level, slices: range, message: str, *, repairable: bool = False
    ) -> Finding:
        return Finding(flag_along(kind, level, message, self.points_mm[slices]), slices, repairable)

    def surplus_findings(
        self, kind: Kind, surplus: NDArray[np.bool_], message: str
    ) -> list[Finding]:
        """A fault for each run of slices with voxels to remove; `message` gets their `area`."""
        findings = []
        for slices in runs(np.asarray(surplus.any(axis=(1, 2)))):
            voxels = surplus[slices]
            points = self.grid.to_points(np.column_stack([centres(voxels)[:, ::-1], slices]))
            area = voxels.sum(axis=(1, 2)).max() * self.pixel_mm2
            flag = flag_along(kind, Level.FAULT, message.format(area=area), points)
            findings.append(Finding(flag, slices, repairable=True, surplus=voxels))
        return findings

    def _main_pieces(self, filled: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """On each slice, the piece that is large and near where its neighbours' pieces are."""
        pieces, count = ndimage.label(filled, _IN_PLANE)
        z, y, x = np.nonzero(pieces)
        numbers = pieces[z, y, x] - 1
        sizes = np.bincount(numbers)
        heights, *middle = (np.bincount(numbers, each) / sizes for each in (z, y, x))
        middles_mm = np.column_stack(middle) * self.pixel_mm
        rivals = np.split(np.arange(count), np.flatnonzero(np.diff(heights)) + 1)
        largest = [each[sizes[each].argmax()] for each in rivals]
        usual = ndimage.median_filter(middles_mm[largest], 11, mode="mirror", axes=0)
        keep = np.zeros(count + 1, bool)
        for each, place in zip(rivals, usual, strict=True):
            away_mm = np.linalg.norm(middles_mm[each] - place, axis=1)
            keep[1 + each[(np.log(sizes[each]) - away_mm / 5).argmax()]] = True
        return np.asarray(keep[pieces])

    def _without_stray_ends(self, organ: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """A blob beyond either end is an island: as organ, it would invite a false bridge."""
        sizes = organ.sum(axis=(1, 2))
        usual_size, parts = np.median(sizes[sizes > 0]), runs(sizes > 0)
        for end, inner in ((0, 1), (-1, -2)):
            while len(parts) > 1 and sizes[parts[end]].sum() < sizes.sum() / 10:
                facing = [parts[end][-1 - end], parts[inner][end]]
                gap_mm = (abs(facing[0] - facing[1]) - 1) * self.slice_mm
                aside_mm = np.linalg.norm(np.diff(centres(organ[facing]), axis=0) * self.pixel_mm)
                small = sizes[parts[end]].max() < usual_size / 4
                lone = gap_mm > 15 and len(parts[end]) * self.slice_mm <= 6
                if not (small or lone or aside_mm > 12 + gap_mm):
                    break
                organ[parts.pop(end)] = False
        return organ


def _fill_holes(voxels: NDArray[np.bool_]) -> NDArray[np.bool_]:
    # With an empty margin, the outside of every slice is the region of its first pixel.
    regions, _ = ndimage.label(~voxels, _IN_PLANE & ndimage.generate_binary_structure(3, 1))
    return np.asarray(regions != regions[:, :1, :1])


def pieces_in_plane(voxels: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Numbers the connected pieces of each slice."""
    return np.asarray(ndimage.label(voxels, _IN_PLANE)[0])
