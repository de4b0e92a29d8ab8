"""Slices that no esophagus looks like. A network is often sure of these, and wrong."""

import numpy as np
from numpy.typing import NDArray

from esophagus_suite.models.tracking import Tube

IMPLAUSIBLE = 0.5  # a confidence
# Each limit fails under 1 % of the slices in twelve LCTSC contours, on 3 mm slices.
_LEAST_FILL, _LEAST_OVERLAP = 0.85, 0.5


def tempered_confidence(tube: Tube) -> NDArray[np.float64]:
    """The tube's confidence, capped on a lobed outline and on both sides of a jump."""
    regions = tube.membership[tube.path[:, 0]] > 0.5
    areas = regions.sum(axis=(1, 2))
    odd = np.array([region.any() and _ellipse_fill(region) < _LEAST_FILL for region in regions])
    shared = (regions[1:] & regions[:-1]).sum(axis=(1, 2))
    jumps = 2 * shared < _LEAST_OVERLAP * (areas[1:] + areas[:-1])
    odd[1:] |= jumps
    odd[:-1] |= jumps
    return np.where(odd, tube.confidence.clip(max=IMPLAUSIBLE), tube.confidence)


def _ellipse_fill(region: NDArray[np.bool_]) -> float:
    """Its area over that of the ellipse with its second moments: 1 however flat, less if lobed."""
    pixels = np.argwhere(region)
    moments = np.cov(pixels.T, bias=True) + np.eye(2) / 12  # with each pixel's own
    return float(len(pixels) / (4 * np.pi * np.sqrt(np.linalg.det(moments))))
