"""Finding DICOM files and opening them, with damage reported rather than skipped."""

import os
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import TypeGuard

import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.tag import ItemTag, Tag
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from esophagus_suite.errors import InputError
from esophagus_suite.limits import LARGEST_DICOM_FILE_GB, MOST_FILES, MOST_UNPACKED_GB

type File = Path | zipfile.Path
"""A zip is read in place, so none of its names can reach the disk."""

_UNDEFINED_LENGTH = 0xFFFFFFFF
_FIRST_GROUPS = (b"\x02\x00", b"\x08\x00")
_ENCRYPTED = 0x1
_DEFLATE64 = 9  # Windows packs large folders with it, and zipfile cannot read it
_tag = cache(Tag)  # pydicom takes longer to look a keyword up than to read its value


def starts_like_dicom(start: bytes) -> bool:
    """Judged by 132 bytes: exports come with any suffix, and some without the preamble."""
    return start[128:] == b"DICM" or (start[:2] in _FIRST_GROUPS and start[3:4] == b"\x00")


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return starts_like_dicom(file.read(132))


def is_export(path: Path) -> bool:
    """Whether `path` is a folder or a zip, rather than one object's file."""
    return path.is_dir() or path.suffix.lower() == ".zip"


@contextmanager
def parsing(name: object) -> Iterator[None]:
    """pydicom parses values on first use and fails in many ways; name the file in all of them."""
    try:
        with warnings.catch_warnings(action="ignore"):  # they quote values, which may be names
            yield
    except (InputError, PermissionError, FileNotFoundError):
        raise
    except MemoryError:  # also from a damaged length
        raise InputError(f"{name} is damaged, or needs more memory than is free") from None
    except Exception as error:
        raise InputError(f"{name} is damaged or truncated ({type(error).__name__})") from error


def size_of(file: File) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size


def read_dataset(file: File) -> Dataset:
    """Read a file, leaving bulk values unread until they are used."""
    if (size := size_of(file)) > LARGEST_DICOM_FILE_GB * 10**9:
        raise InputError(f"{file} is over {LARGEST_DICOM_FILE_GB} GB")
    with parsing(file):
        source = file if isinstance(file, Path) else BytesIO(file.read_bytes())
        dataset = pydicom.dcmread(source, force=True, defer_size="16 KB")
        last = dataset.get_item(max(dataset.keys()), keep_deferred=True)
        if "TransferSyntaxUID" not in dataset.file_meta:
            implicit, _ = dataset.original_encoding
            syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
            dataset.file_meta.TransferSyntaxUID = syntax
        cut_short = (
            _is_raw_and_sized(last)
            and last.value_tell + last.length > size
            and not dataset.file_meta.TransferSyntaxUID.is_deflated
        )
    if cut_short:
        raise InputError(f"{file} is truncated")
    return dataset


def _is_raw_and_sized(element: object) -> TypeGuard[RawDataElement]:
    return isinstance(element, RawDataElement) and element.length != _UNDEFINED_LENGTH


def raw_values(dataset: Dataset, keyword: str, most: int | None = None) -> list[bytes]:
    """Numbers, codes or UIDs as text: many times faster than pydicom's object for each."""
    value = getattr(dataset.get_item(_tag(keyword)), "value", None)
    if value is None:
        return []
    if not isinstance(value, bytes):  # it was used before, or is long and was read just now
        values = value if isinstance(value, MultiValue) else [value]
        value = "\\".join(map(str, values)).encode()
    text = value.strip(b"\0 ")
    return text.split(b"\\", most or -1)[:most] if text else []


def items_of(dataset: Dataset, keyword: str) -> list[Dataset]:
    """A sequence's items. After a damaged length, pydicom takes some items for mere elements."""
    items = list(dataset.get(keyword) or [])
    if any(ItemTag in each for each in (dataset, *items)):
        raise ValueError("an item lies outside its sequence")
    for element in chain.from_iterable(each.values() for each in items):
        if _is_raw_and_sized(element) and len(element.value or b"") < element.length:
            raise ValueError("an element runs past the end of its sequence")
    return items


def locate(path: Path) -> File:
    """`path` itself, or what a path such as export.zip/RS.dcm names in a zip."""
    if path.exists():
        return path
    for archive in filter(Path.is_file, filter(is_export, path.parents)):
        for file in files_in(archive):
            if Path(str(file)) == path:
                return file
    raise InputError(f"{path} does not exist")


def files_in(export: Path) -> list[File]:
    """Every file in or below a folder, or in a zip, but for hidden ones."""
    found = _files_below(export) if export.is_dir() else _files_in_zip(export)
    files = list(islice(found, MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise InputError(f"{export} holds more than {MOST_FILES:,} files; give one patient's")
    return sorted(files, key=str)


def _files_below(folder: Path) -> Iterator[File]:
    def refuse(error: OSError) -> None:
        raise error  # or an unreadable subfolder would take its slices along in silence

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        yield from filter(Path.is_file, paths)


def _files_in_zip(path: Path) -> Iterator[File]:
    with parsing(path):
        root = zipfile.Path(path)
    members = root.root.infolist()
    if sum(member.file_size for member in members) > MOST_UNPACKED_GB * 10**9:
        raise InputError(f"{path} unpacks to more than {MOST_UNPACKED_GB} GB")
    if any(member.flag_bits & _ENCRYPTED for member in members):
        raise InputError(f"{path} needs a password; unpack it and give the folder")
    if any(member.compress_type == _DEFLATE64 for member in members):
        raise InputError(f"{path} is packed with Deflate64; unpack it and give the folder")
    for member in members:
        if not (member.is_dir() or PurePosixPath(member.filename).name.startswith(".")):
            yield zipfile.Path(root.root, member.filename)
