"""Where a model's esophagus is most likely to be wrong."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from esophagus_suite.flags import Flag, Kind, Level, flag_along
from esophagus_suite.geometry.grid import Grid, cropped
from esophagus_suite.geometry.planes import centres, runs
from esophagus_suite.models.tracking import DOUBTFUL

LOWER_END, UPPER_END = 0, -1  # as indices of a centreline
# The network is as sure of a misplaced end as of any slice, so each is flagged by its usual error.
# The upper end is more often too high, behind the larynx, than too low.
_AROUND_MM = {LOWER_END: (-9, 0, 9), UPPER_END: (-18, 0, 9)}
_AT_AN_END = {
    LOWER_END: "Check that the contour ends where the organ joins the stomach.",
    UPPER_END: "Check that the contour begins just below the cricoid.",
}


def ends_within(mask: sitk.Image) -> tuple[int, ...]:
    """The ends that the model placed, and not the edge of the scan."""
    box, voxels = cropped(mask)
    beyond = {LOWER_END: -1, UPPER_END: len(voxels)}
    return tuple(
        end
        for end, (y, x) in zip(beyond, centres(voxels[list(beyond)]), strict=True)
        if Grid.of(mask).holds(box.to_points([x, y, beyond[end]]))
    )


def doubts(
    centreline_mm: NDArray[np.float64], confidence: NDArray[np.float64], ends: Sequence[int] = ()
) -> list[Flag]:
    """A flag about each of `ends`, and on every other unsure or bridged stretch, from the top."""
    flags, at_an_end = [], np.zeros(len(confidence), bool)
    for end in ends:
        around = centreline_mm[end] + np.outer(_AROUND_MM[end], [0, 0, 1])
        flags.append(flag_along(Kind.DOUBTFUL, Level.NOTE, _AT_AN_END[end], around))
        at_an_end |= (around[0, 2] <= centreline_mm[:, 2]) & (centreline_mm[:, 2] <= around[-1, 2])
    for run in runs(confidence < DOUBTFUL):
        if not confidence[run].all():
            message = "The model lost the organ here, and the gap was bridged."
        elif not at_an_end[run].all():
            message = "The model is unsure here."
        else:
            continue
        flags.append(flag_along(Kind.DOUBTFUL, Level.NOTE, message, centreline_mm[run]))
    return sorted(flags, key=lambda flag: -flag.z_mm)
