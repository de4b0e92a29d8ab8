"""Distances between two masks' surfaces, weighted by area so that the grid does not skew them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree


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
    (points, areas), (other_points, other_areas) = (
        _surface(mask, spacing_zyx_mm) for mask in (first, second)
    )
    return (
        Distances(_nearest_mm(points, other_points), areas),
        Distances(_nearest_mm(other_points, points), other_areas),
    )


def _nearest_mm(points: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
    tree = KDTree(others, balanced_tree=False, compact_nodes=False)  # lattice points are even
    return np.asarray(tree.query(points)[0])


def _surface(
    mask: NDArray[np.bool_], spacing: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The voxel corners that the surface passes, and the area of its facet at each."""
    padded = np.pad(mask, 1)
    count = padded.astype(np.uint8)
    for axis in range(3):
        count = np.delete(count, 0, axis) + np.delete(count, -1, axis)
    corners = np.nonzero((count > 0) & (count < 8))
    cubes = np.lib.stride_tricks.sliding_window_view(padded, (2, 2, 2))[corners]
    # Seen along an axis, a facet covers what is inside on one face of its cube and not the other.
    projections = [
        _inside_share(cubes.take(1, axis)) - _inside_share(cubes.take(0, axis))
        for axis in (1, 2, 3)
    ]
    areas = np.linalg.norm(np.column_stack(projections) * (spacing.prod() / spacing), axis=1)
    return np.column_stack(corners) * spacing, areas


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
