"""Image files, through SimpleITK."""

import os
import re
from pathlib import Path

import SimpleITK as sitk

from esophagus_suite.errors import InputError
from esophagus_suite.files.output import atomically

MOST_VOXELS = 2_000_000_000  # a 2 m scan of 512 x 512 pixels at 0.5 mm has half as many
_SUFFIX = re.compile(r"(\.seg)?\.(nii(\.gz)?|nrrd|nhdr|mha|mhd)$", re.IGNORECASE)

# Headers rounded to single precision are slightly off orthonormal, which ITK otherwise refuses.
os.environ.setdefault("ITK_NIFTI_SFORM_PERMISSIVE", "1")


def image_stem(path: Path) -> str | None:
    """The name without its image suffix, or None if it has none."""
    stem = _SUFFIX.sub("", path.name)
    return stem if stem != path.name else None


def read_image(path: Path) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        size = reader.GetSize()
        if len(size) != 3:
            raise InputError(f"{path} has {len(size)} dimensions; a volume has 3")
        if size[0] * size[1] * size[2] > MOST_VOXELS:
            raise InputError(f"{path} has more than {MOST_VOXELS:,} voxels")
        return reader.Execute()
    except RuntimeError as error:
        raise InputError(f"{path} is truncated, damaged or not an image") from error


def write_image(image: sitk.Image, path: Path) -> None:
    with atomically(path) as draft:
        # ITK picks the format from a lower-case suffix.
        written = draft.with_name(draft.name.lower())
        try:
            sitk.WriteImage(image, written, useCompression=True, compressionLevel=1)
        except RuntimeError as error:
            raise InputError(f"{path} could not be written") from error
        written.replace(draft)
