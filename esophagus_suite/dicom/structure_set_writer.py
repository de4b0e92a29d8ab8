"""Building an RTSTRUCT: a new one, or a copy of the clinic's with one structure more."""

from copy import deepcopy

import numpy as np
from numpy.typing import NDArray
from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset
from pydicom.uid import RTStructureSetStorage

from esophagus_suite import PRODUCT, anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.dicom.datasets import parsing
from esophagus_suite.dicom.new_objects import (
    REQUIRED_FROM_CT,
    date_and_time,
    decimal_strings,
    give_new_identity,
    item,
    new_uid,
)
from esophagus_suite.dicom.series import Series
from esophagus_suite.dicom.slices import Slice
from esophagus_suite.dicom.structure_set import StructureSet
from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import cropped, mask_on
from esophagus_suite.geometry.outlines import outlines

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # what planning systems expect in a study reference
_OPTIONAL_FROM_CT = ("IssuerOfPatientID", "SpecificCharacterSet", "StudyDescription")
_OF_THE_ORIGINAL_ALONE = (
    "DeviceSerialNumber",
    "DigitalSignaturesSequence",
    "InstanceCreatorUID",
    "ReviewDate",
    "ReviewTime",
    "ReviewerName",
    "SeriesDate",
    "SeriesTime",
    "StationName",
)


def build_structure_set(
    contour: Contour, series: Series, add_to: StructureSet | None = None
) -> Dataset:
    images = [_slice_reference(series, each) for each in series.slices]
    dataset = _copy_of(add_to, series, contour.name) if add_to else _empty_set(series, images)
    give_new_identity(dataset, new_uid())
    dataset.StructureSetDate, dataset.StructureSetTime = date_and_time()
    dataset.ApprovalStatus = "UNAPPROVED"
    if not contour.name.isascii():
        dataset.decode()
        dataset.SpecificCharacterSet = "ISO_IR 192"
    _add_roi(dataset, contour, series, images)
    return dataset


def _slice_reference(series: Series, of: Slice) -> Dataset:
    frame = {"ReferencedFrameNumber": of.frame} if of.frame else {}
    return item(
        ReferencedSOPClassUID=series.header.SOPClassUID, ReferencedSOPInstanceUID=of.uid, **frame
    )


def _empty_set(series: Series, images: list[Dataset]) -> Dataset:
    ct = series.header
    slices = item(SeriesInstanceUID=ct.SeriesInstanceUID, ContourImageSequence=images)
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=ct.StudyInstanceUID,
        RTReferencedSeriesSequence=[slices],
    )
    frame = item(FrameOfReferenceUID=series.frame_of_reference, RTReferencedStudySequence=[study])
    dataset = item(
        **dict.fromkeys(REQUIRED_FROM_CT),
        SOPClassUID=RTStructureSetStorage,
        Modality="RTSTRUCT",
        SeriesNumber=900,
        InstanceNumber=1,
        OperatorsName=None,
        SeriesDescription=f"{PRODUCT}, unreviewed",
        StructureSetLabel=PRODUCT,
        StructureSetDescription="Research software, not a medical device. Review before use.",
        ReferencedFrameOfReferenceSequence=[frame],
        StructureSetROISequence=[],
        ROIContourSequence=[],
        RTROIObservationsSequence=[],
    )
    with parsing("the CT's header"):
        for keyword in REQUIRED_FROM_CT + _OPTIONAL_FROM_CT:
            if keyword in ct:
                dataset.add(deepcopy(ct[keyword]))
    return dataset


def _copy_of(original: StructureSet, series: Series, name: str) -> Dataset:
    path, dataset = original.path, original.dataset
    with parsing(path):
        dataset.walk(lambda _, element: None)  # parses every value, so that damage shows here
    original.check_belongs_to(series)
    if original.names_another_series(series):
        raise InputError(f"{path} was drawn on another series than this CT")
    if name.casefold() in map(str.casefold, original.names):
        raise InputError(f"{path} already has a structure named {name!r}; choose another name")
    dataset.PredecessorStructureSetSequence = [
        item(
            ReferencedSOPClassUID=RTStructureSetStorage,
            ReferencedSOPInstanceUID=dataset.SOPInstanceUID,
        )
    ]
    for keyword in _OF_THE_ORIGINAL_ALONE:
        dataset.pop(keyword, None)
    dataset.setdefault("ROIContourSequence", [])  # some systems omit it if nothing is drawn yet
    return dataset


def _add_roi(dataset: Dataset, contour: Contour, series: Series, images: list[Dataset]) -> None:
    observations = dataset.RTROIObservationsSequence
    # Above every number in use, also those that only one of the three sequences has.
    taken = [roi.ROINumber for roi in dataset.StructureSetROISequence]
    taken += [each.ReferencedROINumber for each in (*dataset.ROIContourSequence, *observations)]
    taken += [each.get("ObservationNumber") or 0 for each in observations]
    number = max(taken, default=0) + 1

    roi = item(
        ROINumber=number,
        ReferencedFrameOfReferenceUID=series.frame_of_reference,
        ROIName=contour.name,
        # Whoever drew a mask, its outlines are traced here.
        ROIGenerationAlgorithm="AUTOMATIC" if contour.automatic else "SEMIAUTOMATIC",
        ROIDescription=contour.provenance.encode("ascii", "replace").decode(),
    )
    observation = item(
        ObservationNumber=number,
        ReferencedROINumber=number,
        RTROIInterpretedType=contour.roi_type or anatomy.roi_type(contour.name),
        ROIInterpreter=None,
    )
    if contour.is_esophagus:
        observation.RTROIIdentificationCodeSequence = [
            item(CodeValue=anatomy.FMA_CODE, CodingSchemeDesignator="FMA", CodeMeaning="Esophagus")
        ]
    dataset.StructureSetROISequence.append(roi)
    observations.append(observation)
    dataset.ROIContourSequence.append(
        item(
            ReferencedROINumber=number,
            ROIDisplayColor=list(contour.colour),
            ContourSequence=_contour_items(contour, series, images),
        )
    )


def _contour_items(contour: Contour, series: Series, images: list[Dataset]) -> list[Dataset]:
    box, _ = cropped(contour.mask)
    indices = series.grid.to_indices(box.corners()).round().astype(int)
    start, stop = indices.min(axis=0), indices.max(axis=0) + 1
    if not series.grid.shares_lattice(box) or (start < 0).any() or (stop > series.grid.size).any():
        raise InputError("the contour is not on the grid of this DICOM series")
    part, items = series.grid.part(start, stop), []
    polygons = dict(enumerate(outlines(mask_on(contour.mask, part)), start[2]))
    for image, height in zip(images, series.places[:, 2].tolist(), strict=True):
        for polygon in polygons.get(round(height), []):
            points = part.to_points(np.column_stack([polygon, [height - start[2]] * len(polygon)]))
            items.append(_contour_item(points, image))
    if not items:
        raise InputError(f"the contour {contour.name!r} lies wholly between the CT's slices")
    return items


def _contour_item(points: NDArray[np.float64], image: Dataset) -> Dataset:
    contour = item(
        ContourImageSequence=[image],
        ContourGeometricType="CLOSED_PLANAR",
        NumberOfContourPoints=len(points),
    )
    # As one text, since pydicom would make and check an object for each number.
    text = "\\".join(decimal_strings(points.ravel().tolist(), 4))
    contour.add(DataElement("ContourData", "DS", text, already_converted=True))
    return contour
