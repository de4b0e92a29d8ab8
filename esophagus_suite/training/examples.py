"""The compact arrays that preparing writes and fitting reads."""

from dataclasses import dataclass, fields
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from esophagus_suite.geometry.planes import centres

WHOLE_VOXEL = 255


class Kind(StrEnum):
    FULL = "full"
    PARTIAL = "partial"
    MODEL_LABELLED = "model_labelled"
    ABSENT = "absent"


@dataclass(frozen=True)
class Example:
    """One case on one network's grid, or on its own where that is coarser."""

    kind: Kind
    spacing_zyx_mm: NDArray[np.float64]
    hounsfield: NDArray[np.int16]
    label: NDArray[np.uint8]  # how much of the voxel is organ, out of WHOLE_VOXEL
    known: NDArray[np.bool_]  # where the label may be learnt from
    priors: NDArray[np.uint8]  # a value map; empty for a model without priors

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            kind, *others = (arrays[each.name] for each in fields(cls))
            return cls(Kind(str(kind)), *others)

    def save(self, path: Path) -> None:
        np.savez_compressed(path, **{each.name: getattr(self, each.name) for each in fields(self)})

    @cached_property
    def organ_slices(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.label.any(axis=(1, 2)))

    @cached_property
    def known_slices(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.known.any(axis=(1, 2)))

    @cached_property
    def centreline(self) -> NDArray[np.float64]:
        """The organ's (y, x) index on every slice, continued straight past its ends."""
        depth, rows, columns = self.label.shape
        if not self.organ_slices.size:
            return np.tile([rows / 2, columns / 2], (depth, 1))
        middles = centres(self.label[self.organ_slices]).T
        return np.column_stack(
            [np.interp(np.arange(depth), self.organ_slices, each) for each in middles]
        )
