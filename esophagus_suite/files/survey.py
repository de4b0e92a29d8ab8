"""What a folder tree holds, learnt from as few headers as will tell."""

import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from io import BytesIO
from pathlib import Path

from pydicom import dcmread
from pydicom.dataset import Dataset
from pydicom.uid import (
    CTImageStorage,
    EnhancedCTImageStorage,
    LegacyConvertedEnhancedCTImageStorage,
    RTStructureSetStorage,
    SegmentationStorage,
)

from esophagus_suite import anatomy
from esophagus_suite.dicom.datasets import (
    File,
    files_in,
    parsing,
    read_dataset,
    size_of,
    starts_like_dicom,
)
from esophagus_suite.errors import InputError
from esophagus_suite.files.images import image_stem
from esophagus_suite.limits import LARGEST_STRUCTURE_SET_GB
from esophagus_suite.progress import Progress, silent

BATCH_RECORDS = ".finished"  # in a batch's output folder, which is therefore no case

_SYSTEM_FOLDERS = (".", "__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir")
_CONTOUR_CLASSES = (RTStructureSetStorage, SegmentationStorage)
_CT_CLASSES = (CTImageStorage, EnhancedCTImageStorage, LegacyConvertedEnhancedCTImageStorage)
_OUTLINES_TAG, _OBSERVATIONS_TAG = b"\x06\x30\x39\x00", b"\x06\x30\x80\x00"
_APPROVAL_RANKS = {"APPROVED": 1, "REJECTED": -1}


@dataclass(frozen=True)
class Patient:
    id: str = ""
    sex: str = ""


@dataclass(frozen=True)
class CtSeries:
    folder: Path  # or a zip
    uid: str
    frame: str
    patient: Patient = field(repr=False)
    slices: tuple[Path, ...] = ()  # listed only where the folder holds other series too


@dataclass(frozen=True)
class ContourFile:
    """An RTSTRUCT or a DICOM SEG."""

    path: Path
    member: str  # its name in the zip `path`, if it is in one
    uid: str
    is_structure_set: bool
    drawn_on: frozenset[str]
    frame: str
    approval: str
    made: str  # date and time, as DICOM writes them
    names: tuple[str, ...]
    observer: str = field(repr=False)
    patient: Patient = field(repr=False)

    @property
    def folder(self) -> Path:
        return self.path if self.member else self.path.parent

    @property
    def file(self) -> File:
        return zipfile.Path(self.path, self.member) if self.member else self.path

    @property
    def precedence(self) -> tuple[int, str]:
        return _APPROVAL_RANKS.get(self.approval, 0), self.made


@dataclass
class Survey:
    series: list[CtSeries] = field(default_factory=list)
    contour_files: list[ContourFile] = field(default_factory=list)
    image_cases: list[Path] = field(default_factory=list)  # folders with `ct` or `structures`
    unreadable: dict[Path, str] = field(default_factory=dict)
    top_folders: list[Path] = field(default_factory=list)


def survey(root: Path, progress: Progress = silent) -> Survey:
    found, tops = Survey(), len(list(root.glob("*/")))
    for folder, files in walk(root, found.unreadable):
        if folder.parent == root != folder:
            progress("Finding cases", len(found.top_folders) / tops)
            found.top_folders.append(folder)
        if folder != root and folder.name.lower() == "structures" and images_among(files):
            found.image_cases.append(folder.parent)
        elif ct_among(files):
            found.image_cases.append(folder)
        _survey_files(folder, files, found)
        for archive in (path for path in files if path.suffix.lower() == ".zip"):
            with _noting(archive, found):
                _survey_files(archive, files_in(archive), found)
    found.image_cases = list(dict.fromkeys(found.image_cases))
    progress("Finding cases", 1)
    return found


def walk(
    folder: Path, unreadable: dict[Path, str], above: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, list[Path]]]:
    """Each folder with its files. Links are followed, except in a circle."""
    if folder.is_file():  # a zip, as a cohort or a case of its own
        yield folder, [folder]
        return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        unreadable[folder] = str(error)
        return
    real = folder.resolve()
    if real in above or (above and any(entry.name == BATCH_RECORDS for entry in entries)):
        return
    entries = [entry for entry in entries if not entry.name.startswith(_SYSTEM_FOLDERS)]
    yield folder, [folder / entry.name for entry in entries if not entry.is_dir()]
    for entry in entries:
        if entry.is_dir():
            yield from walk(folder / entry.name, unreadable, (*above, real))


def images_among(files: Iterable[Path]) -> dict[str, Path]:
    return {stem: path for path in files if (stem := image_stem(path))}


def ct_among(files: Iterable[Path]) -> Path | None:
    return next((path for stem, path in images_among(files).items() if stem.lower() == "ct"), None)


@contextmanager
def _noting(path: Path, found: Survey) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        found.unreadable.setdefault(path, str(error))


def _survey_files(folder: Path, files: Sequence[File], found: Survey) -> None:
    slices, contour_files = [], []
    for file in files:
        with _noting(file if isinstance(file, Path) else folder, found):
            if (kind := _storage_class(file)) in _CT_CLASSES:
                slices.append(file)
            elif kind in _CONTOUR_CLASSES:
                contour_files.append(_contour_file(folder, file, kind))
    found.contour_files += contour_files
    if slices:
        found.series += _series_among(folder, slices, contour_files, found)


def _storage_class(file: File) -> str:
    """Nearly all files are CT slices, which say so in their first bytes."""
    try:
        with file.open("rb") as stream:
            start = stream.read(256)
    except (zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        raise InputError(f"{file} cannot be unpacked") from error
    if not starts_like_dicom(start[:132]):
        if file.suffix.lower() == ".dcm":
            raise InputError(f"{file} is damaged or truncated (no DICOM header)")
        return ""
    for kind in (CTImageStorage, RTStructureSetStorage):
        if kind.encode() + b"\0" in start:
            return kind
    dataset = read_dataset(file)
    with parsing(file):
        return str(dataset.get("SOPClassUID") or dataset.file_meta.MediaStorageSOPClassUID)


def _series_among(
    folder: Path, slices: list[File], beside: list[ContourFile], found: Survey
) -> list[CtSeries]:
    """Two slices speak for all, unless they or the structure sets beside them disagree."""
    with suppress(InputError):
        first, last = (_series_of(folder, slices[end]) for end in (0, -1))
        if first == last and all(each.drawn_on <= {first.uid} for each in beside):
            return [first]
    members = defaultdict(list)
    for file in slices:
        path = file if isinstance(file, Path) else folder
        with _noting(path, found):
            members[_series_of(folder, file)].append(path)
    return [
        replace(series, slices=tuple(dict.fromkeys(paths))) for series, paths in members.items()
    ]


def _series_of(folder: Path, file: File) -> CtSeries:
    dataset = read_dataset(file)
    with parsing(file):
        frame = str(dataset.get("FrameOfReferenceUID", ""))
        return CtSeries(folder, str(dataset.SeriesInstanceUID), frame, _patient(dataset))


def _without_outlines(file: File) -> Dataset:
    """The outlines take nearly all the time to parse, and lie between the parts needed here."""
    content = file.read_bytes() if size_of(file) < LARGEST_STRUCTURE_SET_GB * 1e9 else b""
    start, stop = content.find(_OUTLINES_TAG), content.rfind(_OBSERVATIONS_TAG)
    if not 0 < start < stop:
        return read_dataset(file)
    with parsing(file):
        return dcmread(BytesIO(content[:start] + content[stop:]), force=True)


def _contour_file(folder: Path, file: File, kind: str) -> ContourFile:
    dataset = read_dataset(file) if kind == SegmentationStorage else _without_outlines(file)

    def text(*keywords: str) -> str:
        return next((str(dataset.get(each)) for each in keywords if dataset.get(each)), "")

    with parsing(file):
        rois = dataset.get("StructureSetROISequence") or dataset.SegmentSequence
        series = [
            each
            for frame in dataset.get("ReferencedFrameOfReferenceSequence", [])
            for study in frame.get("RTReferencedStudySequence", [])
            for each in study.get("RTReferencedSeriesSequence", [])
        ] or dataset.get("ReferencedSeriesSequence", [])
        return ContourFile(
            path=file if isinstance(file, Path) else folder,
            member="" if isinstance(file, Path) else file.at,
            uid=text("SOPInstanceUID"),
            is_structure_set=kind == RTStructureSetStorage,
            drawn_on=frozenset(str(each.get("SeriesInstanceUID", "")) for each in series) - {""},
            frame=str(rois[0].get("ReferencedFrameOfReferenceUID") or text("FrameOfReferenceUID")),
            approval=text("ApprovalStatus"),
            made=text("StructureSetDate", "ContentDate", "InstanceCreationDate")
            + text("StructureSetTime", "ContentTime", "InstanceCreationTime"),
            names=tuple(str(roi.get("ROIName") or roi.get("SegmentLabel", "")) for roi in rois),
            observer=_interpreter(dataset) or text("ReviewerName", "ContentCreatorName"),
            patient=_patient(dataset),
        )


def _interpreter(dataset: Dataset) -> str:
    """Who drew the esophagus, where the planning system records it."""
    rois = dataset.get("StructureSetROISequence", [])
    numbers = {roi.ROINumber for roi in rois if anatomy.is_esophagus(roi.get("ROIName") or "")}
    for observation in dataset.get("RTROIObservationsSequence", []):
        if observation.ReferencedROINumber in numbers and observation.get("ROIInterpreter"):
            return str(observation.ROIInterpreter)
    return ""


def _patient(dataset: Dataset) -> Patient:
    return Patient(str(dataset.get("PatientID") or ""), str(dataset.get("PatientSex") or ""))
