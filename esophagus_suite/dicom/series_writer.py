"""Writing an image as a new CT series, for a structure set to refer to."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom.dataset import Dataset
from pydicom.uid import CTImageStorage

from esophagus_suite.dicom.exports import DicomExport
from esophagus_suite.dicom.new_objects import (
    date_and_time,
    decimal_strings,
    give_new_identity,
    item,
    new_uid,
    save,
)
from esophagus_suite.dicom.series import Series
from esophagus_suite.geometry.grid import Grid, along_patient_axes


def write_series(ct: sitk.Image, folder: Path, patient_name: str = "Anonymous") -> Series:
    """Write axial slices into a new folder, under a new patient ID that can match no one's."""
    upright = along_patient_axes(ct)
    grid, series_uid = Grid.of(upright), new_uid()
    dataset = _header(grid, patient_name)
    folder.mkdir()
    for index, plane in enumerate(sitk.GetArrayViewFromImage(upright)):
        give_new_identity(dataset, series_uid)
        dataset.InstanceNumber = index + 1
        dataset.ImagePositionPatient = decimal_strings(grid.to_points([0, 0, index]).tolist(), 6)
        pixels = np.rint(plane.astype(np.float32)).clip(-32768, 32767).astype("<i2")
        dataset.add_new("PixelData", "OW", pixels.tobytes())
        save(dataset, folder / f"CT{index + 1:04}.dcm")
    return DicomExport(folder).series()


def _header(grid: Grid, patient_name: str) -> Dataset:
    across, down, _ = np.reshape(grid.direction, (3, 3)).T.tolist()
    study_uid, (date, time) = new_uid(), date_and_time()
    unknown = [
        "AccessionNumber",
        "AcquisitionNumber",
        "KVP",
        "PatientBirthDate",
        "PatientSex",
        "PositionReferenceIndicator",
        "ReferringPhysicianName",
    ]
    return item(
        **dict.fromkeys(unknown),
        SpecificCharacterSet="ISO_IR 100",
        SOPClassUID=CTImageStorage,
        Modality="CT",
        ImageType=["DERIVED", "SECONDARY", "AXIAL"],
        PatientName=patient_name,
        PatientID=f"ES{study_uid[-12:]}",
        PatientPosition="HFS",  # an image file does not say, and planning systems insist on one
        BodyPartExamined="CHEST",
        StudyInstanceUID=study_uid,
        StudyID="1",
        StudyDate=date,
        StudyTime=time,
        SeriesNumber=1,
        SeriesDescription="Converted image; patient position assumed",
        FrameOfReferenceUID=new_uid(),
        ImageOrientationPatient=decimal_strings(across + down, 10),
        PixelSpacing=decimal_strings([grid.spacing[1], grid.spacing[0]], 10),
        SliceThickness=decimal_strings([grid.spacing[2]], 6),
        Rows=grid.size[1],
        Columns=grid.size[0],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=16,
        BitsStored=16,
        HighBit=15,
        PixelRepresentation=1,
        RescaleIntercept=0,
        RescaleSlope=1,
        RescaleType="HU",
    )
