"""Polygons to pixels: a pixel is inside when its centre is."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

type Polygon = NDArray[np.float64]
"""Corners as rows of (x, y) pixel indices; the last one joins the first."""


def fill_polygon(polygon: Polygon, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Even-odd fill. A centre on an edge belongs to the pixel's right and lower side only."""
    rows, columns = shape
    following = np.roll(polygon, -1, axis=0)
    # Every edge runs downwards, so the two sides of a keyhole's channel cancel exactly.
    rising = (polygon[:, 1] > following[:, 1])[:, None]
    top, bottom = np.where(rising, following, polygon), np.where(rising, polygon, following)
    first_row = np.clip(np.ceil(top[:, 1]), 0, rows).astype(int)
    row_count = np.clip(np.ceil(bottom[:, 1]), 0, rows).astype(int) - first_row

    edge = np.repeat(np.arange(len(polygon)), row_count)
    row = first_row[edge] + np.arange(len(edge)) - (np.cumsum(row_count) - row_count)[edge]
    (x0, y0), (x1, y1) = top[edge].T, bottom[edge].T
    column = np.clip(np.ceil(x0 + (row - y0) * (x1 - x0) / (y1 - y0)), 0, columns).astype(int)

    crossings = np.zeros((rows, columns + 1), bool)
    np.bitwise_xor.at(crossings, (row, column), True)
    return np.bitwise_xor.accumulate(crossings, axis=1)[:, :-1]


def fill_slice(
    polygons: Sequence[Polygon], shape: tuple[int, ...], *, exclusive: bool = False
) -> NDArray[np.bool_]:
    """Fill one slice's polygons. One within another is a hole; those that only overlap are joined.

    With `exclusive` (DICOM's CLOSEDPLANAR_XOR) every overlap is a hole.
    """
    pixels = np.zeros(shape, bool)
    starts = np.clip([np.floor(each.min(axis=0)) for each in polygons], 0, shape[::-1]).astype(int)
    stops = np.clip([np.ceil(each.max(axis=0)) for each in polygons], 0, shape[::-1]).astype(int)
    fills = [
        fill_polygon(polygon - start, tuple(stop - start)[::-1])
        for polygon, start, stop in zip(polygons, starts, stops, strict=True)
    ]
    sizes, drawn = np.array([fill.sum() for fill in fills]), np.zeros(len(fills), bool)

    def covers(outer: int, inner: int) -> bool:
        x, y = (np.argwhere(fills[inner])[:, ::-1] + starts[inner] - starts[outer]).T
        rows, columns = fills[outer].shape
        within = (x >= 0) & (y >= 0) & (x < columns) & (y < rows)
        return bool(within.all() and fills[outer][y, x].all())

    for index in np.argsort(-sizes).tolist():
        start, stop = starts[index], stops[index]
        window = pixels[start[1] : stop[1], start[0] : stop[0]]
        if exclusive:
            window ^= fills[index]
            continue
        near = np.flatnonzero(drawn & (starts < stop).all(axis=1) & (stops > start).all(axis=1))
        around = [other for other in near.tolist() if covers(other, index)]
        if sizes[index] not in sizes[around]:  # or it is the same contour twice
            window[fills[index]] = len(around) % 2 == 0
            drawn[index] = True
    return pixels
