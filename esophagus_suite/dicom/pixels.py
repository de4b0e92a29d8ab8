"""Decoding the pixels of a CT, a dose or a segmentation."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import SimpleITK as sitk
from numpy.typing import NDArray
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.pixels.utils import pixel_array
from pydicom.uid import MultiFrameGrayscaleWordSecondaryCaptureImageStorage

from esophagus_suite.dicom.datasets import File, parsing
from esophagus_suite.limits import check_voxels


def stored_frames(dataset: Dataset, file: File) -> NDArray[Any]:
    """Stored values, before any rescaling, indexed (frame, row, column)."""
    with parsing(file):
        shape = int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns
        check_voxels(shape, file)
        if dataset.file_meta.TransferSyntaxUID.is_compressed and dataset.BitsAllocated > 1:
            return _through_gdcm(dataset).reshape(shape)
        return pixel_array(dataset).reshape(shape)


def _through_gdcm(dataset: Dataset) -> NDArray[Any]:
    """SimpleITK brings the JPEG decoders that pydicom lacks, but reads only files, and rescales.

    So it gets a file of the pixels alone, which also keeps the patient's name off the disk.
    """
    bare = dataset[0x0028_0002:0x0028_0104]
    bare.add(dataset["PixelData"])
    bare.SOPClassUID, bare.SOPInstanceUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage, "1"
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with TemporaryDirectory() as folder:
        path = Path(folder, "pixels.dcm")
        bare.save_as(path, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(path, imageIO="GDCMImageIO"))
