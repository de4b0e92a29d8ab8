"""Noticing a scan whose header has the patient the wrong way round."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.models.model import Model
from esophagus_suite.models.stage import LOCALISER
from esophagus_suite.models.tracking import track
from esophagus_suite.models.views import amid_tissue, whole_patient

_UPSIDE_DOWN = "head and feet"
_MIX_UPS = {
    (0,): _UPSIDE_DOWN,
    (1, 2): "front and back (RAS and LPS, or prone and supine)",
    (0, 1): "head and feet, and front and back,",
}
_MOST_OF_THE_ORGAN_MM = 150.0
_CLEARLY_MORE = 1.25
_IN_FRONT_MM = np.array([(x, y, 0) for x in range(-8, 9, 4) for y in range(-24, -9, 3)])
_AIR_HU = -600


def check_orientation(ct: sitk.Image, model: Model) -> None:
    """Refuse a scan in which the localiser sees far more of the organ once it is turned."""
    stage = model.card.stages[LOCALISER]
    _, hounsfield = whole_patient(ct, stage)

    def seen_mm(voxels: NDArray[np.float32]) -> float:
        probabilities = model.probabilities(LOCALISER, voxels) * amid_tissue(voxels, stage)
        return float(
            probabilities[tuple(track(probabilities, stage).T)].sum() * stage.spacing_zyx_mm[0]
        )

    if len(hounsfield) * stage.spacing_zyx_mm[0] < _MOST_OF_THE_ORGAN_MM:
        return
    turned_mm, mix_up = max(
        (seen_mm(np.flip(hounsfield, axes)), name) for axes, name in _MIX_UPS.items()
    )
    if turned_mm > _MOST_OF_THE_ORGAN_MM and turned_mm > _CLEARLY_MORE * seen_mm(hounsfield):
        raise _swapped(mix_up)


def check_trachea_is_on_top(ct: sitk.Image, centreline_mm: NDArray[np.float64]) -> None:
    """The networks draw an upside-down organ almost as readily, so anatomy has to tell."""
    if np.ptp(centreline_mm[:, 2]) < _MOST_OF_THE_ORGAN_MM:
        return
    lower, upper = _air_in_front(ct, centreline_mm)
    if lower > 0.15 and lower > 3 * upper:
        raise _swapped(_UPSIDE_DOWN)


def _air_in_front(ct: sitk.Image, centreline_mm: NDArray[np.float64]) -> tuple[float, float]:
    """The share of air before the organ's lower third, and before its upper third."""
    grid, voxels = Grid.of(ct), sitk.GetArrayViewFromImage(ct)
    indices = grid.to_indices(centreline_mm[:, None] + _IN_FRONT_MM).round().astype(int)
    x, y, z = np.clip(indices, 0, np.subtract(grid.size, 1)).T
    lower, _, upper = np.array_split((voxels[z, y, x] < _AIR_HU).mean(axis=0), 3)
    return float(lower.mean()), float(upper.mean())


def _swapped(mix_up: str) -> InputError:
    return InputError(f"the CT's orientation seems wrong: {mix_up} look swapped")
