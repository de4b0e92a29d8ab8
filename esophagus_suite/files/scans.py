"""Reading a CT, and the dose on it."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite.dicom.datasets import is_dicom, is_export, locate
from esophagus_suite.dicom.dose import Dose
from esophagus_suite.dicom.exports import DicomExport, open_drawn
from esophagus_suite.dicom.series import Series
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

    @property
    def notes(self) -> tuple[str, ...]:
        """What was done to its slices, or is doubtful about it."""
        return self.series.notes if self.series else ()


def read_ct(
    path: str | PathLike[str], series_uid: str | None = None, contour: Path | None = None
) -> Scan:
    """Read a DICOM folder or zip, a multi-frame DICOM file or an image file.

    Of several series, `series_uid` is taken, or the one that `contour` was drawn on.
    """
    return decoded(open_ct(path, series_uid, contour), str(path))


def open_ct(
    path: str | PathLike[str], series_uid: str | None = None, contour: Path | None = None
) -> Scan | Series:
    """As `read_ct`, but of a DICOM series just the headers, which are enough to place contours."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_export(path) or is_dicom(path):
        export = DicomExport(path, None if is_export(path) else [path])
        if not (is_export(path) or export.has_multi_frame_ct):
            raise InputError(f"{path} is a single DICOM file; give the folder that holds the CT")
        return export.series(series_uid, _drawn_on(contour))
    image = read_image(path)
    check_hounsfield_units(image, str(path))
    return Scan(image)


def decoded(ct: Scan | Series, name: str = "the series") -> Scan:
    if isinstance(ct, Scan):
        return ct
    image = ct.read_image()
    check_hounsfield_units(image, name)
    return Scan(image, ct)


def series_of(ct: Scan | Series | None) -> Series | None:
    return ct.series if isinstance(ct, Scan) else ct


def read_dose(path: str | PathLike[str], ct: Scan | Series | None = None) -> Dose:
    """An RTDOSE, or the only one in a folder or zip. With a DICOM `ct`, it must be that CT's."""
    file = locate(path := Path(path))
    if is_export(path):
        file = DicomExport(path).only_dose()
    elif file is path and not is_dicom(path):
        raise InputError(f"{path} is not a DICOM file; a dose must be an RTDOSE")
    return Dose(file, series_of(ct))


def _drawn_on(contour: Path | None) -> set[str]:
    if contour is None or is_export(contour):
        return set()
    file = locate(contour)
    return open_drawn(file).drawn_on if file is not contour or is_dicom(contour) else set()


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
