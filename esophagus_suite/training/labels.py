"""Which voxels of a case may be learnt from."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from esophagus_suite.anatomy import FULL_LENGTH_MM
from esophagus_suite.geometry.grid import Grid, along_patient_axes
from esophagus_suite.models.pipeline import Prediction
from esophagus_suite.training.examples import Kind

_SURE = 0.85
_UNSURE_RADIUS_MM = 35.0
# A teacher's ends are its least reliable part, and a pupil would copy any shortening.
_END_INSIDE_MM, _END_OUTSIDE_MM = 6.0, 36.0


@dataclass(frozen=True)
class Labels:
    """A case's label, and where it can be trusted."""

    kind: Kind
    grid: Grid  # the CT's voxels, along the patient's axes
    mask: NDArray[np.bool_]
    known: NDArray[np.bool_]


def _upright(mask: sitk.Image) -> tuple[Grid, NDArray[np.bool_]]:
    upright = along_patient_axes(mask)
    return Grid.of(upright), sitk.GetArrayViewFromImage(upright) != 0


def from_contour(mask: sitk.Image, *, esophagus: bool) -> Labels:
    """A short esophagus says nothing of the slices beyond it, nor any of those it skips."""
    grid, voxels = _upright(mask)
    kind, known = Kind.FULL, np.ones(len(voxels), bool)
    if esophagus:
        known = voxels.any(axis=(1, 2))
        first, last = np.flatnonzero(known)[[0, -1]]
        if round((last - first + 1) * grid.spacing[2], 2) >= FULL_LENGTH_MM:
            known[:first] = known[last:] = True
        else:
            kind = Kind.PARTIAL
    return Labels(kind, grid, voxels, np.broadcast_to(known[:, None, None], voxels.shape))


def absent(ct: sitk.Image) -> Labels:
    grid = Grid.of(ct)
    return Labels(Kind.ABSENT, grid, np.zeros(grid.shape, bool), np.ones(grid.shape, bool))


def from_teacher(prediction: Prediction) -> Labels:
    """A model's own contour, without the surroundings of its ends and its unsure slices."""
    grid, voxels = _upright(prediction.mask)
    organ = np.flatnonzero(voxels.any(axis=(1, 2)))
    known = np.ones(voxels.shape, bool)
    rows, columns = np.ogrid[: voxels.shape[1], : voxels.shape[2]]
    for z in range(len(voxels)):
        y, x = np.argwhere(voxels[organ[np.abs(organ - z).argmin()]]).mean(axis=0)
        z_mm = grid.to_points([x, y, z])[2]
        within_mm = min(z_mm - prediction.z_mm[0], prediction.z_mm[-1] - z_mm)
        sure = np.interp(z_mm, prediction.z_mm, prediction.confidence) >= _SURE
        if within_mm > -_END_OUTSIDE_MM and (within_mm < _END_INSIDE_MM or not sure):
            away_mm = np.hypot((rows - y) * grid.spacing[1], (columns - x) * grid.spacing[0])
            known[z] = away_mm > _UNSURE_RADIUS_MM + max(-within_mm, 0)
    return Labels(Kind.MODEL_LABELLED, grid, voxels, known)
