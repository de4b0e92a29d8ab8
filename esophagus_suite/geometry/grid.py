"""Where voxels lie in the patient, and how images move between grids."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from esophagus_suite.errors import InputError

AIR_HU = -1000
_MOST_SHEAR = 0.002
PATIENT_AXES = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Grid:
    """An image's geometry without its voxels, in SimpleITK's (x, y, z) order."""

    size: tuple[int, ...]
    spacing: tuple[float, ...]
    origin: tuple[float, ...]
    direction: tuple[float, ...] = PATIENT_AXES

    @classmethod
    def of(cls, image: sitk.Image) -> Self:
        return cls(image.GetSize(), image.GetSpacing(), image.GetOrigin(), image.GetDirection())

    @classmethod
    def spanning(cls, low: ArrayLike, high: ArrayLike, spacing: ArrayLike) -> Self:
        """The grid along the patient's axes with voxel centres from `low` to about `high`."""
        start, step = np.asarray(low, float), np.asarray(spacing, float)
        size = np.floor((np.asarray(high) - start) / step + 0.49).astype(int) + 1
        return cls(tuple(size.tolist()), tuple(step.tolist()), tuple(start.tolist()))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.size[::-1]

    @property
    def steps(self) -> NDArray[np.float64]:
        """Column `i` is the move in the patient for one voxel along index `i`."""
        return np.reshape(self.direction, (3, 3)) * np.array(self.spacing)

    def to_points(self, indices: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(indices, float) @ self.steps.T + np.array(self.origin)

    def to_indices(self, points: ArrayLike) -> NDArray[np.float64]:
        return (np.asarray(points, float) - self.origin) @ np.linalg.inv(self.steps).T

    def corners(self) -> NDArray[np.float64]:
        """The centres of the eight corner voxels."""
        return self.to_points(list(product(*((0, length - 1) for length in self.size))))

    def holds(self, points: ArrayLike) -> bool:
        """Whether every point lies in a voxel of this grid."""
        indices = self.to_indices(points) + 0.5
        return bool(((indices >= 0) & (indices <= self.size)).all())

    def part(self, start: ArrayLike, stop: ArrayLike) -> Self:
        """The voxels from `start` up to `stop`, which may lie beyond this grid."""
        size = np.asarray(stop, int) - np.asarray(start, int)
        return replace(
            self, size=tuple(size.tolist()), origin=tuple(self.to_points(start).tolist())
        )

    def matches(self, other: "Grid") -> bool:
        """Whether both have the same voxels, up to the rounding of file headers."""
        return self.size == other.size and np.allclose(self.corners(), other.corners(), atol=0.01)

    def shares_lattice(self, other: "Grid") -> bool:
        """Whether `other`'s voxels are voxels of this grid or its continuation, in any order."""
        steps = np.abs(np.linalg.inv(self.steps) @ other.steps)
        corners = self.to_indices(other.corners())
        return np.allclose(steps.max(axis=0), 1, atol=0.01) and np.allclose(
            corners, corners.round(), atol=0.05
        )

    def extended_over(self, other: "Grid") -> Self:
        """This grid's lattice over just the space that `other` fills."""
        edges = other.to_points(list(product(*((-0.5, length - 0.5) for length in other.size))))
        indices = (self.to_indices(edges) + 0.5).round(2)
        return self.part(
            np.floor(indices.min(axis=0)).astype(int), np.ceil(indices.max(axis=0)).astype(int)
        )

    def image(self, voxels: NDArray[np.generic]) -> sitk.Image:
        image = sitk.GetImageFromArray(voxels.view(np.uint8) if voxels.dtype == bool else voxels)
        image.SetSpacing(self.spacing)
        image.SetOrigin(self.origin)
        image.SetDirection(self.direction)
        return image


def check_square(direction: ArrayLike, name: object) -> None:
    """Refuse axes that are askew, on which every length and volume would be wrong."""
    axes = np.reshape(direction, (3, 3))
    if not (np.abs(axes.T @ axes - np.eye(3)) <= _MOST_SHEAR).all():
        raise InputError(f"{name} is sheared, as by a gantry tilt; resample it upright")


def along_patient_axes(image: sitk.Image) -> sitk.Image:
    """The same voxels, reordered so that x, y, z run to the left, the back and the head."""
    if image.GetDirection() == PATIENT_AXES:
        return image
    return sitk.DICOMOrient(image, "LPS")


def occupied_box(voxels: NDArray[np.generic]) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
    """Start and stop (x, y, z) indices of what a non-empty mask holds."""
    slices = np.flatnonzero(voxels.max(axis=(1, 2)))  # on bytes, twice as fast as `any`
    footprint = voxels[slices[0] : slices[-1] + 1].max(axis=0)
    spans = np.flatnonzero(footprint.any(axis=0)), np.flatnonzero(footprint.any(axis=1)), slices
    return np.array([span[0] for span in spans]), np.array([span[-1] + 1 for span in spans])


def box_slices(start: NDArray[np.int_], stop: NDArray[np.int_]) -> tuple[slice, ...]:
    """Index an array with start and stop (x, y, z) indices."""
    return tuple(map(slice, start[::-1].tolist(), stop[::-1].tolist()))


def upright(mask: sitk.Image) -> tuple[Grid, NDArray[np.bool_]]:
    """A mask's grid and voxels along the patient's axes."""
    turned = along_patient_axes(mask)
    return Grid.of(turned), sitk.GetArrayViewFromImage(turned) != 0


def cropped(mask: sitk.Image, margin: int = 0) -> tuple[Grid, NDArray[np.bool_]]:
    """A non-empty mask's own box along the patient's axes, with `margin` empty voxels around."""
    voxels = sitk.GetArrayViewFromImage(mask)
    start, stop = occupied_box(voxels)
    box = Grid.of(mask).part(start - margin, stop + margin)
    return upright(box.image(np.pad(voxels[box_slices(start, stop)] != 0, margin)))


def is_empty(mask: sitk.Image) -> bool:
    return not any(map(np.count_nonzero, sitk.GetArrayViewFromImage(mask)))


def mask_on(mask: sitk.Image, grid: Grid) -> NDArray[np.bool_]:
    """A mask's nearest voxels on another grid."""
    start, stop = overlap(
        grid, Grid.of(mask), margin=2 + int(max(mask.GetSpacing()) / min(grid.spacing))
    )
    voxels = np.zeros(grid.shape, bool)
    if (stop > start).all():
        part = resample(mask, grid.part(start, stop), method=sitk.sitkNearestNeighbor)
        voxels[box_slices(start, stop)] = sitk.GetArrayViewFromImage(part)
    return voxels


def overlap(grid: Grid, other: Grid, margin: int) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
    """Start and stop indices of the voxels of `grid` within `margin` of them from `other`."""
    indices = grid.to_indices(other.corners()).round(3)
    start = np.floor(indices.min(axis=0)).astype(int) - margin
    stop = np.ceil(indices.max(axis=0)).astype(int) + margin + 1
    return np.clip(start, 0, grid.size), np.clip(stop, 0, grid.size)


def resample(
    image: sitk.Image, grid: Grid, outside: float = 0, method: int = sitk.sitkLinear
) -> sitk.Image:
    """Interpolate on `grid`: linearly into floats, or by another method keeping the pixel type."""
    pixel_type = sitk.sitkFloat32 if method == sitk.sitkLinear else image.GetPixelID()
    return sitk.Resample(
        image,
        grid.size,
        sitk.Transform(),
        method,
        grid.origin,
        grid.spacing,
        grid.direction,
        float(outside),
        pixel_type,
    )


def average_onto(image: sitk.Image, grid: Grid, outside: float = 0) -> NDArray[np.float32]:
    """Resample, averaging finer voxels first so that thin slices do not pass on their noise."""
    source = Grid.of(image)
    voxels_per_step = np.abs(np.linalg.inv(source.steps) @ grid.steps).max(axis=1)
    bins = np.clip(np.floor(voxels_per_step + 0.25).astype(int), 1, source.size)
    if bins.max() > 1:
        start, stop = overlap(source, grid, margin=int(bins.max()))
        if (stop - start >= bins).all() and (stop - start < source.size).any():
            image = image[tuple(map(slice, start.tolist(), stop.tolist()))]
        # Whole bins only: repeat the last voxels, or the scan would lose its last slices.
        shortfall = -np.array(image.GetSize()) % bins
        if shortfall.any():
            image = sitk.ZeroFluxNeumannPad(image, [0, 0, 0], shortfall.tolist())
        image = sitk.BinShrink(image, bins.tolist())
    return np.asarray(sitk.GetArrayFromImage(resample(image, grid, outside)), np.float32)
