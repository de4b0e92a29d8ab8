"""Measures along a stack of planes. Only numpy, since fitting uses them too."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def centres(planes: NDArray[Any]) -> NDArray[np.float64]:
    """The (y, x) centre of mass of each non-empty plane."""
    profiles = planes.sum(axis=2), planes.sum(axis=1)
    return np.column_stack(
        [each @ np.arange(each.shape[1]) / each.sum(axis=1) for each in profiles]
    )


def runs(marked: NDArray[np.bool_]) -> list[range]:
    """Each stretch of consecutive marked indices."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return list(map(range, edges[::2], edges[1::2]))
