"""Masks in NIfTI, NRRD and Slicer's .seg.nrrd."""

import re
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite import PRODUCT, anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError
from esophagus_suite.files.images import (
    header_fields,
    image_stem,
    metadata,
    read_image,
    write_image,
)
from esophagus_suite.geometry.grid import Grid

AUTOMATIC_TAG = "EsophagusSuite.Automatic"  # on a Slicer segment; its value says what made it
_MOST_LABELS = 1000
_NOTES = "ITK_FileNotes"  # NIfTI's description, and a field of its own in NRRD
_LONGEST_NOTE = 79  # in NIfTI
_AUTOMATIC_NOTE = "AUTOMATIC "


@dataclass(frozen=True)
class _Label:
    name: str
    value: float
    layer: int = 0
    automatic: bool = False
    coded_as_esophagus: bool = False
    made_by: str = ""


class LabelImage:
    """All the labels of a file, which is read once. Labels without names go by their numbers."""

    def __init__(self, path: Path) -> None:
        self.path, self._image = path, read_image(path)
        header = metadata(self._image)
        segments = _segments(header, self._image.GetNumberOfComponentsPerPixel(), path)
        self._labels = segments or _plain_labels(self._image, path, header.get(_NOTES, ""))
        self.names = [label.name for label in self._labels]
        self.has_names = bool(segments)

    def find(self, structure: str | None) -> int:
        """The index of `structure`: a name or a label's number, by default the esophagus."""
        if len(self.names) == 1 and structure is None:
            return 0
        numbers = [str(int(label.value)) for label in self._labels]
        if not self.has_names and structure in numbers:
            return numbers.index(structure)
        if self.has_names:
            return anatomy.find_structure(self.names, structure)
        if len(numbers) > 1:
            raise InputError(
                f"{self.path} has several labels and no names; give --structure one of: "
                + ", ".join(numbers)
            )
        if structure == _stem(self.path):
            self.names = [structure]
        return anatomy.find_structure(self.names, structure)

    def contour(self, index: int) -> Contour:
        label, name = self._labels[index], self.names[index]
        voxels = sitk.GetArrayViewFromImage(self._image)
        voxels = voxels[..., label.layer] if voxels.ndim == 4 else voxels
        return Contour(
            Grid.of(self._image).image(voxels == label.value),
            name,
            automatic=label.automatic or anatomy.is_marked_automatic(name),
            made_by=label.made_by if label.made_by.startswith(PRODUCT) else "",
            # A lone segment is an esophagus like any lone label, unless its name says otherwise.
            coded_as_esophagus=label.coded_as_esophagus
            or (self.has_names and len(self.names) == 1),
        )


def _stem(path: Path) -> str:
    return image_stem(path) or path.stem


def _segments(header: dict[str, str], layers: int, path: Path) -> list[_Label]:
    prefixes = takewhile(lambda each: f"{each}Name" in header, (f"Segment{i}_" for i in count()))
    labels = []
    for index, prefix in enumerate(prefixes):
        # Files from before Slicer 4.11 have a layer for each segment and name neither number.
        value, layer = (
            header.get(f"{prefix}LabelValue", "1"),
            header.get(f"{prefix}Layer", str(index)),
        )
        if not (value.isdecimal() and int(value) > 0 and layer.isdecimal() and int(layer) < layers):
            raise InputError(f"{path} has a damaged table of segments")
        tags = header.get(f"{prefix}Tags", "")
        labels.append(
            _Label(
                header[f"{prefix}Name"],
                int(value),
                int(layer),
                AUTOMATIC_TAG in tags,
                anatomy.SLICER_TYPE in tags,
                tags.partition(f"{AUTOMATIC_TAG}:")[2].partition("|")[0] or header.get(_NOTES, ""),
            )
        )
    stated = {key.partition("_")[0] for key in header if re.match(r"Segment\d+_", key)}
    distinct = {(each.layer, each.value) for each in labels}
    numbered = {f"{segment}_LabelValue" in header for segment in stated}
    if not len(stated) == len(distinct) == len(labels) or len(numbered) > 1:
        raise InputError(f"{path} has a damaged table of segments")
    return labels


def _plain_labels(image: sitk.Image, path: Path, notes: str) -> list[_Label]:
    voxels = sitk.GetArrayViewFromImage(image)
    values = np.unique(np.concatenate([plane[plane != 0] for plane in voxels]))
    whole = np.isfinite(values).all() and (values > 0).all() and (values % 1 == 0).all()
    if voxels.ndim != 3 or len(values) > _MOST_LABELS or not whole:
        raise InputError(f"{path} is not a label image: labels are a few positive whole numbers")
    stem = _stem(path)
    says_what = anatomy.is_esophagus(stem) or anatomy.names_another_structure(stem)
    label = _Label(
        stem if says_what else anatomy.ESOPHAGUS,
        values[0] if len(values) else 1,
        automatic=notes.startswith(_AUTOMATIC_NOTE),
        made_by=notes.removeprefix(_AUTOMATIC_NOTE),
    )
    if len(values) <= 1:
        return [label]
    return [replace(label, name=f"Label {int(value)}", value=value) for value in values]


def is_our_mask(path: Path) -> bool:
    header = header_fields(path, _NOTES, "Segment1_Name")
    notes = header.get(_NOTES, "").removeprefix(_AUTOMATIC_NOTE)
    return notes.startswith(PRODUCT) and "Segment1_Name" not in header


def write_label(contour: Contour, path: Path) -> None:
    image = Grid.of(contour.mask).image(sitk.GetArrayViewFromImage(contour.mask) != 0)
    notes = _AUTOMATIC_NOTE * contour.automatic + contour.provenance
    if len(notes) > _LONGEST_NOTE and ".nii" in path.name.lower():
        notes = f"{notes[: _LONGEST_NOTE - 20]}...{notes[-17:]}"  # the end says "unreviewed"
    header = {_NOTES: notes.encode("ascii", "replace").decode()}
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
