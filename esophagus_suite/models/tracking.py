"""Following a tubular organ through a network's probabilities, one region a slice."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from esophagus_suite.models.stage import Stage

_PEAK_BLUR_MM = 1.5
_STEP_SPREAD_MM = 2.5  # how far the organ usually moves sideways over 3 mm
_PRESENT = 0.4  # a slice above this lengthens the organ; a run of those below ends it
_SEEN = 0.15  # below this a slice has no outline of its own
_REGION_RADIUS_MM = 35.0


@dataclass(frozen=True)
class Track:
    """The organ's consecutive slices, its (z, y, x) index on each and the probability there."""

    indices: NDArray[np.intp]
    peaks: NDArray[np.float32]


@dataclass(frozen=True)
class Tube:
    membership: NDArray[np.float32]  # over 0.5 inside the organ
    confidence: NDArray[np.float64]  # for each slice of the track, before any clean-up


def track(probabilities: NDArray[np.float32], stage: Stage) -> Track | None:
    """The likeliest smooth path from slice to slice, cut to where the organ is."""
    slice_mm, *pixel_mm = stage.spacing_zyx_mm
    smooth = ndimage.gaussian_filter(probabilities, _PEAK_BLUR_MM / np.array(pixel_mm), axes=(1, 2))
    step_variance = _STEP_SPREAD_MM**2 * slice_mm / 3
    path = _best_path(np.log(smooth + 0.02), [mm**2 / (2 * step_variance) for mm in pixel_mm])
    peaks = smooth[tuple(path.T)]
    extent = _best_run(peaks - _PRESENT)
    return Track(path[extent], peaks[extent]) if extent.stop > extent.start else None


def _best_path(scores: NDArray[np.float32], step_costs: list[float]) -> NDArray[np.intp]:
    """Viterbi with a cost for the square of each step, which separates into rows and columns."""
    reach = int(np.sqrt(12 / min(step_costs))) + 1  # longer steps cost more than they can gain
    steps = np.arange(-reach, reach + 1)
    down, across = (-cost * steps**2 for cost in step_costs)
    totals = scores.astype(np.float64)
    for z in range(1, len(totals)):
        best = ndimage.grey_dilation(totals[z - 1], structure=down[:, None], mode="nearest")
        totals[z] += ndimage.grey_dilation(best, structure=across[None], mode="nearest")

    rows, columns = np.ogrid[: scores.shape[1], : scores.shape[2]]
    path, step_cost = [], np.zeros(1)
    for z in reversed(range(len(totals))):
        y, x = np.unravel_index((totals[z] - step_cost).argmax(), scores.shape[1:])
        step_cost = step_costs[0] * (rows - y) ** 2 + step_costs[1] * (columns - x) ** 2
        path.append((z, y, x))
    return np.array(path[::-1])


def _best_run(gains: NDArray[np.float32]) -> slice:
    """The run with the largest sum; empty if no gain is positive."""
    sums = np.concatenate([[0], np.cumsum(gains)])
    stop = int((sums - np.minimum.accumulate(sums)).argmax())
    return slice(int(sums[: stop + 1].argmin()), stop)


def tube_along(path: Track, probabilities: NDArray[np.float32], stage: Stage) -> Tube:
    """Keep each slice's region on the path; bridge slices on which nothing was seen."""
    membership, confidence = np.zeros_like(probabilities), np.zeros(len(path.peaks))
    rows, columns = np.ogrid[: probabilities.shape[1], : probabilities.shape[2]]
    _, row_mm, column_mm = stage.spacing_zyx_mm
    seen = []
    for step, ((z, y, x), peak) in enumerate(zip(path.indices, path.peaks, strict=True)):
        near = np.hypot((rows - y) * row_mm, (columns - x) * column_mm) < _REGION_RADIUS_MM
        plane = probabilities[z] * near
        # Against its own peak, so that a faint slice keeps its size and only loses confidence.
        relative = (plane / max(peak, _SEEN)).clip(max=1)
        regions, _ = ndimage.label(relative > 0.5)
        if peak < _SEEN or not regions[y, x]:
            continue
        region = ndimage.binary_fill_holes(regions == regions[y, x])
        rim = ndimage.binary_dilation(region, np.ones((3, 3))) & (regions == 0)
        membership[z] = np.where(region & (regions == 0), 1, relative * (region | rim))
        confidence[step] = 2 * plane[region].sum() / (plane.sum() + region.sum())
        seen.append(z)
    for below, above in zip(seen, seen[1:], strict=False):
        if above > below + 1:
            _bridge(membership, below, above)
    return Tube(membership, confidence)


def _bridge(membership: NDArray[np.float32], below: int, above: int) -> None:
    """Blend two slices' outlines while sliding from one's centre to the other's."""
    move = np.subtract(*(ndimage.center_of_mass(membership[z]) for z in (above, below)))
    for z in range(below + 1, above):
        share = (z - below) / (above - below)
        from_below = ndimage.shift(membership[below], share * move, order=1)
        from_above = ndimage.shift(membership[above], (share - 1) * move, order=1)
        blend = (1 - share) * from_below + share * from_above
        membership[z] = blend / max(blend.max(), 1e-6)
