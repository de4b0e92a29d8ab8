"""Test files, written with pydicom alone so that they owe nothing to the code under test."""

import shutil
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import (
    CTImageStorage,
    EnhancedCTImageStorage,
    ExplicitVRLittleEndian,
    RTDoseStorage,
    RTStructureSetStorage,
    generate_uid,
)

from esophagus_suite.contour import Contour
from esophagus_suite.geometry.grid import Grid

SMALL = Grid((24, 20, 8), (1.0, 1.5, 3.0), (-10.0, -20.0, 30.0))
TALL = Grid((64, 64, 80), (1.0, 1.0, 3.0), (0.0, 0.0, 0.0))
PATIENT_NAME = "Müller^Jörg"


def voxels_of(image):
    return sitk.GetArrayFromImage(getattr(image, "mask", image))


def noise_ct(grid=SMALL):
    return grid.image(np.random.default_rng(0).integers(-1000, 1000, grid.shape, np.int16))


def tube(grid=TALL, radius_mm=7.0, slices=slice(5, 75), shift_mm=0.0):
    """A gently winding organ. The radius and the shift may differ by slice."""
    z, y, x = np.indices(grid.shape) * np.reshape(grid.spacing[::-1], (3, 1, 1, 1))
    radius_mm, shift_mm = (np.reshape(each, (-1, 1, 1)) for each in (radius_mm, shift_mm))
    voxels = np.zeros(grid.shape, bool)
    voxels[slices] = (
        np.hypot(x - 30 - 4 * np.sin(z / 40) - shift_mm, y - 26 - z / 25) < radius_mm
    )[slices]
    return voxels


def contour(voxels, grid=TALL, name="Esophagus"):
    return Contour(grid.image(voxels), name)


def dataset(**values):
    result = Dataset()
    result.update(values)
    return result


def save(data, path):
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path


def write_dicom_ct(image, folder, **overrides):
    """Files are named and numbered in no spatial order. Returns them from the first slice up."""
    x_mm, y_mm, z_mm = image.GetSpacing()
    shared = {
        "SpecificCharacterSet": "ISO_IR 100",
        "SOPClassUID": CTImageStorage,
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "PatientName": PATIENT_NAME,
        "PatientID": "P1",
        "StudyInstanceUID": generate_uid(),
        "SeriesInstanceUID": generate_uid(),
        "FrameOfReferenceUID": generate_uid(),
        "ImageOrientationPatient": [
            f"{v:.8f}" for v in np.reshape(image.GetDirection(), (3, 3)).T[:2].ravel()
        ],
        "PixelSpacing": [f"{y_mm:.8f}", f"{x_mm:.8f}"],
        "SliceThickness": f"{z_mm:.3f}",
        "RescaleSlope": 1,
        "RescaleIntercept": -1024,
    } | overrides
    paths = []
    for index, number in enumerate(np.random.default_rng(0).permutation(image.GetDepth()).tolist()):
        data = dataset(**shared, InstanceNumber=number)
        data.ImagePositionPatient = [
            f"{v:.6f}" for v in image.TransformIndexToPhysicalPoint((0, 0, index))
        ]
        stored = (sitk.GetArrayViewFromImage(image)[index] - shared["RescaleIntercept"]) / shared[
            "RescaleSlope"
        ]
        data.set_pixel_data(stored.astype(np.int16), "MONOCHROME2", 16)
        paths.append(save(data, folder / f"{number}.dcm"))
    return paths


def box(x0, x1, y0, y1, z):
    return [(x0, y0, z), (x1, y0, z), (x1, y1, z), (x0, y1, z)]


def write_structure_set(path, scan, rois, kind="CLOSED_PLANAR", **overrides):
    """`rois` maps names to polygons in voxel indices. The three sequences differ in order."""
    header, numbers = scan.series.header, {name: 10 + 3 * i for i, name in enumerate(rois)}
    frame = header.FrameOfReferenceUID

    def item(polygon):
        points = [f"{v:.4f}" for v in scan.grid.to_points(polygon).ravel()]
        return dataset(
            ContourGeometricType=kind if len(polygon) > 1 else "POINT",
            NumberOfContourPoints=len(polygon),
            ContourData=points,
        )

    series = dataset(SeriesInstanceUID=header.SeriesInstanceUID)
    study = dataset(RTReferencedSeriesSequence=[series])
    values = {
        "SpecificCharacterSet": "ISO_IR 100",
        "SOPClassUID": RTStructureSetStorage,
        "SOPInstanceUID": generate_uid(),
        "SeriesInstanceUID": generate_uid(),
        "Modality": "RTSTRUCT",
        "PatientName": PATIENT_NAME,
        "PatientID": header.PatientID,
        "StructureSetLabel": "Plan",
        "ReferencedFrameOfReferenceSequence": [
            dataset(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])
        ],
        "StructureSetROISequence": [
            dataset(ROINumber=number, ROIName=name, ReferencedFrameOfReferenceUID=frame)
            for name, number in numbers.items()
        ],
        "ROIContourSequence": [
            dataset(ReferencedROINumber=numbers[name], ContourSequence=list(map(item, polygons)))
            for name, polygons in reversed(rois.items())
            if polygons
        ],
        "RTROIObservationsSequence": [
            dataset(
                ObservationNumber=number,
                ReferencedROINumber=number,
                RTROIInterpretedType="AVOIDANCE",
            )
            for number in numbers.values()
        ],
    }
    return save(dataset(**values | overrides), path)


def edit(path, **values):
    """Set a file's elements; None removes one."""
    data = pydicom.dcmread(path)
    for keyword, value in values.items():
        if value is None:
            delattr(data, keyword)
        else:
            setattr(data, keyword, value)
    data.save_as(path)
    return path


def zipped(folder, path):
    return Path(shutil.make_archive(str(path.with_suffix("")), "zip", folder))


def merge_into_enhanced(paths, path):
    """Classic slices as one enhanced CT, its frames in no spatial order."""
    slices = [pydicom.dcmread(each) for each in sorted(paths)]
    data, stored = pydicom.dcmread(paths[0]), np.array([each.pixel_array for each in slices])

    def moved(*keywords):
        return [dataset(**{keyword: data.pop(keyword).value for keyword in keywords})]

    data.SharedFunctionalGroupsSequence = [
        dataset(
            PlaneOrientationSequence=moved("ImageOrientationPatient"),
            PixelMeasuresSequence=moved("PixelSpacing", "SliceThickness"),
            PixelValueTransformationSequence=moved("RescaleSlope", "RescaleIntercept"),
        )
    ]
    data.PerFrameFunctionalGroupsSequence = [
        dataset(PlanePositionSequence=[dataset(ImagePositionPatient=each.ImagePositionPatient)])
        for each in slices
    ]
    del data.ImagePositionPatient
    data.SOPClassUID = EnhancedCTImageStorage
    data.set_pixel_data(stored, "MONOCHROME2", 16)
    return save(data, path)


def write_dose(path, scan, grid, gray_at, **overrides):
    """`gray_at` is a function of LPS x, y and z."""
    points = grid.to_points(np.indices(grid.shape).reshape(3, -1).T[:, ::-1])
    data = dataset(
        SOPClassUID=RTDoseStorage,
        Modality="RTDOSE",
        PatientID=scan.series.header.PatientID,
        FrameOfReferenceUID=scan.series.frame_of_reference,
        ImagePositionPatient=list(grid.origin),
        ImageOrientationPatient=np.reshape(grid.direction, (3, 3)).T[:2].ravel().tolist(),
        PixelSpacing=[grid.spacing[1], grid.spacing[0]],
        DoseUnits="GY",
        DoseType="PHYSICAL",
        DoseSummationType="PLAN",
        DoseGridScaling=0.002,
    )
    normal = np.cross(*np.reshape(data.ImageOrientationPatient, (2, 3)))
    data.GridFrameOffsetVector = (np.arange(grid.size[2]) * (normal @ grid.steps[:, 2])).tolist()
    stored = np.rint(gray_at(*points.T) / 0.002).reshape(grid.shape)
    data.set_pixel_data(stored.astype(np.uint16), "MONOCHROME2", 16)
    data.update(overrides)
    return save(data, path)
