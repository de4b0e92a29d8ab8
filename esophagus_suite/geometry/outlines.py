"""Pixels to polygons that are smooth, short, and fill back to exactly the same pixels.

Between each inside pixel and each outside neighbour lies a *gate*: the segment that joins their
centres. A line that passes all the gates of a boundary in order keeps every centre on its own
side. So points are smoothed by sliding along their gates, and dropped while the chord that
replaces them still passes theirs.
"""

import numpy as np
from numpy.typing import NDArray
from skimage.measure import find_contours

from esophagus_suite.geometry.rasterise import Polygon

_SLIDE = 0.38  # pixels from a gate's middle; the centres are at 0.5
_CLEARANCE = 0.44  # for chords; what remains absorbs rounding in other programs
_CHORD_ERROR = 0.07  # pixels
_LONGEST_CHORD = 24  # gates
_SMOOTHING_GATES = 1.6
_NEIGHBOURS = np.arange(-6, 7)
_BELL = np.exp(-0.5 * (_NEIGHBOURS / _SMOOTHING_GATES) ** 2)
_BELL /= _BELL.sum()


def outlines(pixels: NDArray[np.bool_]) -> list[Polygon]:
    """One polygon for each island. Holes are cut in as keyholes, which every reader understands."""
    if len(rings := _rings(pixels)) <= 1:
        return list(map(_trace, rings))
    from scipy import ndimage  # importing it takes longer than writing most structure sets

    islands, _ = ndimage.label(pixels)
    polygons = []
    for number, (rows, columns) in enumerate(ndimage.find_objects(islands), start=1):
        rings = _rings(islands[rows, columns] == number)
        rings.sort(key=lambda gates: gates[:, 0].min())  # the outer boundary reaches furthest
        polygon, *holes = map(_trace, rings)
        for hole in holes:
            polygon = _with_keyhole(polygon, hole)
        polygons.append(polygon + np.array([columns.start, rows.start]))
    return polygons


def _rings(pixels: NDArray[np.bool_]) -> list[Polygon]:
    """The middles of the gates along each boundary."""
    found = find_contours(np.pad(pixels, 1), 0.5, fully_connected="low")
    return [ring[:-1, ::-1] - 1 for ring in found]


def _trace(gates: Polygon) -> Polygon:
    along = (gates % 1 > 0.25).astype(float)  # each gate's direction: x or y
    slide = _smooth(gates, along)
    points = gates + slide[:, None] * along
    return points[_needed_corners(points, along, slide)]


def _smooth(gates: Polygon, along: Polygon) -> NDArray[np.float64]:
    def blur(points: Polygon) -> Polygon:
        return _BELL @ points[(np.arange(len(points))[:, None] + _NEIGHBOURS) % len(points)]

    if len(gates) <= 8:  # a speck has no staircase; a diamond this wide has about its area
        outward = np.sign(((gates - gates.mean(axis=0)) * along).sum(axis=1))
        return np.asarray(outward * 0.8 / len(gates))
    slide = np.zeros(len(gates))
    for _ in range(3):
        points = gates + slide[:, None] * along
        blurred = blur(points)
        smooth = blurred + blur(points - blurred)  # gives back what blurring shrank
        slide = ((smooth - gates) * along).sum(axis=1).clip(-_SLIDE, _SLIDE)
    return slide


def _needed_corners(points: Polygon, along: Polygon, slide: NDArray[np.float64]) -> list[int]:
    count = len(points)
    ahead = (np.arange(count)[:, None] + np.arange(1, min(_LONGEST_CHORD, count // 4) + 1)) % count
    # Axes: the chord's first point, its last point, a gate that it may skip.
    offsets = points[ahead] - points[:, None]
    chords, skipped = offsets[:, :, None], offsets[:, None]
    between = np.tri(ahead.shape[1], k=-1, dtype=bool)
    with np.errstate(divide="ignore", invalid="ignore"):
        beside = _cross(chords, skipped)
        to_chord = -beside / _cross(chords, along[ahead][:, None])
        passes = np.abs(slide[ahead][:, None] + to_chord) <= _CLEARANCE
        close = np.abs(beside) <= _CHORD_ERROR * np.linalg.norm(chords, axis=-1)
    usable = (passes & close | ~between).all(axis=2)
    reach = np.logical_and.accumulate(usable, axis=1).sum(axis=1)
    corners = [0]
    while (following := corners[-1] + int(reach[corners[-1]])) < count:
        corners.append(following)
    return corners


def _cross(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _with_keyhole(polygon: Polygon, hole: Polygon) -> Polygon:
    """Join a hole by a channel of no width, as DICOM describes."""
    distances = np.linalg.norm(polygon[:, None] - hole, axis=-1)
    outer, inner = np.unravel_index(distances.argmin(), distances.shape)
    return np.concatenate([polygon[: outer + 1], hole[inner:], hole[: inner + 1], polygon[outer:]])
