"""Choosing the CT series in a folder and stacking its slices."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from pydicom.dataset import Dataset
from pydicom.pixels.utils import pixel_array
from pydicom.uid import CTImageStorage, EnhancedCTImageStorage, RTStructureSetStorage

from esophagus_suite.dicom.datasets import datasets_in, parsing
from esophagus_suite.errors import AmbiguousSeriesError, InputError
from esophagus_suite.geometry.grid import Grid

# How far a slice may lie from its place in an even stack: headers round their positions.
_POSITION_TOLERANCE_MM = 0.11
_PROJECTIONS = {"LOCALIZER", "MIP", "MINIP", "SCOUT"}


@dataclass(frozen=True)
class Series:
    """What a structure set must know of its CT."""

    header: Dataset = field(repr=False)  # holds the patient's name
    slice_uids: tuple[str, ...] = field(repr=False)
    grid: Grid

    @property
    def frame_of_reference(self) -> str:
        return str(self.header.get("FrameOfReferenceUID", ""))


def referenced_series(structure_set: Dataset) -> set[str]:
    with parsing(_path(structure_set)):
        return {
            series.get("SeriesInstanceUID", "")
            for frame in structure_set.get("ReferencedFrameOfReferenceSequence", [])
            for study in frame.get("RTReferencedStudySequence", [])
            for series in study.get("RTReferencedSeriesSequence", [])
        }


def read_series(
    folder: Path, series_uid: str | None = None, structure_set: Dataset | None = None
) -> tuple[sitk.Image, Series]:
    """The CT in or below `folder`, in Hounsfield units.

    Of several series: the one named, or that `structure_set` or else the folder's own refer to.
    """
    return stack_slices(_choose_series(folder, series_uid, structure_set))


def stack_slices(slices: Sequence[Dataset]) -> tuple[sitk.Image, Series]:
    """One series' slices, in any order, as an image in Hounsfield units."""
    folder = _path(slices[0]).parent
    if len(slices) < 2:
        raise InputError(f"the CT in {folder} has only one slice")
    slices, grid = _stack(slices, folder)
    voxels = np.empty(grid.shape, np.int16)
    for plane, dataset in zip(voxels, slices, strict=True):
        with parsing(_path(dataset)):
            plane[:] = _hounsfield_units(dataset)
    uids = tuple(str(dataset.SOPInstanceUID) for dataset in slices)
    return grid.image(voxels), Series(slices[0], uids, grid)


def _path(dataset: Dataset) -> Path:
    return Path(dataset.filename)


def _choose_series(
    folder: Path, series_uid: str | None, wanted_by: Dataset | None
) -> list[Dataset]:
    found: dict[str, dict[str, Dataset]] = defaultdict(dict)
    structure_sets, others = [], set()
    for dataset in datasets_in(folder):
        with parsing(_path(dataset)):
            kind = dataset.get("SOPClassUID") or dataset.file_meta.MediaStorageSOPClassUID
            if kind == RTStructureSetStorage:
                structure_sets.append(dataset)
            if kind == EnhancedCTImageStorage:
                others.add("multi-frame CT, which is not read: export single slices")
            elif kind != CTImageStorage:
                others.add(str(dataset.get("Modality", "other DICOM")))
            elif "PixelData" not in dataset:
                raise InputError(f"{_path(dataset)} is truncated: it has no pixels")
            elif projection := _PROJECTIONS.intersection(dataset.get("ImageType") or ()):
                others.add(f"a CT projection ({min(projection)})")
            else:  # keyed by instance, so a file that was copied twice counts once
                found[dataset.SeriesInstanceUID][dataset.SOPInstanceUID] = dataset

    if not found:
        contents = f"only {', '.join(sorted(others))}" if others else "no DICOM files"
        raise InputError(f"no CT series in {folder}: it holds {contents}")
    candidates = set(found)
    patients = {each.get("PatientID") for files in found.values() for each in files.values()}
    if series_uid is not None:
        candidates &= {series_uid}
    elif len(found) > 1 and wanted_by is not None:
        candidates &= referenced_series(wanted_by)
    elif len(found) > 1 and len(patients) == 1:
        candidates &= set().union(*map(referenced_series, structure_sets))
    if len(candidates) != 1:
        problem = f"no series {series_uid}" if series_uid else f"{len(found)} CT series"
        problem += f" of {len(patients)} patients" if len(patients) > 1 else ""
        choices = {uid: _describe(list(files.values())) for uid, files in found.items()}
        listing = "; ".join(f"{uid} ({description})" for uid, description in choices.items())
        raise AmbiguousSeriesError(
            f"{folder} holds {problem}; choose with --series: {listing}", choices
        )
    return list(found[candidates.pop()].values())


def _describe(slices: Sequence[Dataset]) -> str:
    with parsing(_path(slices[0])):
        return f"{slices[0].get('SeriesDescription') or 'no description'}, {len(slices)} slices"


def _stack(slices: Sequence[Dataset], folder: Path) -> tuple[list[Dataset], Grid]:
    """Sort slices along their normal, and insist that they form one even, upright stack."""
    layouts, positions = np.empty((len(slices), 10)), np.empty((len(slices), 3))
    for index, dataset in enumerate(slices):
        with parsing(_path(dataset)):
            size = dataset.Columns, dataset.Rows
            layouts[index] = *dataset.ImageOrientationPatient, *dataset.PixelSpacing, *size
            positions[index] = dataset.ImagePositionPatient
    if not np.allclose(layouts, layouts[0], atol=1e-3):
        raise InputError(f"the slices in {folder} differ in size, spacing or orientation")
    across, down, (row_mm, column_mm, columns, rows) = np.split(layouts[0], [3, 6])
    normal = np.cross(across, down)
    sound = abs(np.linalg.norm(normal) - 1) < 0.01 and min(row_mm, column_mm) > 0
    if not sound or not np.isfinite(positions).all():
        raise InputError(f"the slices in {folder} have an invalid position, orientation or spacing")

    order = np.argsort(positions @ normal)
    positions = positions[order]
    slice_mm = _even_spacing(positions, normal, folder)
    drift = np.linalg.norm(np.cross(positions - positions[0], normal), axis=1).max()
    if drift > min(row_mm, column_mm) / 2:
        raise InputError(f"the CT in {folder} has a gantry tilt; resample it to an upright stack")
    grid = Grid(
        size=(int(columns), int(rows), len(slices)),
        spacing=(float(column_mm), float(row_mm), slice_mm),
        origin=tuple(positions[0].tolist()),
        direction=tuple(np.column_stack([across, down, normal]).ravel().tolist()),
    )
    return [slices[index] for index in order.tolist()], grid


def _even_spacing(
    positions: NDArray[np.float64], normal: NDArray[np.float64], folder: Path
) -> float:
    heights = positions @ normal
    gaps = np.diff(heights)
    if gaps.min() < 0.01:
        z_mm = positions[gaps.argmin(), 2]
        raise InputError(f"the CT in {folder} has two different slices at z = {z_mm:.1f} mm")
    even = np.linspace(heights[0], heights[-1], len(heights))
    if np.abs(heights - even).max() > _POSITION_TOLERANCE_MM:
        usual = np.median(gaps)
        worst = np.abs(gaps - usual).argmax()
        raise InputError(
            f"the CT in {folder} has missing or unevenly spaced slices: a step of "
            f"{gaps[worst]:.2f} mm after z = {positions[worst, 2]:.1f} mm, where most are "
            f"{usual:.2f} mm"
        )
    return float(gaps.mean())


def _hounsfield_units(dataset: Dataset) -> NDArray[np.float32]:
    if dataset.file_meta.TransferSyntaxUID.is_compressed:
        # SimpleITK brings the JPEG decoders that pydicom lacks, and rescales as it reads.
        values = sitk.GetArrayFromImage(sitk.ReadImage(_path(dataset), sitk.sitkFloat32))[0]
    else:
        slope, intercept = dataset.get("RescaleSlope", 1), dataset.get("RescaleIntercept", 0)
        values = pixel_array(dataset) * np.float32(slope) + np.float32(intercept)
    del dataset.PixelData
    return np.asarray(np.rint(values).clip(-32768, 32767), np.float32)
