"""The parts of a scan that the two networks are shown, along the patient's axes."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from esophagus_suite.geometry.grid import AIR_HU, Grid, average_onto, box_slices, occupied_box
from esophagus_suite.models.stage import Stage

CONTEXT_MM = (65.0, 65.0, 60.0)  # around a structure; room for a shifted and turned patch
_TISSUE_HU = -200
_SURROUNDINGS_MM = 140


def whole_patient(ct: sitk.Image, stage: Stage) -> tuple[Grid, NDArray[np.float32]]:
    """The shrunken scan without the air around the patient."""
    corners = Grid.of(ct).corners()
    grid = Grid.spanning(corners.min(axis=0), corners.max(axis=0), stage.spacing_xyz_mm)
    hounsfield = average_onto(ct, grid, AIR_HU)
    if not (tissue := hounsfield > _TISSUE_HU).any():
        return grid, hounsfield
    start, stop = occupied_box(tissue)
    return grid.part(start, stop), hounsfield[box_slices(start, stop)]


def amid_tissue(hounsfield: NDArray[np.float32], stage: Stage) -> NDArray[np.bool_]:
    """Leaves out the couch's rails and the like, which are tubes too but have air all around."""
    size = np.ceil(_SURROUNDINGS_MM / np.array(stage.spacing_zyx_mm[1:])).astype(int)
    tissue = (hounsfield > _TISSUE_HU).astype(np.float32)
    return np.asarray(ndimage.uniform_filter(tissue, size, mode="constant", axes=(1, 2)) > 0.17)


def box_around(
    points: NDArray[np.float64], margin_mm: ArrayLike, ct: sitk.Image, stage: Stage
) -> Grid:
    """A grid over `points` and a margin, within the scan."""
    corners, spacing = Grid.of(ct).corners(), np.array(stage.spacing_xyz_mm)
    first, last = corners.min(axis=0), corners.max(axis=0)
    # Whole steps from the first slice, so slices of the network's thickness pass unblurred.
    steps = np.floor((points.min(axis=0) - np.asarray(margin_mm) - first) / spacing).clip(min=0)
    # Never rounded up past the scan, where the last slice would show only air.
    high = np.minimum(points.max(axis=0) + np.asarray(margin_mm), last - 0.48 * spacing)
    return Grid.spanning(first + steps * spacing, high, spacing)
