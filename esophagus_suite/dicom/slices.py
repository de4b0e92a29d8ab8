"""One CT slice, be it a file or a frame of an enhanced CT: where it lies and what it holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from esophagus_suite.dicom.datasets import File, parsing, raw_values, read_dataset
from esophagus_suite.dicom.pixels import stored_frames
from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import AIR_HU

_OTHER_UNITS = ("ED", "EDW", "HU_MOD", "MGML", "OD", "PCT", "Z_EFF")  # dual-energy maps
_DENSEST_HU = 3071


@dataclass(frozen=True)
class Slice:
    file: File
    uid: str
    frame: int | None  # counted from 1, in a multi-frame file
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_mm: tuple[float, ...]  # between rows, between columns
    shape: tuple[int, int]
    thickness_mm: float  # 0 if it is not stated


def group(dataset: Dataset, frame: int | None, macro: str) -> Dataset:
    """Where a slice keeps some values: a functional group of its frame, or the file itself."""
    if frame is None:
        return dataset
    own = dataset.PerFrameFunctionalGroupsSequence[frame - 1]
    for groups in (own, *dataset.get("SharedFunctionalGroupsSequence", [])):
        if items := groups.get(macro):
            return items[0]
    return Dataset()


def slices_of(dataset: Dataset, file: File) -> list[Slice]:
    def numbers(frame: int | None, macro: str, keyword: str) -> tuple[float, ...]:
        return tuple(map(float, raw_values(group(dataset, frame, macro), keyword)))

    count = len(dataset.get("PerFrameFunctionalGroupsSequence", []))
    uid, shape = str(dataset.SOPInstanceUID), (int(dataset.Rows), int(dataset.Columns))
    return [
        Slice(
            file,
            uid,
            frame,
            numbers(frame, "PlanePositionSequence", "ImagePositionPatient"),
            numbers(frame, "PlaneOrientationSequence", "ImageOrientationPatient"),
            numbers(frame, "PixelMeasuresSequence", "PixelSpacing"),
            shape,
            max(numbers(frame, "PixelMeasuresSequence", "SliceThickness"), default=0.0),
        )
        for frame in (range(1, count + 1) if count else [None])
    ]


def hounsfield_units(slices: Sequence[Slice]) -> Iterator[NDArray[np.float32]]:
    """Each slice's pixels. A multi-frame file is decoded once."""
    for file, of_file in groupby(slices, key=lambda each: each.file):
        dataset = read_dataset(file)
        stored = stored_frames(dataset, file)
        for each in of_file:
            with parsing(file):
                values = _rescaled(stored[(each.frame or 1) - 1], dataset, each)
            yield values


def _rescaled(stored: NDArray[Any], dataset: Dataset, of: Slice) -> NDArray[np.float32]:
    rescale = group(dataset, of.frame, "PixelValueTransformationSequence")
    if (unit := rescale.get("RescaleType")) in _OTHER_UNITS:
        raise InputError(f"{of.file} is not in Hounsfield units, but in {unit}")
    slope, intercept = rescale.get("RescaleSlope", 1), rescale.get("RescaleIntercept", 0)
    values: NDArray[np.float32] = np.multiply(stored, float(slope), dtype=np.float32)
    values += float(intercept)
    if not np.isfinite(values).all():
        raise ValueError("rescaling must give numbers")
    # Padding below air does no harm. Some files state one that real tissue has too.
    if isinstance(padding := dataset.get("PixelPaddingValue"), int):
        low, high = sorted([padding, dataset.get("PixelPaddingRangeLimit") or padding])
        values[(low <= stored) & (stored <= high) & (values > _DENSEST_HU)] = AIR_HU
    return values
