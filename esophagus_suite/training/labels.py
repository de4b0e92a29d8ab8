"""Which voxels of a case may be learnt from."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from esophagus_suite import flags
from esophagus_suite.anatomy import LONGEST_MM, PARTIAL_MARK
from esophagus_suite.contour import Contour
from esophagus_suite.geometry.grid import Grid, upright
from esophagus_suite.models.pipeline import Segmentation
from esophagus_suite.models.plausibility import IMPLAUSIBLE
from esophagus_suite.quality.assessment import assess
from esophagus_suite.quality.repair import of_kinds, repair
from esophagus_suite.training.examples import Kind

_SURE = 0.76
_UNSURE_RADIUS_MM = 35.0
_BESIDE_IMPLAUSIBLE_MM = 7.0  # an error fades out over a slice or two
# A teacher's ends are its least reliable part, and a pupil would copy any error there.
_ABOVE_LOWER_END_MM, _BELOW_UPPER_END_MM, _END_OUTSIDE_MM = 6.0, 18.0, 36.0


@dataclass(frozen=True)
class Labels:
    """A case's label, and where it can be trusted."""

    kind: Kind
    grid: Grid  # the CT's voxels, along the patient's axes
    mask: NDArray[np.bool_]
    known: NDArray[np.bool_]


def from_contour(contour: Contour) -> Labels:
    """A short esophagus says nothing of the slices beyond it, nor any of the slices in a gap.

    One that runs off the bottom of the scan, as in a neck, does show where the organ begins.
    """
    if not contour.is_esophagus:
        grid, voxels = upright(contour.mask)
        return Labels(Kind.FULL, grid, voxels, np.ones(voxels.shape, bool))
    check = assess(contour)
    # As a planning system shows a contour that is drawn on every other slice.
    tidied = repair(check, of_kinds(check, {flags.Kind.SPARSE, flags.Kind.ISLAND})).contour
    grid, voxels = upright(tidied.mask)
    known = voxels.any(axis=(1, 2))
    whole = check.full_length and PARTIAL_MARK not in contour.name
    if whole or known[0]:
        first, last = np.flatnonzero(known)[[0, -1]]
        known[:first] = known[last:] = True
    kind = Kind.FULL if whole else Kind.PARTIAL
    return Labels(kind, grid, voxels, np.broadcast_to(known[:, None, None], voxels.shape))


def absent(ct: sitk.Image) -> Labels:
    grid = Grid.of(ct)
    return Labels(Kind.ABSENT, grid, np.zeros(grid.shape, bool), np.ones(grid.shape, bool))


def from_teacher(result: Segmentation) -> Labels:
    """A model's own contour, without the surroundings of its ends and its unsure slices."""
    grid, voxels = upright(result.contour.mask)
    heights_mm = result.centreline_mm[:, 2]
    organ = np.flatnonzero(voxels.any(axis=(1, 2)))
    known = np.ones(voxels.shape, bool)
    abrupt = _near_abrupt_changes(voxels, grid.spacing[2])
    implausible_mm = heights_mm[result.confidence <= IMPLAUSIBLE]
    outside_mm = max(_END_OUTSIDE_MM, LONGEST_MM - np.ptp(heights_mm))
    rows, columns = np.ogrid[: voxels.shape[1], : voxels.shape[2]]
    for z in range(len(voxels)):
        y, x = np.argwhere(voxels[organ[np.abs(organ - z).argmin()]]).mean(axis=0)
        z_mm = grid.to_points([x, y, z])[2]
        within_mm = min(z_mm - heights_mm[0], heights_mm[-1] - z_mm)
        inner = heights_mm[0] + _ABOVE_LOWER_END_MM <= z_mm <= heights_mm[-1] - _BELOW_UPPER_END_MM
        sure = np.interp(z_mm, heights_mm, result.confidence) >= _SURE
        sure &= (np.abs(implausible_mm - z_mm) > _BESIDE_IMPLAUSIBLE_MM).all()
        if within_mm > -outside_mm and (not inner or not sure or abrupt[z]):
            away_mm = np.hypot((rows - y) * grid.spacing[1], (columns - x) * grid.spacing[0])
            known[z] = away_mm > _UNSURE_RADIUS_MM + np.clip(-within_mm, 0, _END_OUTSIDE_MM)
    return Labels(Kind.MODEL_LABELLED, grid, voxels, known)


def _near_abrupt_changes(voxels: NDArray[np.bool_], slice_mm: float) -> NDArray[np.bool_]:
    """Slices within 15 mm of where the area doubles in 6, as when the trachea is taken in."""
    areas = voxels.sum(axis=(1, 2))
    organ, reach = np.flatnonzero(areas), max(round(3 / slice_mm), 1)
    inner = slice(organ[0] + 3 * reach, max(organ[-1] - 3 * reach, 0))  # ends taper and flare
    largest, smallest = (
        each(areas, 2 * reach + 1) for each in (ndimage.maximum_filter, ndimage.minimum_filter)
    )
    abrupt = np.zeros(len(areas), bool)
    abrupt[inner] = (largest > 2 * smallest)[inner]
    return np.asarray(ndimage.maximum_filter(abrupt, 2 * round(15 / slice_mm) + 1))
