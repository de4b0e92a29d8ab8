"""Building an RTSTRUCT: a new one, or a copy of the clinic's with one structure more."""

from copy import deepcopy
from pathlib import Path

import numpy as np
from pydicom.dataset import Dataset
from pydicom.uid import CTImageStorage, RTStructureSetStorage

from esophagus_suite import PRODUCT, anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.dicom.datasets import parsing
from esophagus_suite.dicom.new_objects import (
    date_and_time,
    decimal_strings,
    give_new_identity,
    item,
    new_uid,
)
from esophagus_suite.dicom.series import Series
from esophagus_suite.dicom.structure_set import StructureSet
from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import cropped, mask_on
from esophagus_suite.geometry.outlines import outlines

_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # what planning systems expect in a study reference
_REQUIRED_FROM_CT = (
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
    contour: Contour,
    series: Series,
    add_to: Path | None = None,
) -> Dataset:
    if not (series.frame_of_reference and series.header.get("StudyInstanceUID")):
        raise InputError("the CT names no frame of reference or study for a structure set to cite")
    if contour.frame_of_reference not in ("", series.frame_of_reference):
        raise InputError("the contour belongs to another CT: the frames of reference differ")
    dataset = _copy_of(add_to, series, contour.name) if add_to else _empty_set(series)
    give_new_identity(dataset, new_uid())
    dataset.StructureSetDate, dataset.StructureSetTime = date_and_time()
    dataset.ApprovalStatus = "UNAPPROVED"
    if not contour.name.isascii():
        dataset.decode()
        dataset.SpecificCharacterSet = "ISO_IR 192"
    _add_roi(dataset, contour, series)
    return dataset


def _slice_reference(uid: str) -> Dataset:
    return item(ReferencedSOPClassUID=CTImageStorage, ReferencedSOPInstanceUID=uid)


def _empty_set(series: Series) -> Dataset:
    ct = series.header
    slices = item(
        SeriesInstanceUID=ct.SeriesInstanceUID,
        ContourImageSequence=[
            _slice_reference(uid) for uid in (each.uid for each in series.slices)
        ],
    )
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=ct.StudyInstanceUID,
        RTReferencedSeriesSequence=[slices],
    )
    frame = item(FrameOfReferenceUID=series.frame_of_reference, RTReferencedStudySequence=[study])
    dataset = item(
        **dict.fromkeys(_REQUIRED_FROM_CT),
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
    with parsing(Path("the CT's header")):
        for keyword in _REQUIRED_FROM_CT + _OPTIONAL_FROM_CT:
            if keyword in ct:
                dataset.add(deepcopy(ct[keyword]))
    return dataset


def _copy_of(path: Path, series: Series, name: str) -> Dataset:
    original = StructureSet(path)
    dataset = original.dataset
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
    return dataset


def _add_roi(dataset: Dataset, contour: Contour, series: Series) -> None:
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
    )
    if contour.made_by:
        roi.ROIDescription = contour.made_by.encode("ascii", "replace").decode()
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
            ContourSequence=_contour_items(contour, series),
        )
    )


def _contour_items(contour: Contour, series: Series) -> list[Dataset]:
    if series.uneven or series.slices[0].frame:
        raise InputError("not yet")
    box, _ = cropped(contour.mask)
    indices = series.grid.to_indices(box.corners()).round().astype(int)
    start, stop = indices.min(axis=0), indices.max(axis=0) + 1
    if not series.grid.shares_lattice(box) or (start < 0).any() or (stop > series.grid.size).any():
        raise InputError("the contour is not on the grid of this DICOM series")
    part, items = series.grid.part(start, stop), []
    for index, plane in enumerate(mask_on(contour.mask, part)):
        for polygon in outlines(plane):
            points = part.to_points(np.column_stack([polygon, np.full(len(polygon), index)]))
            items.append(
                item(
                    ContourImageSequence=[_slice_reference(series.slices[start[2] + index].uid)],
                    ContourGeometricType="CLOSED_PLANAR",
                    NumberOfContourPoints=len(points),
                    ContourData=decimal_strings(points.ravel().tolist(), 4),
                )
            )
    return items
