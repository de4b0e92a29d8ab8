"""How much input is taken. Each limit lies well above what a whole-body CT needs."""

import math
from collections.abc import Iterable

from esophagus_suite.errors import InputError

MOST_VOXELS = 2_000_000_000  # a 2 m scan of 512 x 512 pixels at 0.5 mm has half as many
MOST_FILES = 100_000
MOST_UNPACKED_GB = 20
MOST_CONTOUR_POINTS = 20_000_000  # of one structure
MOST_ROWS_CROSSED = 5_000_000  # by one outline: 10,000 times the height of a slice
LARGEST_STRUCTURE_SET_GB = 1
LARGEST_DICOM_FILE_GB = 5
LARGEST_PATIENT_MM = 2500.0
FURTHEST_MM = 10_000.0  # from the scanner's origin


def check_voxels(size: Iterable[int], name: object) -> None:
    if math.prod(map(int, size)) > MOST_VOXELS:
        raise InputError(f"{name} has more than {MOST_VOXELS:,} voxels")
