"""Edge roughness after Yan et al.: the curvature of a contour's two silhouettes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from esophagus_suite.geometry.grid import Grid, cropped

# One fixed scale, so that maps of different contours can be compared by eye.
MAP_RANGE = (0.0, 0.5)
MAP_COLOURS = (
    (0.04, 0.04, 0.1),
    (0.25, 0.2, 0.55),
    (0.75, 0.22, 0.42),
    (0.98, 0.55, 0.15),
    (1.0, 0.98, 0.7),
)

_MARGIN = 3  # two central differences reach two pixels, and must not meet the border


@dataclass(frozen=True)
class View:
    """Rows run towards the head; columns to the left (coronal) or the back (sagittal)."""

    silhouette: NDArray[np.bool_]
    curvature: NDArray[np.float64]


@dataclass(frozen=True)
class RoughnessMaps:
    grid: Grid
    coronal: View
    sagittal: View

    @property
    def edge_roughness(self) -> float:
        views = self.coronal, self.sagittal
        area = sum(view.silhouette.sum() for view in views)
        return float(sum(view.curvature.sum() for view in views) / area)

    def centre_near(self, point_mm: Sequence[float]) -> NDArray[np.float64]:
        """The middle of the contoured slice that is nearest to a point's height."""
        drawn = np.flatnonzero(self.coronal.silhouette.any(axis=1))
        z = drawn[np.abs(drawn - self.grid.to_indices(point_mm)[2]).argmin()]
        x, y = (np.flatnonzero(view.silhouette[z]).mean() for view in (self.coronal, self.sagittal))
        return self.grid.to_points([x, y, z])


def roughness_maps(mask: sitk.Image) -> RoughnessMaps:
    grid, voxels = cropped(mask, _MARGIN)
    coronal, sagittal = (_view(np.asarray(voxels.any(axis=axis))) for axis in (1, 2))
    return RoughnessMaps(grid, coronal, sagittal)


def _view(silhouette: NDArray[np.bool_]) -> View:
    """The absolute mean curvature of the surface whose height is the silhouette, in pixels."""
    dy, dx = np.gradient(silhouette.astype(float))
    dxy, dxx = np.gradient(dx)
    dyy = np.gradient(dy, axis=0)
    bend = (dx**2 + 1) * dyy - 2 * dx * dy * dxy + (dy**2 + 1) * dxx
    return View(silhouette, np.abs(bend) / (2 * (dx**2 + dy**2 + 1) ** 1.5))
