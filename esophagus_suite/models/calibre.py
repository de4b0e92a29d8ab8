"""Keeping a teacher's contours as wide as experts draw them.

A network draws some unfamiliar scans too thin and others too wide, and its pupils would copy both.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from esophagus_suite.models.stage import Stage
from esophagus_suite.models.tracking import Tube, tube_in

_EXPERTS_MM2 = (136, 241)  # the mean cross-sections of ten LCTSC contours
_SHIFTS = (0, 0.4, 0.8, 1.2, 1.6, 2)  # in logits, so an outline that the network is sure of stays


def tube_of_usual_calibre(
    probabilities: NDArray[np.float32], guide: NDArray[np.float32], stage: Stage
) -> Tube:
    """The tube from the least shift of the odds that brings it into the experts' range."""
    thinnest, widest = _EXPERTS_MM2
    direction = 0
    for shift in _SHIFTS:
        tube = tube_in(expit(logit(probabilities) + direction * shift), guide, stage)
        pixels = np.count_nonzero(tube.membership > 0.5) / max(len(tube.path), 1)
        area_mm2 = pixels * np.prod(stage.spacing_zyx_mm[1:])
        needed = int(area_mm2 < thinnest) - int(area_mm2 > widest)
        if needed in (0, -direction):
            break
        direction = needed
    return tube
