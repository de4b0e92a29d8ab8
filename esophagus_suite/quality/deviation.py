"""Roughness in millimetres, free of the organ's size and of the grid."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_ANGLES = np.linspace(0, 2 * np.pi, 16, endpoint=False)
_DIRECTIONS = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)])
_WINDOW = 5


def outline_deviation_mm(voxels: NDArray[np.bool_], pixel_mm: NDArray[np.float64]) -> float | None:
    """How far outlines depart from the cubic through two contoured slices on either side.

    Scaled so that independent errors of 1 mm on every slice give 1 mm at any slice thickness.
    None with fewer than five slices.
    """
    drawn = np.flatnonzero(voxels.any(axis=(1, 2)))
    if len(drawn) < _WINDOW:
        return None
    reaches = np.array([_reach(voxels[index], pixel_mm) for index in drawn])
    # The fourth divided difference: zero on any cubic, however the slices are spaced.
    heights = sliding_window_view(drawn, _WINDOW)
    weights = 1 / (heights[:, :, None] - heights[:, None] + np.eye(_WINDOW)).prod(axis=2)
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    departures = np.einsum("sdw,sw->sd", sliding_window_view(reaches, _WINDOW, axis=0), weights)
    return float(np.sqrt(np.mean(departures**2)))


def _reach(plane: NDArray[np.bool_], pixel_mm: NDArray[np.float64]) -> NDArray[np.float64]:
    """How far the ellipse with the slice's moments extends in each direction.

    Moments average over all pixels, where the outline itself would step with the pixel size.
    """
    along = np.argwhere(plane) * pixel_mm @ _DIRECTIONS
    return np.asarray(along.mean(axis=0) + 2 * along.std(axis=0))
