"""Pixels to polygons that are smooth, short, and fill back to exactly the same pixels.

Between each inside pixel and each outside neighbour lies a *gate*: the segment that joins their
centres. A line that passes all the gates of a boundary in order keeps every centre on its own
side. So points are smoothed by sliding along their gates, and dropped while the chord that
replaces them still passes theirs. Points are complex numbers, x + iy, until they are returned.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, cast

import numpy as np
from contourpy import contour_generator
from numpy.typing import NDArray

from esophagus_suite.geometry.rasterise import Polygon

if TYPE_CHECKING:
    from contourpy._contourpy import FillReturn_OuterOffset

type Points = NDArray[np.complex128]

_SLIDE = 0.38  # pixels from a gate's middle; the centres are at 0.5
_CLEARANCE = 0.44  # for chords; what remains absorbs rounding in other programs
_CHORD_ERROR = 0.07  # pixels
_LONGEST_CHORD = 24  # gates
_SPECK = 8  # gates; too few for a staircase
_SMOOTHING_GATES = 1.6
_NEIGHBOURS = np.arange(-6, 7)
_BELL = np.exp(-0.5 * (_NEIGHBOURS / _SMOOTHING_GATES) ** 2)
_BELL /= _BELL.sum()
_PIXELS_AT_ONCE = 10**6


def outlines(planes: NDArray[np.bool_]) -> list[list[Polygon]]:
    """On each plane, a polygon for each island. Holes are keyholes, which all readers know."""
    padded = np.pad(planes, [(0, 0), (1, 1), (1, 1)])
    _, rows, columns = padded.shape
    found: list[list[Polygon]] = [[] for _ in planes]
    at_once = max(_PIXELS_AT_ONCE // (rows * columns), 1)
    for first in range(0, len(planes), at_once):
        # As one tall picture: plane by plane, calling numpy would cost more than its work.
        for polygon in _polygons(padded[first : first + at_once].reshape(-1, columns)):
            plane = int(polygon[0, 1] // rows)
            found[first + plane].append(polygon - (1, 1 + plane * rows))
    return found


def _polygons(pixels: NDArray[np.bool_]) -> list[Polygon]:
    if not pixels.any():
        return []
    # Between diagonal neighbours the value is 0.5 exactly, which keeps them apart.
    filled = contour_generator(z=pixels, fill_type="OuterOffset").filled(0.5, 2)
    islands = [  # the middles of the gates along the outer boundary, and then along each hole
        [ring[:-1] for ring in np.split(points.view(complex)[:, 0], starts[1:-1])]
        for points, starts in zip(*cast("FillReturn_OuterOffset", filled), strict=True)
    ]
    traced = _trace([ring for island in islands for ring in island])
    return [_joined(*islice(traced, len(island))) for island in islands]


class _Rings:
    """Several closed boundaries, with their gates in one array."""

    def __init__(self, rings: Sequence[Points]) -> None:
        lengths = np.array([len(ring) for ring in rings])
        self.gates, self.starts = np.concatenate(rings), np.cumsum(lengths) - lengths
        self.along = np.where(self.gates.real % 1 > 0.25, 1, 1j)  # each gate's direction
        self.ring = np.repeat(np.arange(len(rings)), lengths)
        self.length = lengths[self.ring]

    def around(self, steps: NDArray[np.int_]) -> NDArray[np.int_]:
        """A row for each of `steps`, of the gates that lie so far along from each gate."""
        start = self.starts[self.ring]
        return np.asarray(start + (np.arange(len(start)) - start + steps[:, None]) % self.length)


def _trace(boundaries: Sequence[Points]) -> Iterator[Points]:
    rings = _Rings(boundaries)
    points = rings.gates + _slide(rings) * rings.along
    reach = _reach(rings, points).tolist()
    for start, boundary in zip(rings.starts.tolist(), boundaries, strict=True):
        corners = [start]
        while (following := corners[-1] + reach[corners[-1]]) < start + len(boundary):
            corners.append(following)
        yield points[corners]


def _slide(rings: _Rings) -> NDArray[np.float64]:
    """How far along its gate each point must move to lie on a smooth curve."""
    gates, along, neighbours = rings.gates, rings.along, rings.around(_NEIGHBOURS)

    def blur(points: Points) -> Points:
        return np.asarray((_BELL[:, None] * points[neighbours]).sum(axis=0))

    slide = np.zeros(len(gates))
    for _ in range(3):
        points = gates + slide * along
        blurred = blur(points)
        smooth = blurred + blur(points - blurred)  # gives back what blurring shrank
        slide = ((smooth - gates) / along).real.clip(-_SLIDE, _SLIDE)
    centres = np.add.reduceat(gates, rings.starts)[rings.ring] / rings.length
    outward = np.sign(((gates - centres) / along).real)
    # A diamond this wide has about a speck's area.
    return np.where(rings.length <= _SPECK, outward * 0.8 / rings.length, slide)


def _reach(rings: _Rings, points: Points) -> NDArray[np.int_]:
    """How many gates a chord from each point can span. Each that it skips narrows its bearings."""
    reach, growing = np.ones(len(points), int), np.arange(len(points))
    low, high = np.full(len(points), -np.pi), np.full(len(points), np.pi)
    ahead = rings.around(np.array([1]))[0]
    forward, gate = (points[ahead] - points).conj(), ahead
    while len(growing):
        origin, turn = points[growing], forward[growing]
        skipped = (points[gate] - origin) * turn
        leeway = np.arcsin((_CHORD_ERROR * abs(turn) / abs(skipped)).clip(max=1))
        posts = rings.gates[gate] + np.outer([-_CLEARANCE, _CLEARANCE], rings.along[gate])
        edges = np.angle((posts - origin) * turn)
        low = np.maximum(low, np.maximum(edges.min(axis=0), np.angle(skipped) - leeway))
        high = np.minimum(high, np.minimum(edges.max(axis=0), np.angle(skipped) + leeway))
        gate = ahead[gate]
        bearing = np.angle((points[gate] - origin) * turn)
        longest = np.minimum(rings.length[growing] // 4, _LONGEST_CHORD)
        passes = (low <= bearing) & (bearing <= high) & (reach[growing] < longest)
        growing, gate, low, high = growing[passes], gate[passes], low[passes], high[passes]
        reach[growing] += 1
    return reach


def _joined(polygon: Points, *holes: Points) -> Polygon:
    """Join each hole by a channel of no width, as DICOM describes."""
    for hole in holes:
        outer, inner = divmod(int(abs(polygon[:, None] - hole).argmin()), len(hole))
        parts = polygon[: outer + 1], hole[inner:], hole[: inner + 1], polygon[outer:]
        polygon = np.concatenate(parts)
    return np.column_stack([polygon.real, polygon.imag])
