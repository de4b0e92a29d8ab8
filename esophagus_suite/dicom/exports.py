"""What a folder or zip of DICOM files holds, from one pass over the headers."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO, cast

from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.filereader import read_partial

from esophagus_suite.dicom.datasets import (
    File,
    files_in,
    parsing,
    raw_values,
    read_dataset,
    size_of,
    starts_like_dicom,
)
from esophagus_suite.dicom.segmentation import Segmentation
from esophagus_suite.dicom.series import Series, stack
from esophagus_suite.dicom.slices import Slice, slices_of
from esophagus_suite.dicom.structure_set import StructureSet
from esophagus_suite.errors import AmbiguousSeriesError, InputError

_MULTI_FRAME = (uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage)
_PROJECTIONS = {b"LOCALIZER", b"SCOUT", b"MIP", b"MINIP", b"MAX_IP", b"MIN_IP"}
# Not all such series say so in their image type, so they are known by what vendors call them.
_PROJECTION = re.compile(r"(?<![a-z])(t?mip|min-?ip|max-?ip)(?![a-z])", re.IGNORECASE)
_CONE_BEAM = re.compile(r"cbct|cone.?beam|(?<![a-z])(xvi|mvct)(?![a-z])", re.IGNORECASE)
_TREATMENT_IMAGER = re.compile(
    r"on-?board imager|patient verification|truebeam|halcyon|hi-?art", re.IGNORECASE
)
_FIRST_BULK_TAG = 0x3004_0000  # RT objects' own groups, functional groups and pixels follow

type Drawn = StructureSet | Segmentation


@dataclass
class _Candidate:
    patient: str
    description: str
    suspected: str  # what it seems to be, if not a planning CT
    slices: dict[object, Slice] = field(default_factory=dict)

    def __str__(self) -> str:
        parts = self.description or "no description", f"{len(self.slices)} slices", self.suspected
        return ", ".join(filter(None, parts))


class DicomExport:
    """The CT series, structure sets, segmentations and doses in a folder or zip.

    With `files`, just those are looked at.
    """

    def __init__(self, path: Path, files: Iterable[File] | None = None) -> None:
        self.path = path
        self._candidates: dict[str, _Candidate] = {}
        self._objects: dict[str, list[File]] = defaultdict(list)  # by modality
        for file in files_in(path) if files is None else files:
            with parsing(file):
                if (header := _read_header(file)) is not None:
                    self._add(header, file)

    def files(self, modality: str) -> list[File]:
        """The files of RTSTRUCT, SEG or RTDOSE objects. One that was copied twice counts once."""
        files = self._objects.get(modality, [])
        sizes = Counter(map(size_of, files))
        # By their bytes: many scripts save a changed copy under the original's instance UID.
        return list({_digest(f) if sizes[size_of(f)] > 1 else f: f for f in files}.values())

    @cached_property
    def structure_sets(self) -> list[StructureSet]:
        return [StructureSet(file) for file in self.files("RTSTRUCT")]

    @property
    def has_ct(self) -> bool:
        return bool(self._candidates)

    @property
    def has_multi_frame_ct(self) -> bool:
        return any(one.frame for each in self._candidates.values() for one in each.slices.values())

    @property
    def contents(self) -> str:
        kinds = sorted([*self._objects, *["CT"] * self.has_ct])
        return f"only {', '.join(kinds)}" if kinds else "no DICOM files"

    def only_drawn(self, series: Series | None) -> Drawn:
        """The one structure set or segmentation, not counting those drawn on another series."""
        found: list[Drawn] = [*self.structure_sets, *map(Segmentation, self.files("SEG"))]
        own = [each for each in found if not (series and each.names_another_series(series))]
        return self._only(own or found, "structure set or segmentation", lambda each: each.path)

    def only_dose(self) -> File:
        return self._only(self.files("RTDOSE"), "dose", lambda file: file)

    def _only[T](self, found: list[T], kind: str, file_of: Callable[[T], File]) -> T:
        if not found:
            raise InputError(f"no {kind} in {self.path}: it holds {self.contents}")
        if len(found) > 1:
            listing = ", ".join(str(file_of(each)) for each in found)
            raise InputError(f"{self.path} holds more than one {kind}; give one of: {listing}")
        return found[0]

    def series(self, series_uid: str | None = None, drawn_on: Collection[str] = ()) -> Series:
        """The CT series, from its headers.

        Of several: the one named, or among `drawn_on`, or that the structure sets here refer to.
        A cone-beam or projection series is taken only when it is named or drawn on.
        """
        if not self.has_ct:
            raise InputError(f"no CT series in {self.path}: it holds {self.contents}")
        chosen = self._candidates[self._choose(series_uid, drawn_on)]
        series = stack(list(chosen.slices.values()), f"the CT in {self.path}")
        if not chosen.suspected:
            return series
        note = f"The series seems to be {chosen.suspected}, not a planning CT."
        return replace(series, notes=(*series.notes, note))

    def _choose(self, series_uid: str | None, drawn_on: Collection[str]) -> str:
        found = self._candidates
        patients = {each.patient for each in found.values()}
        planning = {key for key, each in found.items() if not each.suspected}
        if series_uid is not None:
            chosen = found.keys() & {series_uid}
        elif drawn_on and (len(found) > 1 or found.keys() & drawn_on):
            chosen = found.keys() & drawn_on
        elif len(planning) > 1 and len(patients) == 1:
            chosen = planning & {key for each in self.structure_sets for key in each.drawn_on}
        else:
            chosen = planning if len(patients) == 1 else set()
        if len(chosen) == 1:
            return chosen.pop()
        problem = f"{len(found)} CT series" if planning else "no planning CT"
        problem = f"no series {series_uid}" if series_uid else problem
        problem += f" of {len(patients)} patients" if len(patients) > 1 else ""
        choices = {key: str(each) for key, each in found.items()}
        listing = "; ".join(f"{key} ({description})" for key, description in choices.items())
        raise AmbiguousSeriesError(
            f"{self.path} holds {problem}; choose with --series: {listing}", choices
        )

    def _add(self, header: Dataset, file: File) -> None:
        kind = _text(header, "SOPClassUID") or header.file_meta.MediaStorageSOPClassUID
        if kind != uid.CTImageStorage and kind not in _MULTI_FRAME:
            modality = _text(header, "Modality")
            self._objects["other DICOM" if modality in ("", "CT") else modality].append(file)
        elif projection := _PROJECTIONS.intersection(raw_values(header, "ImageType")):
            self._objects[f"a CT projection ({min(projection).decode()})"].append(file)
        else:
            if (series_uid := _text(header, "SeriesInstanceUID")) not in self._candidates:
                self._candidates[series_uid] = _candidate(header)
            # Keyed by instance and place, so that a file that was copied twice counts once.
            for each in slices_of(read_dataset(file) if kind in _MULTI_FRAME else header, file):
                self._candidates[series_uid].slices[each.uid, each.frame, each.position] = each


def open_drawn(file: File) -> Drawn:
    """A structure set or a segmentation, whichever the file is."""
    with parsing(file):
        header = _read_header(file)
        is_segmentation = header is not None and _text(header, "Modality") == "SEG"
    return Segmentation(file) if is_segmentation else StructureSet(file)


def _read_header(file: File) -> Dataset | None:
    """A DICOM file up to its bulk; None for any other file."""
    whole = False

    def at_bulk(tag: int, _vr: str | None, _length: int) -> bool:
        nonlocal whole
        whole = int(tag) >= _FIRST_BULK_TAG
        return whole

    with file.open("rb") as stream:
        if not starts_like_dicom(stream.read(132)):
            if file.suffix.lower() == ".dcm":
                # Skipping it could drop the first or last slice without leaving a gap.
                raise InputError(f"{file} is damaged or truncated (no DICOM header)")
            return None
        stream.seek(0)
        header: Dataset = read_partial(cast(BinaryIO, stream), at_bulk, force=True)
    if whole:
        return header
    header = read_dataset(file)  # has no bulk, as a DICOMDIR, or was cut
    if (
        header.get("SOPClassUID") or header.file_meta.MediaStorageSOPClassUID
    ) == uid.CTImageStorage:
        raise InputError(f"{file} is truncated: it has no pixels")
    return header


def _digest(file: File) -> bytes:
    with parsing(file):
        return sha256(file.read_bytes()).digest()


def _text(header: Dataset, keyword: str) -> str:
    return b" ".join(raw_values(header, keyword)).decode("latin-1")


def _candidate(header: Dataset) -> _Candidate:
    description, suspected = str(header.get("SeriesDescription") or ""), ""
    device = _text(header, "ManufacturerModelName")
    origin = f"{description} {_text(header, 'ImageType')} {device}"
    if _CONE_BEAM.search(origin) or _TREATMENT_IMAGER.search(device):
        suspected = "a cone-beam or megavoltage CT"
    elif _PROJECTION.search(description):
        suspected = "an intensity projection"
    return _Candidate(str(header.get("PatientID") or ""), description, suspected)
