"""How much input is taken. Each limit lies well above what a whole-body CT needs."""

import math
from collections.abc import Iterable

from esophagus_suite.errors import InputError

MOST_VOXELS = 2_000_000_000  # a 2 m scan of 512 x 512 pixels at 0.5 mm has half as many
MOST_FILES = 100_000
MOST_UNPACKED_BYTES = 20_000_000_000
MOST_CONTOUR_POINTS = 20_000_000  # of one structure
LARGEST_STRUCTURE_SET_BYTES = 1_000_000_000
LARGEST_PATIENT_MM = 2500.0


def check_voxels(size: Iterable[int], name: object) -> None:
    if math.prod(map(int, size)) > MOST_VOXELS:
        raise InputError(f"{name} has more than {MOST_VOXELS:,} voxels")
