"""Building a binary DICOM SEG of one contour."""

import highdicom as hd
import numpy as np
from pydicom.dataset import Dataset
from pydicom.sr.coding import Code

from esophagus_suite import PRODUCT, __version__, anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.dicom.datasets import File, parsing, read_dataset
from esophagus_suite.dicom.new_objects import REQUIRED_FROM_CT, new_uid
from esophagus_suite.dicom.series import Series
from esophagus_suite.geometry.grid import mask_on

_ANATOMY = Code("123037004", "SCT", "Anatomical Structure")
_ESOPHAGUS = Code(anatomy.SNOMED_CODE, "SCT", "Esophagus")
_TISSUE = Code("85756007", "SCT", "Tissue")
_NETWORK = Code("123110", "DCM", "Artificial Intelligence")
_TRACED = Code("123109", "DCM", "Manual Processing")


def build_segmentation(contour: Contour, series: Series) -> Dataset:
    sources = [_source(file) for file in dict.fromkeys(each.file for each in series.slices)]
    affine = np.eye(4)
    affine[:3] = np.column_stack([series.grid.steps[:, ::-1], series.grid.origin])
    volume = hd.Volume(
        mask_on(contour.mask, series.grid), affine, "PATIENT", series.frame_of_reference
    )
    with parsing("the CT's header"):
        return hd.seg.Segmentation(
            sources,
            volume,
            "BINARY",
            [_description(contour)],
            series_instance_uid=new_uid(),
            series_number=901,
            sop_instance_uid=new_uid(),
            instance_number=1,
            manufacturer=PRODUCT,
            manufacturer_model_name=PRODUCT,
            software_versions=__version__,
            device_serial_number="0",
            content_label="UNREVIEWED",
            series_description=f"{PRODUCT}, unreviewed",
            specific_character_set="ISO_IR 192",
        )


def _source(file: File) -> Dataset:
    dataset = read_dataset(file)
    with parsing(file):
        del dataset.PixelData
        dataset.decode()
        for keyword in REQUIRED_FROM_CT:  # anonymisers drop them, and highdicom needs them
            dataset.setdefault(keyword, None)
    return dataset


def _description(contour: Contour) -> hd.seg.SegmentDescription:
    description = hd.seg.SegmentDescription(
        segment_number=1,
        segment_label=contour.name,
        segmented_property_category=_ANATOMY if contour.is_esophagus else _TISSUE,
        segmented_property_type=_ESOPHAGUS if contour.is_esophagus else _TISSUE,
        algorithm_type="AUTOMATIC" if contour.automatic else "SEMIAUTOMATIC",
        algorithm_identification=hd.AlgorithmIdentificationSequence(
            PRODUCT, _NETWORK if contour.automatic else _TRACED, __version__
        ),
        display_color=hd.color.CIELabColor.from_rgb(*contour.colour),
    )
    description.SegmentDescription = contour.provenance
    return description
