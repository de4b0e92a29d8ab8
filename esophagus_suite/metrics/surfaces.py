"""Distances between two masks' surfaces, weighted by area so that the grid does not skew them."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray


@dataclass(frozen=True)
class Distances:
    """How far each element of one surface lies from the other, and its area."""

    mm: NDArray[np.float64]
    areas_mm2: NDArray[np.float64]

    def percentile(self, share: float) -> float:
        return float(np.quantile(self.mm, share, weights=self.areas_mm2, method="inverted_cdf"))


def surface_distances(
    first: NDArray[np.bool_], second: NDArray[np.bool_], spacing_zyx_mm: NDArray[np.float64]
) -> tuple[Distances, Distances]:
    """From the first to the second, and back. Neither may be empty."""
    (corners, areas), (other_corners, other_areas) = (
        _surface(mask, spacing_zyx_mm) for mask in (first, second)
    )
    return (
        Distances(_nearest_mm(corners, other_corners, spacing_zyx_mm), areas),
        Distances(_nearest_mm(other_corners, corners, spacing_zyx_mm), other_areas),
    )


def _nearest_mm(
    corners: NDArray[np.bool_], others: NDArray[np.bool_], spacing: NDArray[np.float64]
) -> NDArray[np.float64]:
    """With SimpleITK, since importing scipy would take ten times as long as a comparison."""
    image = sitk.GetImageFromArray(others.view(np.uint8))
    image.SetSpacing(spacing[::-1].tolist())
    mm = sitk.SignedMaurerDistanceMap(image, squaredDistance=False, useImageSpacing=True)
    return sitk.GetArrayViewFromImage(mm)[corners].clip(min=0).astype(np.float64)


def _surface(
    mask: NDArray[np.bool_], spacing: NDArray[np.float64]
) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
    """The voxel corners that the surface passes, and the area of its facet at each."""
    padded = np.pad(mask, 1)
    count = padded.astype(np.uint8)
    for axis in range(3):
        count = np.delete(count, 0, axis) + np.delete(count, -1, axis)
    corners = (count > 0) & (count < 8)
    cubes = np.lib.stride_tricks.sliding_window_view(padded, (2, 2, 2))[corners]
    # Seen along an axis, a facet covers what is inside on one face of its cube and not the other.
    projections = [
        _inside_share(cubes.take(1, axis)) - _inside_share(cubes.take(0, axis))
        for axis in (1, 2, 3)
    ]
    areas = np.linalg.norm(np.column_stack(projections) * (spacing.prod() / spacing), axis=1)
    return corners, areas


def _inside_share(faces: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The part of each 2 x 2 face that marching squares puts inside."""
    count = faces.sum(axis=(1, 2))
    diagonal = (count == 2) & (faces[:, 0, 0] == faces[:, 1, 1])
    return np.where(diagonal, 1 / 4, np.array([0, 1 / 8, 1 / 2, 7 / 8, 1])[count])


def added_path_length(
    contour: NDArray[np.bool_], reference: NDArray[np.bool_], spacing_zyx_mm: NDArray[np.float64]
) -> float:
    """The length of the reference's outlines, along pixel edges, that the contour lacks."""
    length = 0.0
    for axis, edge_mm in ((1, spacing_zyx_mm[2]), (2, spacing_zyx_mm[1])):
        have, want = (
            np.diff(np.pad(mask, 1).view(np.int8), axis=axis) for mask in (contour, reference)
        )
        length += np.count_nonzero((want != 0) & (have != want)) * edge_mm
    return float(length)
