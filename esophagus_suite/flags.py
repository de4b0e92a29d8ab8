"""A place on a contour that someone should look at."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray


class Level(StrEnum):
    FAULT = "fault"
    NOTE = "note"  # may be anatomy or intent


class Kind(StrEnum):
    GAP = "gap"
    HOLE = "hole"
    ISLAND = "island"
    JUMP = "jump"
    SPIKE = "spike"
    COLLAPSE = "collapse"
    ZIGZAG = "zigzag"
    AIR = "air"
    BONE = "bone"
    SPARSE = "sparse"
    WIDENING = "widening"
    TRUNCATED = "truncated"
    DISAGREEMENT = "disagreement"
    DOUBTFUL = "doubtful"


@dataclass(frozen=True)
class Flag:
    kind: Kind
    level: Level
    message: str
    point_mm: tuple[float, ...]  # LPS, on the flag's middle slice
    z_range_mm: tuple[float, float]

    @property
    def z_mm(self) -> float:
        return self.point_mm[2]

    @property
    def place(self) -> str:
        low, high = self.z_range_mm
        return f"{low:.1f}" if low == high else f"{low:.1f} to {high:.1f}"

    def as_fields(self) -> dict[str, object]:
        return {
            "kind": self.kind.value,
            "level": self.level.value,
            "z_mm": round(self.z_mm, 2),
            "z_range_mm": [round(z_mm, 2) for z_mm in self.z_range_mm],
            "message": self.message,
        }


def flag_along(kind: Kind, level: Level, message: str, points_mm: NDArray[np.float64]) -> Flag:
    """One flag for neighbouring slices, given a point on each from the feet up."""
    middle = tuple(points_mm[len(points_mm) // 2].tolist())
    return Flag(kind, level, message, middle, (float(points_mm[0, 2]), float(points_mm[-1, 2])))
