"""What every DICOM object that we write has in common."""

from datetime import datetime
from pathlib import Path

from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.filewriter import dcmwrite
from pydicom.uid import UID, ImplicitVRLittleEndian, generate_uid

from esophagus_suite import PRODUCT, __version__

REQUIRED_FROM_CT = (
    "AccessionNumber",
    "FrameOfReferenceUID",
    "PatientBirthDate",
    "PatientID",
    "PatientName",
    "PatientSex",
    "PositionReferenceIndicator",
    "ReferringPhysicianName",
    "StudyDate",
    "StudyID",
    "StudyInstanceUID",
    "StudyTime",
)


def new_uid() -> UID:
    return generate_uid(prefix=None)  # derived from a UUID, so it needs no registered root


def item(**values: object) -> Dataset:
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def date_and_time() -> tuple[str, str]:
    now = datetime.now()
    return f"{now:%Y%m%d}", f"{now:%H%M%S}"


def decimal_strings(values: list[float], places: int) -> list[str]:
    """Fixed-point text, which stays within DICOM's 16 characters where `repr` does not."""
    return [f"{value:z.{places}f}".rstrip("0").rstrip(".") for value in values]


def give_new_identity(dataset: Dataset, series_uid: UID) -> None:
    dataset.SOPInstanceUID = new_uid()
    dataset.SeriesInstanceUID = series_uid
    dataset.InstanceCreationDate, dataset.InstanceCreationTime = date_and_time()
    dataset.Manufacturer = dataset.ManufacturerModelName = PRODUCT
    dataset.SoftwareVersions = __version__


def save(dataset: Dataset, path: Path) -> None:
    """In implicit VR: every system reads it, and only it holds contours over 64 kB."""
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    dataset.preamble = bytes(128)
    dcmwrite(path, dataset, enforce_file_format=True)  # `save_as` refuses a big-endian original
