"""Following a tubular organ through a network's probabilities, one region a slice."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from esophagus_suite.anatomy import is_full_length
from esophagus_suite.models.stage import Stage

DOUBTFUL = 0.7  # a confidence
_FIRM_END = 0.6  # the confidence that the first and the last slice need
_OUTLINE_BLUR = 0.6  # pixels; evens out the grain of the last layer
_PEAK_BLUR_MM = 1.5
_STEP_SPREAD_MM = 3.0  # how far the organ usually moves sideways over 3 mm
_PRESENT = 0.4
_GUIDE_WEIGHT = 0.6
_GAP_COST = 0.15  # of a slice without the organ, against up to 0.6 gained by one with it
_SEEN = 0.15  # below this a slice has no outline of its own
_REGION_RADIUS_MM = 35.0


@dataclass(frozen=True)
class Tube:
    membership: NDArray[np.float32]  # over 0.5 inside the organ
    path: NDArray[np.intp]
    confidence: NDArray[np.float64]  # along the path, before any clean-up; 0 where bridged


def track(
    probabilities: NDArray[np.float32], stage: Stage, present: float = _PRESENT
) -> NDArray[np.intp]:
    """The (z, y, x) indices of the likeliest smooth path, cut to where it passes `present`."""
    slice_mm, *pixel_mm = stage.spacing_zyx_mm
    smooth = _blurred(probabilities, stage)
    step_variance = _STEP_SPREAD_MM**2 * slice_mm / 3
    path = _best_path(np.log(smooth + 0.02), [mm**2 / (2 * step_variance) for mm in pixel_mm])
    return path[_best_run(np.maximum(smooth[tuple(path.T)] - present, -_GAP_COST))]


def _blurred(probabilities: NDArray[np.float32], stage: Stage) -> NDArray[np.float32]:
    sigma = _PEAK_BLUR_MM / np.array(stage.spacing_zyx_mm[1:])
    return np.asarray(ndimage.gaussian_filter(probabilities, sigma, axes=(1, 2)))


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


def tube_in(probabilities: NDArray[np.float32], guide: NDArray[np.float32], stage: Stage) -> Tube:
    """Keep each slice's region on the organ's path, and bridge slices on which nothing was seen.

    `guide` is the localiser's view on the same grid. It leads the path through faint stretches,
    but neither draws an outline nor places an end.
    """
    path = track(np.maximum(probabilities, _GUIDE_WEIGHT * guide), stage)
    peaks = _blurred(probabilities, stage)[tuple(path.T)]
    extent = np.flatnonzero(peaks > _PRESENT)
    kept = slice(extent[0], extent[-1] + 1) if extent.size else slice(0)
    path, peaks = path[kept], peaks[kept]

    membership, confidence = np.zeros_like(probabilities), np.zeros(len(path))
    rows, columns = np.ogrid[: probabilities.shape[1], : probabilities.shape[2]]
    _, row_mm, column_mm = stage.spacing_zyx_mm
    for step, ((z, y, x), peak) in enumerate(zip(path, peaks, strict=True)):
        near = np.hypot((rows - y) * row_mm, (columns - x) * column_mm) < _REGION_RADIUS_MM
        plane = probabilities[z] * near
        # Against its own peak, so that a faint slice keeps its size and only loses confidence.
        relative = (ndimage.gaussian_filter(plane, _OUTLINE_BLUR) / max(peak, _SEEN)).clip(max=1)
        regions, _ = ndimage.label(relative > 0.5)
        if peak < _SEEN or not regions[y, x]:
            continue
        region = ndimage.binary_fill_holes(regions == regions[y, x])
        rim = ndimage.binary_dilation(region, np.ones((3, 3))) & (regions == 0)
        membership[z] = np.where(region & (regions == 0), 1, relative * (region | rim))
        confidence[step] = 2 * plane[region].sum() / (plane.sum() + region.sum())
    kept = _without_stray_tails(membership[path[:, 0]] > 0.5, confidence, stage)
    membership[np.delete(path[:, 0], kept)] = 0
    path, confidence = path[kept], confidence[kept]
    for below, above in pairwise(np.flatnonzero(confidence)):
        if above > below + 1:
            _bridge(membership, path[below : above + 1])
    return Tube(membership, path, confidence)


def _without_stray_tails(
    regions: NDArray[np.bool_], confidence: NDArray[np.float64], stage: Stage
) -> slice:
    """Past its end, the path can hop to a vessel. Drop such a piece if faint or not needed."""
    shared = (regions[1:] & regions[:-1]).sum(axis=(1, 2))
    areas = regions.sum(axis=(1, 2))
    joined = shared > 0.2 * np.minimum(areas[1:], areas[:-1])
    stretches = np.split(np.arange(len(regions)), np.flatnonzero(~joined) + 1)
    pieces = [each for each in stretches if confidence[each].any()]
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while len(pieces) > 1:
            others = pieces[rest]
            whole = is_full_length((others[-1][-1] - others[0][0] + 1) * stage.spacing_zyx_mm[0])
            lesser = len(pieces[end]) < sum(map(len, others))
            if not (lesser and (whole or confidence[pieces[end]].mean() < DOUBTFUL)):
                break
            pieces = others
    firm = [step for piece in pieces for step in piece if confidence[step] >= _FIRM_END]
    return slice(firm[0], firm[-1] + 1) if firm else slice(0)


def _bridge(membership: NDArray[np.float32], path: NDArray[np.intp]) -> None:
    """Blend the outlines at the path's two ends while sliding them along it."""
    ends = membership[path[[0, -1], 0]]
    centres = np.array([ndimage.center_of_mass(end) for end in ends])
    course = ndimage.gaussian_filter1d(path[:, 1:].astype(float), 1.5, axis=0, mode="nearest")
    shares = np.linspace([1, 0], [0, 1], len(path))
    course += shares @ (centres - course[[0, -1]])
    for z, place, share in zip(path[1:-1, 0], course[1:-1], shares[1:-1], strict=True):
        moved = [
            ndimage.shift(end, place - centre, order=1)
            for end, centre in zip(ends, centres, strict=True)
        ]
        blend = np.tensordot(share, moved, axes=1)
        membership[z] = blend / max(blend.max(), 1e-6)
