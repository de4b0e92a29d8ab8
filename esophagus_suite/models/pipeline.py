"""From a CT to a contour: localise, segment, clean up, and return to the CT's grid."""

import time
from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from esophagus_suite.errors import OrganNotFoundError
from esophagus_suite.geometry.grid import AIR_HU, Grid, average_onto, overlap, resample
from esophagus_suite.models.model import Model
from esophagus_suite.models.stage import LOCALISER, SEGMENTER
from esophagus_suite.models.tracking import track, tube_along
from esophagus_suite.models.views import box_around, whole_patient
from esophagus_suite.progress import Progress, silent

_MARGIN_MM = (32.0, 32.0, 36.0)
_FRAGMENT_SHARE = 0.05


@dataclass(frozen=True)
class Prediction:
    mask: sitk.Image
    z_mm: NDArray[np.float64]
    confidence: NDArray[np.float64]
    seconds: float


def predict(
    ct: sitk.Image, model: Model, progress: Progress = silent, *, mirrored_too: bool = False
) -> Prediction:
    started = time.perf_counter()
    progress("Segmenting", 0)
    points = _localise(ct, model)
    progress("Segmenting", 0.35)
    stage = model.card.stages[SEGMENTER]
    grid = box_around(points, _MARGIN_MM, ct, stage)
    hounsfield = average_onto(ct, grid, AIR_HU)
    probabilities = model.probabilities(SEGMENTER, hounsfield, mirrored_too=mirrored_too)
    progress("Segmenting", 0.85)
    path = track(probabilities, stage)
    if path is None:
        raise _not_found(model)
    tube = tube_along(path, probabilities, stage)
    mask = _onto_ct(grid.image(tube.membership), Grid.of(ct))
    progress("Segmenting", 1)
    return Prediction(
        mask,
        grid.to_points(path.indices[:, ::-1])[:, 2],
        tube.confidence,
        time.perf_counter() - started,
    )


def _not_found(model: Model) -> OrganNotFoundError:
    return OrganNotFoundError(f"no {model.card.structure} was found in this scan")


def _localise(ct: sitk.Image, model: Model) -> NDArray[np.float64]:
    stage = model.card.stages[LOCALISER]
    grid, hounsfield = whole_patient(ct, stage)
    path = track(model.probabilities(LOCALISER, hounsfield), stage)
    if path is None:
        raise _not_found(model)
    return grid.to_points(path.indices[:, ::-1])


def _onto_ct(membership: sitk.Image, grid: Grid) -> sitk.Image:
    start, stop = overlap(grid, Grid.of(membership), margin=1)
    inside = resample(membership, grid.part(start, stop))
    voxels = np.zeros(grid.shape, bool)
    voxels[tuple(map(slice, start[::-1], stop[::-1]))] = sitk.GetArrayViewFromImage(inside) > 0.5
    return grid.image(voxels)
