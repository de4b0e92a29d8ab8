"""One CT slice, be it a file or a frame of an enhanced CT: where it lies and what it holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from esophagus_suite.dicom.datasets import File, parsing, raw_numbers, read_dataset
from esophagus_suite.dicom.pixels import stored_frames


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
        return tuple(map(float, raw_numbers(group(dataset, frame, macro), keyword)))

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
                rescale = group(dataset, each.frame, "PixelValueTransformationSequence")
                slope, intercept = (
                    rescale.get("RescaleSlope", 1),
                    rescale.get("RescaleIntercept", 0),
                )
                values = stored[(each.frame or 1) - 1] * np.float32(slope) + np.float32(intercept)
            yield values
