"""Faults that show in an esophagus contour's shape alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from esophagus_suite.flags import Kind, Level
from esophagus_suite.geometry.planes import runs
from esophagus_suite.quality.stack import Finding, Stack

_LONGEST_FILL_MM = 30.0  # across more, the organ's course is a guess
_STRETCH_MM, _LONG_STRETCH_MM = 12.0, 21.0
_WIDE_MM2 = 600.0
_ZIGZAG_SLICES = 4


@dataclass(frozen=True)
class _Limits:
    """How far a quantity may leave its course. docs/quality.md says how these were fixed."""

    one_slice: float  # out, and back on the next slice
    stretch: float  # out, and back within _STRETCH_MM
    long_stretch: float
    end_slice: float
    step: float  # out, and not back
    zigzag: float


_CENTRE_MM = _Limits(
    one_slice=4.3, stretch=4.8, long_stretch=5.5, end_slice=4.8, step=8.0, zigzag=2.2
)
_AREA_LOG2 = _Limits(
    one_slice=0.6, stretch=0.72, long_stretch=0.92, end_slice=0.8, step=1.2, zigzag=0.5
)


def shape_findings(stack: Stack) -> list[Finding]:
    islands = "A stray island of {area:.0f} mm² lies apart from the organ."
    findings = [*_gaps(stack), *_holes(stack), *_widenings(stack)]
    findings += stack.surplus_findings(Kind.ISLAND, stack.islands, islands)
    if len(stack.drawn) >= 3:
        zigzags = list(_zigzags(stack))
        zigzagging = {index for finding in zigzags for index in finding.slices}
        others = [*_jumps(stack), *_area_changes(stack)]
        findings += zigzags + [each for each in others if zigzagging.isdisjoint(each.slices)]
    return findings


def _gaps(stack: Stack) -> Iterator[Finding]:
    strides = np.diff(stack.drawn)
    usual = int(np.median(strides)) if len(strides) >= 4 else 1
    if usual > 1:
        message = (
            f"Only one slice in {usual} is contoured. The volume and the roughness are of those "
            "slices alone, not interpolated."
        )
        yield stack.finding(Kind.SPARSE, Level.NOTE, stack.extent, message, repairable=True)
    for below in np.flatnonzero(strides > (1 if usual == 1 else usual + 1)):
        slices = range(stack.drawn[below] + 1, stack.drawn[below + 1])
        gap_mm = len(slices) * stack.slice_mm
        count = "1 slice has" if len(slices) == 1 else f"{len(slices)} slices have"
        message = f"{count} no contour ({gap_mm:g} mm)."
        fillable = gap_mm <= _LONGEST_FILL_MM
        yield stack.finding(Kind.GAP, Level.FAULT, slices, message, repairable=fillable)


def _holes(stack: Stack) -> Iterator[Finding]:
    areas_mm2 = stack.holes.sum(axis=(1, 2)) * stack.pixel_mm2
    for slices in runs(areas_mm2 > 0):
        message = f"A hole of {areas_mm2[slices].max():.0f} mm² was left out; gas belongs inside."
        yield stack.finding(Kind.HOLE, Level.FAULT, slices, message, repairable=True)


def _widenings(stack: Stack) -> Iterator[Finding]:
    for run in runs(stack.areas_mm2 > _WIDE_MM2):
        slices = stack.spanning(run[0], run[-1])
        if len(slices) * stack.slice_mm >= 9:
            message = (
                f"The contour widens to {stack.areas_mm2[run].max():.0f} mm². "
                "This may be a dilated organ, a hernia, a tumour or the stomach."
            )
            yield stack.finding(Kind.WIDENING, Level.NOTE, slices, message)


def _log_areas(stack: Stack) -> NDArray[np.float64]:
    return np.log2(stack.areas_mm2)[:, None]


def _zigzags(stack: Stack) -> Iterator[Finding]:
    marked = np.zeros(len(stack.drawn), bool)
    for values, limits in ((stack.centres_mm, _CENTRE_MM), (_log_areas(stack), _AREA_LOG2)):
        kinks = np.diff(values, 2, axis=0) / 2
        sizes = np.linalg.norm(kinks, axis=1)
        reverses = (kinks[1:] * kinks[:-1]).sum(axis=1) < -0.5 * sizes[1:] * sizes[:-1]
        for run in runs(reverses & (np.minimum(sizes[1:], sizes[:-1]) > limits.zigzag)):
            swings = sizes[run.start : run.stop + 1]
            # One slice out of place also kinks its neighbours, but only half as much.
            if (swings > 0.62 * swings.max()).sum() >= _ZIGZAG_SLICES - 1 and len(
                swings
            ) >= _ZIGZAG_SLICES:
                marked[run.start + 1 : run.stop + 2] = True
    for run in runs(marked):
        message = f"The outline zigzags from slice to slice over {len(run)} slices."
        slices = stack.spanning(run[0], run[-1])
        yield stack.finding(Kind.ZIGZAG, Level.FAULT, slices, message, repairable=True)


def _jumps(stack: Stack) -> Iterator[Finding]:
    for slices, change, stands_out in _departures(stack, stack.centres_mm, _CENTRE_MM):
        jump_mm, comes_back = np.linalg.norm(change), stands_out and not _at_end(stack, slices)
        how = "and comes back" if comes_back else "from one slice to the next"
        message = f"The contour jumps {jump_mm:.0f} mm sideways {how}."
        # A jump that lasts and keeps much of the overlap may be a bend, as into the stomach.
        radius_mm = np.sqrt(stack.areas_mm2[np.isin(stack.drawn, slices)].mean() / np.pi)
        level = Level.FAULT if comes_back or jump_mm > 1.25 * radius_mm else Level.NOTE
        yield stack.finding(Kind.JUMP, level, slices, message, repairable=stands_out)


def _area_changes(stack: Stack) -> Iterator[Finding]:
    for slices, (change,), stands_out in _departures(stack, _log_areas(stack), _AREA_LOG2):
        kind = Kind.SPIKE if change > 0 else Kind.COLLAPSE
        against = "that of the slices beside it" if stands_out else "that of the slice below"
        message = f"The area is {2**change:.1f} times {against}."
        tapers_or_flares = stands_out and _at_end(stack, slices)
        yield stack.finding(
            kind,
            Level.NOTE if tapers_or_flares else Level.FAULT,
            slices,
            message,
            repairable=stands_out,
        )


def _at_end(stack: Stack, slices: range) -> bool:
    return stack.extent[0] in slices or stack.extent[-1] in slices


def _departures(
    stack: Stack, values: NDArray[np.float64], limits: _Limits
) -> Iterator[tuple[range, NDArray[np.float64], bool]]:
    """Where `values` leave their course: the slices, how far, and whether they are the odd ones.

    Step `i` leads from drawn slice `i` to the next. A step that is undone soon after marks the
    slices between; one that is not could be the fault of either side.
    """
    rises_mm = np.diff(stack.drawn)[:, None] * stack.slice_mm
    steps = np.diff(values, axis=0)
    drift = (
        ndimage.median_filter(steps / rises_mm, 7, mode="mirror", axes=0) if len(steps) >= 7 else 0
    )
    steps = steps - drift * rises_mm
    # The organ wanders further between slices that are far apart.
    scaled = steps / np.maximum(rises_mm / 4, 1)
    sizes = np.linalg.norm(scaled, axis=1)

    free = np.ones(len(steps), bool)
    for _, out, back in sorted(_excursions(stack, scaled, limits), reverse=True):
        if free[out : back + 1].all():
            free[out : back + 1] = False
            yield stack.spanning(out + 1, back), (steps[out] - steps[back]) / 2, True
    last = len(steps) - 1
    for step, end, sign in ((0, 0, -1), (last, last + 1, 1)):
        if free[step] and sizes[step] > limits.end_slice:
            free[step] = False
            yield stack.spanning(end, end), sign * steps[step], True
    for run in runs(free & (sizes > limits.step)):
        yield stack.spanning(run.start, run.stop), steps[run[sizes[run].argmax()]], False


def _excursions(
    stack: Stack, steps: NDArray[np.float64], limits: _Limits
) -> Iterator[tuple[float, int, int]]:
    """Pairs of steps out and back, each with a score that favours the large and the short."""
    sizes = np.linalg.norm(steps, axis=1)
    large = np.flatnonzero(sizes > limits.one_slice / 2).tolist()
    for place, out in enumerate(large):
        for back in large[place + 1 :]:
            length_mm = len(stack.spanning(out + 1, back)) * stack.slice_mm
            if back == out + 1:
                limit = limits.one_slice
            elif length_mm <= _LONG_STRETCH_MM:
                limit = limits.stretch if length_mm <= _STRETCH_MM else limits.long_stretch
            else:
                break
            size = float(np.linalg.norm(steps[out] - steps[back])) / 2
            opposed = steps[out] @ steps[back] < -0.5 * sizes[out] * sizes[back]
            # A long one must be clear on both sides, and not owe one of them to a tapering end.
            clear = min(sizes[[out, back]]) > 0.7 * limit and out > 0 and back < len(steps) - 1
            if size > limit and opposed and (back == out + 1 or clear):
                yield size / limit, out, back
