"""Masks in NIfTI, NRRD and Slicer's .seg.nrrd."""

from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite import anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError
from esophagus_suite.files.images import image_stem, read_image, write_image
from esophagus_suite.geometry.grid import Grid

AUTOMATIC_TAG = "EsophagusSuite.Automatic"  # on a Slicer segment; its value says what made it
_MOST_LABELS = 1000
_NOTES = "ITK_FileNotes"  # NIfTI's description of up to 79 bytes, and a field of its own in NRRD
_AUTOMATIC_NOTE = "AUTOMATIC "


@dataclass(frozen=True)
class _Label:
    name: str
    value: float
    layer: int = 0
    automatic: bool = False
    coded_as_esophagus: bool = False


def read_label(path: Path, structure: str | None) -> Contour:
    image = read_image(path)
    header = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    if labels := _segments(header, image.GetNumberOfComponentsPerPixel(), path):
        label = labels[0]
        if len(labels) > 1 or structure is not None:
            label = labels[anatomy.find_structure([each.name for each in labels], structure)]
        if len(labels) == 1:  # as for any image of one label, unless its name says otherwise
            label = replace(label, coded_as_esophagus=True)
    else:
        label = _plain_label(
            image, path, structure, header.get(_NOTES, "").startswith(_AUTOMATIC_NOTE)
        )
    if image.GetNumberOfComponentsPerPixel() > 1:
        image = sitk.VectorIndexSelectionCast(image, label.layer)
    mask = Grid.of(image).image(sitk.GetArrayViewFromImage(image) == label.value)
    automatic = label.automatic or anatomy.is_marked_automatic(label.name)
    return Contour(mask, label.name, automatic, coded_as_esophagus=label.coded_as_esophagus)


def _segments(header: dict[str, str], layers: int, path: Path) -> list[_Label]:
    prefixes = takewhile(lambda each: f"{each}Name" in header, (f"Segment{i}_" for i in count()))
    labels = []
    for index, prefix in enumerate(prefixes):
        # Files from before Slicer 4.11 have a layer for each segment and name neither number.
        value, layer = (
            header.get(f"{prefix}LabelValue", "1"),
            header.get(f"{prefix}Layer", str(index)),
        )
        if not (value.isdecimal() and layer.isdecimal() and int(layer) < layers):
            raise InputError(f"{path} has a damaged table of segments")
        tags = header.get(f"{prefix}Tags", "")
        labels.append(
            _Label(
                header[f"{prefix}Name"],
                int(value),
                int(layer),
                AUTOMATIC_TAG in tags,
                anatomy.SLICER_TYPE in tags,
            )
        )
    return labels


def _plain_label(image: sitk.Image, path: Path, structure: str | None, automatic: bool) -> _Label:
    voxels = sitk.GetArrayViewFromImage(image)
    values = np.unique(voxels[voxels != 0])
    whole = np.isfinite(values).all() and (values > 0).all() and (values % 1 == 0).all()
    if voxels.ndim != 3 or len(values) > _MOST_LABELS or not whole:
        raise InputError(f"{path} is not a label image: labels are a few positive whole numbers")
    numbers = [str(int(value)) for value in values]
    stem = image_stem(path) or path.stem
    if len(values) > 1:
        if structure is None or structure not in numbers:
            raise InputError(
                f"{path} has several labels and no names; give --structure one of: "
                + ", ".join(numbers)
            )
        return _Label(f"Label {structure}", int(structure), automatic=automatic)
    says_what = anatomy.is_esophagus(stem) or anatomy.names_another_structure(stem)
    name = stem if says_what or structure == stem else anatomy.ESOPHAGUS
    if structure is not None and structure not in numbers:
        anatomy.find_structure([name], structure)
    return _Label(name, values[0] if len(values) else 1, automatic=automatic)


def write_label(contour: Contour, path: Path) -> None:
    image = Grid.of(contour.mask).image(sitk.GetArrayViewFromImage(contour.mask) != 0)
    notes = _AUTOMATIC_NOTE * contour.automatic + contour.made_by
    header = {_NOTES: notes.encode("ascii", "replace").decode()[:79]} if notes else {}
    if path.name.lower().endswith(".seg.nrrd"):
        header |= _segment_header(contour)
    for key, value in header.items():
        image.SetMetaData(key, value)
    write_image(image, path)


def _segment_header(contour: Contour) -> dict[str, str]:
    tags = [f"{AUTOMATIC_TAG}:{contour.made_by}"] if contour.automatic else []
    if contour.is_esophagus:
        tags.append(f"TerminologyEntry:{anatomy.SLICER_TERMINOLOGY}")
    return {
        "Segment0_ID": "Segment_1",
        "Segment0_Name": contour.name,
        "Segment0_LabelValue": "1",
        "Segment0_Layer": "0",
        "Segment0_Color": " ".join(f"{part / 255:.6f}" for part in contour.colour),
        "Segment0_Extent": " ".join(f"0 {length - 1}" for length in contour.mask.GetSize()),
        "Segment0_Tags": "|".join(tags) + "|",
        "Segmentation_MasterRepresentation": "Binary labelmap",
        "Segmentation_ContainedRepresentationNames": "Binary labelmap|",
        "Segmentation_ReferenceImageExtentOffset": "0 0 0",
    }
