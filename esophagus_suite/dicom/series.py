"""A CT series: its slices in order, the even grid that they make, and its image."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from esophagus_suite.dicom.datasets import read_dataset
from esophagus_suite.dicom.slices import Slice, hounsfield_units
from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import AIR_HU, Grid
from esophagus_suite.limits import FURTHEST_MM, LARGEST_PATIENT_MM, check_voxels

# How far a slice may lie from its place in an even stack: headers round their positions.
POSITION_TOLERANCE_MM = 0.11
_STEEPEST_TILT_DEGREES = 31  # gantries stop at 30


@dataclass(frozen=True)
class Series:
    """All that the headers tell of a CT. No pixel is decoded before `read_image`."""

    header: Dataset = field(repr=False)  # holds the patient's name
    slices: tuple[Slice, ...] = field(repr=False)  # along the grid's third axis
    grid: Grid
    tilted: bool = False
    uneven: bool = False
    notes: tuple[str, ...] = ()

    @property
    def uid(self) -> str:
        return str(self.header.SeriesInstanceUID)

    @property
    def frame_of_reference(self) -> str:
        return str(self.header.get("FrameOfReferenceUID", ""))

    @cached_property
    def places(self) -> NDArray[np.float64]:
        """Each slice's first pixel, in the grid's indices."""
        return self.grid.to_indices([each.position for each in self.slices])

    @property
    def nearest_slices(self) -> NDArray[np.int_]:
        """For each of the grid's slices, the one that holds the nearest real slice."""
        heights = self.places[:, 2]
        nearest = np.searchsorted((heights[1:] + heights[:-1]) / 2 + 0.01, range(self.grid.size[2]))
        return heights[nearest].round().astype(int)

    def read_image(self) -> sitk.Image:
        """The CT on `grid`, in Hounsfield units."""
        voxels = np.empty((len(self.slices), *self.grid.shape[1:]), np.int16)
        for plane, values, place in zip(
            voxels, hounsfield_units(self.slices), self.places, strict=True
        ):
            if self.tilted:
                values = _shifted(values, place[1::-1], plane.shape)
            np.rint(values, out=values).clip(-32768, 32767, out=plane, casting="unsafe")
        return self.grid.image(self._evened(voxels) if self.uneven else voxels)

    def _evened(self, voxels: NDArray[np.int16]) -> NDArray[np.int16]:
        even = np.empty(self.grid.shape, np.int16)
        between = np.interp(range(len(even)), self.places[:, 2], range(len(voxels)))
        for plane, place in zip(even, between.round(3), strict=True):
            lower, upper, share = voxels[int(place)], voxels[int(np.ceil(place))], place % 1
            plane[:] = np.rint(lower * (1 - share) + upper * share)
        return even


def _shifted(
    values: NDArray[np.float32], by: NDArray[np.float64], shape: tuple[int, ...]
) -> NDArray[np.float32]:
    from scipy.ndimage import affine_transform  # slow to import

    return np.asarray(
        affine_transform(values, [1, 1], -by, shape, None, 1, "grid-constant", AIR_HU)
    )


def referenced_series(drawn: Dataset) -> set[str]:
    """The series that a structure set or a segmentation says it was drawn on."""
    cited = [
        series
        for frame in drawn.get("ReferencedFrameOfReferenceSequence", [])
        for study in frame.get("RTReferencedStudySequence", [])
        for series in study.get("RTReferencedSeriesSequence", [])
    ] or drawn.get("ReferencedSeriesSequence", [])
    return {str(series.get("SeriesInstanceUID") or "") for series in cited} - {""}


def stack(slices: Sequence[Slice], name: str) -> Series:
    """One series' slices, in any order, on an even grid in their own planes."""
    if len(slices) < 2:
        raise InputError(f"{name} has only one slice")
    plane = common_plane(slices, name)
    normal = plane.steps[:, 2]
    slices = sorted(slices, key=lambda each: normal @ each.position)
    places = plane.to_indices([each.position for each in slices])
    heights, notes = places[:, 2], []

    uneven = _changes_spacing(slices, heights, name)
    span_mm = heights[-1] - heights[0]
    count = int(np.ceil(span_mm / np.diff(heights).min() - 0.05)) + 1 if uneven else len(slices)
    slice_mm = float(span_mm / (count - 1))
    if uneven:
        notes.append(f"The CT's slice spacing varies; it was interpolated to {slice_mm:.3g} mm.")

    shifts = places[:, :2] - places[0, :2]
    if tilted := bool(np.abs(shifts).max() > 0.5):
        degrees = _tilt_degrees(shifts * plane.spacing[:2], heights, name)
        notes.append(f"The CT has a gantry tilt of {degrees:.0f}°; its slices were aligned.")
    low, high = (shifts.min(axis=0), shifts.max(axis=0)) if tilted else np.zeros((2, 2))
    size = (*np.add(plane.size[:2], np.rint(high - low)).astype(int).tolist(), count)
    check_voxels(size, name)
    origin = slices[0].position + plane.steps[:, :2] @ low
    grid = Grid(size, (*plane.spacing[:2], slice_mm), tuple(origin.tolist()), plane.direction)
    return Series(read_dataset(slices[0].file), tuple(slices), grid, tilted, uneven, tuple(notes))


def common_plane(slices: Sequence[Slice], name: str) -> Grid:
    """The first slice as a grid 1 mm thick, if all have its size, spacing and orientation."""
    invalid = InputError(f"the slices of {name} have an invalid position, orientation or spacing")
    if {(len(s.position), len(s.orientation), len(s.pixel_mm)) for s in slices} != {(3, 6, 2)}:
        raise invalid
    layouts = np.array([(*each.orientation, *each.pixel_mm, *each.shape) for each in slices])
    positions = np.array([each.position for each in slices])
    if not ((np.abs(layouts) < 1e6).all() and (np.abs(positions) < FURTHEST_MM).all()):  # nor NaN
        raise invalid
    across, down, (row_mm, column_mm, rows, columns) = np.split(layouts[0], [3, 6])
    lengths = np.linalg.norm([across, down, np.cross(across, down)], axis=1)
    if not (
        np.allclose(lengths, 1, atol=0.01)
        and abs(across @ down) < 0.01
        and min(row_mm, column_mm, rows, columns) > 0
        and max(row_mm * rows, column_mm * columns, *np.ptp(positions, axis=0)) < LARGEST_PATIENT_MM
    ):
        raise invalid
    if not np.allclose(layouts, layouts[0], atol=1e-3):
        raise InputError(f"the slices of {name} differ in size, spacing or orientation")
    return Grid(
        size=(int(columns), int(rows), 1),
        spacing=(float(column_mm), float(row_mm), 1.0),
        origin=slices[0].position,
        direction=tuple(np.column_stack([across, down, np.cross(across, down)]).ravel().tolist()),
    )


def _changes_spacing(slices: Sequence[Slice], heights: NDArray[np.float64], name: str) -> bool:
    """Steps may differ only as the slices' thicknesses do; any other wide step is a loss."""
    gaps = np.diff(heights)
    if gaps.min() < 0.01:
        z_mm = slices[int(gaps.argmin())].position[2]
        raise InputError(f"{name} has two different slices at z = {z_mm:.1f} mm")
    even = np.linspace(heights[0], heights[-1], len(heights))
    if np.abs(heights - even).max() <= POSITION_TOLERANCE_MM:
        return False
    thicknesses = np.array([each.thickness_mm for each in slices])
    thinner, thicker = np.sort([thicknesses[:-1], thicknesses[1:]], axis=0)
    varies = thinner.min() > 0 and np.ptp(thicknesses) > POSITION_TOLERANCE_MM
    expected = gaps.clip(thinner, thicker) if varies else np.full_like(gaps, np.median(gaps))
    worst = int(np.abs(gaps - expected).argmax())
    if varies and abs(gaps - expected)[worst] <= POSITION_TOLERANCE_MM:
        return True
    raise InputError(
        f"{name} has missing or unevenly spaced slices: a step of {gaps[worst]:.2f} mm after "
        f"z = {slices[worst].position[2]:.1f} mm, where {expected[worst]:.2f} mm is expected"
    )


def _tilt_degrees(shifts_mm: NDArray[np.float64], heights: NDArray[np.float64], name: str) -> float:
    slope = shifts_mm[-1] / (heights[-1] - heights[0])
    degrees = float(np.degrees(np.arctan(np.linalg.norm(slope))))
    off_line = np.abs(shifts_mm - np.outer(heights - heights[0], slope)).max()
    if off_line > 2 * POSITION_TOLERANCE_MM or degrees > _STEEPEST_TILT_DEGREES:
        raise InputError(f"the slices of {name} are shifted sideways, and not as by a gantry tilt")
    return degrees
