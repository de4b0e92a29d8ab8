"""Finding DICOM files and opening them, with damage reported rather than skipped."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian, RTStructureSetStorage

from esophagus_suite.errors import InputError

_UNDEFINED_LENGTH = 0xFFFFFFFF
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")


def is_dicom(path: Path) -> bool:
    """Judged by content: exports come with any suffix, and some without the preamble."""
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or (start[:2] in _FIRST_GROUPS and start[3:4] == b"\x00")


@contextmanager
def parsing(path: Path) -> Iterator[None]:
    """pydicom parses values on first use and fails in many ways; name the file in all of them."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they quote values, which may be names
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{path} is damaged or truncated ({type(error).__name__})") from error


def read_dataset(path: Path) -> Dataset:
    """Read a file, leaving bulk values on disk until they are used."""
    size = path.stat().st_size
    with parsing(path):
        dataset = pydicom.dcmread(path, force=True, defer_size="16 KB")
        last = dataset.get_item(max(dataset.keys()), keep_deferred=True)
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit, _ = dataset.original_encoding
            syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
            dataset.file_meta.TransferSyntaxUID = syntax
        cut_short = (
            isinstance(last, RawDataElement)
            and last.length != _UNDEFINED_LENGTH
            and last.value_tell + last.length > size
            and not dataset.file_meta.TransferSyntaxUID.is_deflated
        )
    if cut_short:
        raise InputError(f"{path} is truncated")
    return dataset


def datasets_in(folder: Path) -> Iterator[Dataset]:
    """Every DICOM file in or below `folder`."""
    for path in sorted(folder.rglob("*")):
        if path.name.startswith(".") or not path.is_file():
            continue
        if is_dicom(path):
            yield read_dataset(path)
        elif path.suffix.lower() == ".dcm":
            # Skipping it could drop the first or last slice without leaving a gap.
            raise InputError(f"{path} is damaged or truncated (no DICOM header)")


def structure_sets_in(folder: Path) -> list[Dataset]:
    return [
        each for each in datasets_in(folder) if each.get("SOPClassUID") == RTStructureSetStorage
    ]
