"""Reading a CT."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite.dicom.datasets import is_dicom, is_export
from esophagus_suite.dicom.exports import DicomExport
from esophagus_suite.dicom.series import Series
from esophagus_suite.dicom.structure_set import StructureSet
from esophagus_suite.errors import InputError
from esophagus_suite.files.images import read_image
from esophagus_suite.geometry.grid import Grid


@dataclass(frozen=True)
class Scan:
    """A CT in Hounsfield units, with its DICOM identity if it has one."""

    image: sitk.Image
    series: Series | None = None

    @property
    def grid(self) -> Grid:
        return Grid.of(self.image)


def read_ct(
    path: str | PathLike[str], series_uid: str | None = None, contour: Path | None = None
) -> Scan:
    """Read a DICOM folder or an image file.

    Of a folder's several series, `series_uid` is taken, or the one that `contour` was drawn on.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_export(path):
        drawn = contour and contour.is_file() and is_dicom(contour)
        drawn_on = StructureSet(contour).drawn_on if contour and drawn else ()
        series = DicomExport(path).series(series_uid, drawn_on)
        scan = Scan(series.read_image(), series)
    elif is_dicom(path):
        raise InputError(f"{path} is a single DICOM file; give the folder that holds the CT")
    else:
        scan = Scan(read_image(path))
    check_hounsfield_units(scan.image, str(path))
    return scan


def check_hounsfield_units(image: sitk.Image, name: str) -> None:
    """Refuse MR, PET, masks and rescaled CTs, on which a model would draw nonsense."""
    if image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError(f"{name} is not a CT: it has several values per voxel")
    voxels = sitk.GetArrayViewFromImage(image)
    lowest, highest = float(voxels.min()), float(voxels.max())
    if not np.isfinite([lowest, highest]).all():
        raise InputError(f"{name} holds values that are not numbers")
    if lowest > -500 or highest < -200:  # every scan of a patient holds both air and tissue
        raise InputError(
            f"{name} is not a CT in Hounsfield units: its values run from {lowest:g} to {highest:g}"
        )
