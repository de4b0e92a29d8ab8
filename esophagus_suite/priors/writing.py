"""Writing prior channels and body regions as images."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite import PRODUCT
from esophagus_suite.errors import InputError
from esophagus_suite.files.images import read_image, write_image
from esophagus_suite.files.output import check_output_file
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.priors.encoding import Encoding
from esophagus_suite.priors.priors import Priors
from esophagus_suite.priors.regions import Region, region_map

_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".seg.nrrd")
_NOTES, _MARK = "ITK_FileNotes", f"{PRODUCT} priors:"


def channel_images(priors: Priors, encoding: Encoding, ct: sitk.Image) -> list[sitk.Image]:
    """The extra channels on the CT's grid."""
    grid, hounsfield = Grid.of(ct), sitk.GetArrayViewFromImage(ct).astype(np.float32)
    channels = encoding.channels(priors.value_map(grid, encoding.values), hounsfield)
    return list(map(grid.image, channels))


def check_destination(path: Path, inputs: Iterable[Path | None]) -> None:
    """Only a file that was written here may be replaced."""
    if not path.name.lower().endswith(_SUFFIXES):
        raise InputError(f"cannot tell a format from {path}; end it in {', '.join(_SUFFIXES)}")
    check_output_file(path, inputs)
    if path.exists() and path.stat().st_size:
        with suppress(InputError):
            old = read_image(path)
            if old.HasMetaDataKey(_NOTES) and old.GetMetaData(_NOTES).startswith(_MARK):
                return
        raise InputError(f"{path} exists and holds something else; choose another output")


def write_channels(channels: Sequence[sitk.Image], encoding: Encoding, path: Path) -> None:
    image = channels[0] if len(channels) == 1 else sitk.Compose(channels)
    image.SetMetaData(_NOTES, f"{_MARK} {encoding.name}")
    write_image(image, path)


def write_regions(regions: Sequence[Region], grid: Grid, path: Path) -> None:
    image = grid.image(region_map(regions, grid))
    image.SetMetaData(_NOTES, f"{_MARK} 1 HN, 2 THX, 3 ABDM, 4 PELV")
    if path.name.lower().endswith(".seg.nrrd"):
        for index, region in enumerate(regions):
            fields = {
                "ID": region.name,
                "Name": region.title,
                "LabelValue": str(region.label),
                "Layer": "0",
                "Color": " ".join(f"{part / 255:.3f}" for part in region.colour),
                "Extent": " ".join(f"0 {length - 1}" for length in grid.size),
            }
            for key, value in fields.items():
                image.SetMetaData(f"Segment{index}_{key}", value)
    write_image(image, path)
