"""Opening DICOM into the scene, and finding a volume's DICOM series again."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
from pydicom.dataset import Dataset

from esophagus_suite.dicom.datasets import is_export, locate, read_dataset
from esophagus_suite.dicom.dose import Dose
from esophagus_suite.dicom.exports import DicomExport, Drawn, open_drawn
from esophagus_suite.dicom.series import Series
from esophagus_suite.dicom.structure_set import StructureSet
from esophagus_suite.errors import InputError, UnknownStructureError
from esophagus_suite.files.contours import contour_in
from esophagus_suite.files.scans import Scan, check_hounsfield_units, read_dose
from esophagus_suite.geometry.grid import Grid, along_patient_axes
from esophagus_suite.slicer_bridge import nodes

# Attributes of a volume that was opened here. Saved scenes hold them, so they never change.
_FOLDER = "EsophagusSuite.DicomFolder"
_FIRST_FILE = "EsophagusSuite.FirstFile"
STRUCTURE_SET = "EsophagusSuite.StructureSet"


@dataclass(frozen=True)
class Opened:
    volume: slicer.vtkMRMLScalarVolumeNode
    segmentations: list[slicer.vtkMRMLSegmentationNode]
    notes: list[str]


def open_folder(folder: Path, series_uid: str | None = None) -> Opened:
    """Add the CT of a folder or zip, and a segmentation for each RTSTRUCT or SEG drawn on it."""
    if not (folder.exists() and is_export(folder)):
        raise InputError(f"{folder} is not a folder or a zip")
    export = DicomExport(folder.resolve())
    series = export.series(series_uid)
    image = series.read_image()
    check_hounsfield_units(image, str(folder))
    volume = nodes.add_ct(image, f"{series.header.get('PatientID', '')} CT".strip())
    volume.SetAttribute(_FOLDER, str(folder.resolve()))
    volume.SetAttribute(nodes.SERIES, str(series.header.SeriesInstanceUID))
    volume.SetAttribute(_FIRST_FILE, str(series.slices[0].file))

    opened, structure_sets = Opened(volume, [], list(series.notes)), []
    for file in export.files("RTSTRUCT") + export.files("SEG"):
        try:
            if (source := open_drawn(file)).names_another_series(series):
                raise InputError("it was drawn on another series")
            _add_contours(source, Scan(image, series), opened)
        except InputError as error:
            opened.notes.append(f"{file.name} was not opened: {error}.")
        else:
            structure_sets += [file] * isinstance(source, StructureSet)
    if len(structure_sets) == 1:  # offered for adding to only while there is no choice to make
        volume.SetAttribute(STRUCTURE_SET, str(structure_sets[0]))
    return opened


def dose_on(volume: slicer.vtkMRMLScalarVolumeNode, path: Path) -> Dose:
    """An RTDOSE for `compare`, if it belongs to the series that the volume still is."""
    scan, why_no_series = scan_of(volume)
    if scan.series is None:
        raise InputError(f"a dose cannot be matched to this volume: {why_no_series}")
    return read_dose(path, scan)


def _add_contours(source: Drawn, scan: Scan, opened: Opened) -> None:
    label = source.dataset.get("StructureSetLabel") or source.KIND
    node, problems = nodes.add_segmentation(f"{opened.volume.GetName()} {label}", opened.volume), []
    for index, name in enumerate(source.names):
        try:
            contour = contour_in(source, index, scan)
        except UnknownStructureError:
            continue  # points and empty structures have nothing to show
        except InputError as error:
            problems.append(error)
            opened.notes.append(f"{name} was not opened: {error}.")
        else:
            nodes.add_segment(node, contour)
            opened.notes.extend(
                f"{name}: {each}" for each in contour.notes if each not in scan.notes
            )
    if not node.GetSegmentation().GetNumberOfSegments():
        slicer.mrmlScene.RemoveNode(node)
        del opened.notes[len(opened.notes) - len(problems) :]
        raise problems[0] if problems else InputError("it has no closed contours")
    node.GetDisplayNode().SetOpacity2DFill(0)
    opened.segmentations.append(node)


def _database_files(volume: slicer.vtkMRMLScalarVolumeNode) -> list[Path]:
    uids = (volume.GetAttribute("DICOM.instanceUIDs") or "").split()
    files = [slicer.dicomDatabase.fileForInstance(uid) for uid in uids]
    return [Path(file) for file in files] if all(files) else []


def describe(volume: slicer.vtkMRMLScalarVolumeNode) -> str:
    """Whose scan this is, for the screen."""
    own = volume.GetAttribute(_FIRST_FILE)
    files = [Path(own)] if own else _database_files(volume)
    if not files:
        return "Not from DICOM: the patient is unknown."
    try:
        header = read_dataset(locate(files[0]))
    except (InputError, OSError):
        return "Its DICOM files cannot be read: the patient is unknown."
    if own and header.get("SeriesInstanceUID") != volume.GetAttribute(nodes.SERIES):
        return "Its DICOM files have been replaced: the patient is unknown."
    return describe_header(header)


def describe_header(header: Dataset) -> str:
    name = str(header.get("PatientName") or "No name").replace("^", " ").strip()
    series = [str(header.get(key) or "") for key in ("SeriesNumber", "SeriesDescription")]
    date = header.get("StudyDate") or ""
    return (
        f"{name} (ID {header.get('PatientID') or 'missing'})\n"
        f"Series {' '.join(series).strip() or '…' + header.SeriesInstanceUID[-8:]}"
        + (f", {date[:4]}-{date[4:6]}-{date[6:]}" if date else "")
    )


def scan_of(volume: slicer.vtkMRMLScalarVolumeNode) -> tuple[Scan, str]:
    """The volume, with its series if it still is that series; otherwise with the reason why not.

    Cropping, resampling and cloning all keep a volume's attributes, so the voxels are compared.
    """
    image = nodes.image_of(volume)
    try:
        series = _series_of(volume)
        original = series.read_image()
    except (InputError, OSError) as error:
        return Scan(image), str(error)
    now, then = along_patient_axes(image), along_patient_axes(original)
    if not Grid.of(now).matches(Grid.of(then)):
        return Scan(image), "it was cropped, resampled or moved since it was loaded"
    planes = zip(*map(sitk.GetArrayViewFromImage, (now, then)), strict=True)
    if any(np.abs(ours.astype(np.float32) - theirs).max() > 1 for ours, theirs in planes):
        return Scan(image), "its values differ from those of its DICOM files"
    return Scan(image, series), ""


def scan_with_origin(volume: slicer.vtkMRMLScalarVolumeNode) -> Scan:
    """With the series that it came from, changed or not: enough to tell another patient's files."""
    image = nodes.image_of(volume)
    try:
        return Scan(image, _series_of(volume))
    except (InputError, OSError):
        return Scan(image)


def _series_of(volume: slicer.vtkMRMLScalarVolumeNode) -> Series:
    if folder := volume.GetAttribute(_FOLDER):
        return DicomExport(Path(folder)).series(volume.GetAttribute(nodes.SERIES))
    if not (files := _database_files(volume)):
        raise InputError("it has no DICOM files")
    return DicomExport(files[0].parent, files).series(read_dataset(files[0]).SeriesInstanceUID)
