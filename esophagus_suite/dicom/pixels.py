"""Decoding the pixels of a CT, a dose or a segmentation."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.pixels.utils import pixel_array

from esophagus_suite import itk_messages
from esophagus_suite.dicom.datasets import File, parsing
from esophagus_suite.errors import InputError
from esophagus_suite.limits import check_voxels

_GDCM_DECODES = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    uid.JPEG2000,
    uid.JPEG2000Lossless,
    uid.RLELossless,
)


def stored_frames(dataset: Dataset, file: File) -> NDArray[Any]:
    """Stored values, before any rescaling, indexed (frame, row, column)."""
    with parsing(file):
        shape = int(dataset.get("NumberOfFrames") or 1), dataset.Rows, dataset.Columns
        check_voxels(shape, file)
        syntax = dataset.file_meta.TransferSyntaxUID
        if syntax in uid.UncompressedTransferSyntaxes:
            return pixel_array(dataset).reshape(shape)
        if syntax not in _GDCM_DECODES or dataset.BitsAllocated == 1:
            raise InputError(f"{file} is compressed as {syntax.name}; export it uncompressed")
        return _through_gdcm(dataset).reshape(shape)


def some_frames(dataset: Dataset, file: File, indices: Sequence[int]) -> Iterator[NDArray[Any]]:
    """Of single bits only these frames are unpacked: a whole body's would fill the memory."""
    if dataset.BitsAllocated != 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        frames = stored_frames(dataset, file)
        yield from (frames[index] for index in indices)
        return
    packed, count = np.frombuffer(dataset.PixelData, np.uint8), dataset.Rows * dataset.Columns
    for index in indices:
        byte, bit = divmod(index * count, 8)  # a frame need not start on a byte
        bits = np.unpackbits(packed[byte : byte + count // 8 + 2], bitorder="little")
        yield bits[bit : bit + count].reshape(dataset.Rows, dataset.Columns)


def _through_gdcm(dataset: Dataset) -> NDArray[Any]:
    """SimpleITK brings the JPEG decoders that pydicom lacks, but reads only files, and rescales.

    So it gets a file of the pixels alone, which also keeps the patient's name off the disk.
    """
    bare = Dataset()
    for keyword in ("Rows", "Columns", "BitsAllocated", "BitsStored", "HighBit", "PixelData"):
        bare.add(dataset[keyword])
    bare.PixelRepresentation = dataset.PixelRepresentation
    bare.NumberOfFrames = dataset.get("NumberOfFrames") or 1
    bare.SamplesPerPixel, bare.PhotometricInterpretation = 1, "MONOCHROME2"
    bare.SOPClassUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.SOPInstanceUID = uid.generate_uid()
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with TemporaryDirectory() as folder, itk_messages.silenced():
        path = Path(folder, "pixels.dcm")
        bare.save_as(path, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(path, imageIO="GDCMImageIO"))
