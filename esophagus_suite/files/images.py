"""Image files, through SimpleITK."""

import gzip
import math
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite import itk_messages
from esophagus_suite.errors import InputError
from esophagus_suite.files.output import atomically
from esophagus_suite.geometry.grid import check_square
from esophagus_suite.limits import FURTHEST_MM, check_voxels

_SUFFIX = re.compile(r"(\.seg)?\.(nii(\.gz)?|nrrd|nhdr|mha|mhd)$", re.IGNORECASE)
_NIFTI_HEADER_BYTES = 348
_PERMISSIVE = "ITK_NIFTI_SFORM_PERMISSIVE"
_FINEST_MM = 0.01
_RAS_TO_LPS = np.diag([-1, -1, 1])


def image_stem(path: Path) -> str | None:
    """The name without its image suffix, or None if it has none."""
    stem = _SUFFIX.sub("", path.name)
    return stem if stem != path.name else None


def read_image(path: Path) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        with _accepting_rounded_axes():
            reader.ReadImageInformation()
            size = reader.GetSize()
            if len(size) != 3:
                raise InputError(f"{path} has {len(size)} dimensions; a volume has 3")
            check_voxels([*size, reader.GetNumberOfComponents()], path)
            _check_geometry(reader, path)
            # By its name: a file that was converted from NIfTI keeps the fields of that header.
            if path.name.lower().endswith((".nii", ".nii.gz")):
                return _read_nifti(reader, path)
            if path.suffix.lower() == ".nrrd":
                _check_nrrd(path)
            return reader.Execute()
    except (RuntimeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is truncated, damaged or not an image") from error


def header_fields(path: Path, *keys: str) -> dict[str, str]:
    """Those of `keys` that an image file has, without reading its voxels. Other files have none."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        with _accepting_rounded_axes():
            reader.ReadImageInformation()
    except RuntimeError:
        return {}
    return {key: reader.GetMetaData(key) for key in keys if reader.HasMetaDataKey(key)}


@contextmanager
def _accepting_rounded_axes() -> Iterator[None]:
    """ITK refuses NIfTI axes that rounding left slightly askew, unless its environment says so."""
    with itk_messages.silenced():
        was_set = _PERMISSIVE in os.environ
        os.environ.setdefault(_PERMISSIVE, "1")
        try:
            yield
        finally:
            if not was_set:
                del os.environ[_PERMISSIVE]


def metadata(image: sitk.Image) -> dict[str, str]:
    """A file's header fields. SimpleITK hands out bytes that are not UTF-8, but takes none back."""
    return {
        key: image.GetMetaData(key).encode(errors="replace").decode()
        for key in image.GetMetaDataKeys()
        if key.isascii()
    }


def _check_geometry(reader: sitk.ImageFileReader, path: Path) -> None:
    spacing, axes = np.array(reader.GetSpacing()), np.reshape(reader.GetDirection(), (3, 3))
    lengths = np.array([*spacing * reader.GetSize(), *reader.GetOrigin()])
    if not ((spacing >= _FINEST_MM).all() and (np.abs(lengths) < FURTHEST_MM).all()):
        raise InputError(f"{path} has a voxel size or a position that fits no patient")
    check_square(axes, path)


def _read_nifti(reader: sitk.ImageFileReader, path: Path) -> sitk.Image:
    """ITK pads a short file, makes up missing axes and straightens sheared ones, all in silence."""
    offset, bits = (float(reader.GetMetaData(key)) for key in ("vox_offset", "bitpix"))
    if not offset >= _NIFTI_HEADER_BYTES:
        raise InputError(f"{path} has a damaged header")
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        if file.seek(0, os.SEEK_END) < offset + math.prod(reader.GetSize()) * bits / 8:
            raise InputError(f"{path} is truncated")
    if reader.GetMetaData("sform_code") == "0":
        if reader.GetMetaData("qform_code") == "0":
            raise InputError(f"{path} states no orientation, so left and right cannot be told")
        return reader.Execute()
    steps = np.array([reader.GetMetaData(f"srow_{row}").split()[:3] for row in "xyz"], float)
    spacing = np.linalg.norm(steps, axis=0)
    if not (np.isfinite(spacing).all() and spacing.all()):
        raise InputError(f"{path} has a damaged header")
    axes = _RAS_TO_LPS @ steps / spacing
    check_square(axes, path)
    stated = [abs(float(reader.GetMetaData(f"pixdim[{axis}]"))) for axis in (1, 2, 3)]
    if not np.allclose(spacing, stated, rtol=1e-3):  # ITK takes these, and nibabel the others
        raise InputError(f"{path} states two voxel sizes")
    image = reader.Execute()
    if metadata(image).get("ITK_sform_corrected") == "YES":  # and left its axes transposed
        left, _, right = np.linalg.svd(axes)
        image.SetDirection((left @ right).ravel().tolist())  # the nearest square axes
    return image


def _check_nrrd(path: Path) -> None:
    """After a stray empty line, ITK takes the rest of the header for voxels that need no gunzip."""
    with path.open("rb") as file:
        lines = list(takewhile(bytes.strip, iter(file.readline, b"")))
        header = b"".join(lines)
        if re.search(rb"^encoding: gz", header, re.MULTILINE) and file.read(2) != b"\x1f\x8b":
            raise InputError(f"{path} is damaged or truncated after its header")


def write_image(image: sitk.Image, path: Path) -> None:
    with atomically(path) as draft:
        # ITK picks the format from a lower-case suffix.
        written = draft.with_name(draft.name.lower())
        try:
            with itk_messages.silenced():
                sitk.WriteImage(image, written, useCompression=True, compressionLevel=1)
            read_image(written)  # a full disk goes unreported by some of ITK's writers
        except (RuntimeError, InputError) as error:
            raise InputError(f"{path} could not be written; is the disk full?") from error
        written.replace(draft)
