"""Other systems' files, held against independent programs."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from generated import contour, voxels_of, write_dicom_ct
from programs import dciodvfy_errors, needs, plastimatch_dvh, plastimatch_masks
from skimage.measure import points_in_poly

from esophagus_suite.errors import UnknownStructureError
from esophagus_suite.files.contours import contour_in, open_contours
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import Scan, read_ct, read_dose
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.metrics.dose import dose_figures

VENDORS = ["breast-with-dose", "eclipse", "mim", "monaco", "pinnacle"]
SEQUENCES = "StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence"


def drawn(source):
    """Each structure that has outlines; any other must be refused for having none."""
    for index in range(len(source.names)):
        if (roi := source.roi(index)).polygons:
            yield index, roi
        else:
            with pytest.raises(UnknownStructureError, match="no closed contours"):
                contour_in(source, index)


def volume_cc(mask):
    return np.count_nonzero(voxels_of(mask)) * np.prod(mask.GetSpacing()) / 1000


def polygon_volume_cc(polygons, slice_mm):
    """By the shoelace formula; a polygon that lies in another is a hole."""
    area = 0
    for polygon in polygons:
        (x, y, z), beside = polygon.T, (each for each in polygons if each is not polygon)
        around = [
            points_in_poly(polygon[:, :2], other[:, :2]).all()
            for other in beside
            if abs(other[0, 2] - z[0]) < 0.01
        ]
        area += (-1) ** sum(around) * abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    return area * slice_mm / 1000


def grid_over(source, pixel_mm):
    points = np.concatenate([each for _, roi in drawn(source) for each in roi.polygons])
    room = np.array([5.013, 5.013, 0])
    low, high = points.min(axis=0) - room, points.max(axis=0) + room
    return Grid.spanning(low, high, (pixel_mm, pixel_mm, source.slice_mm))


@pytest.mark.parametrize("vendor", VENDORS)
def test_without_the_ct_volumes_are_within_3_percent_of_the_polygons(data, vendor):
    source = open_contours(data / "vendors" / vendor)
    errors = {
        roi.name: volume_cc(contour_in(source, index).mask)
        / polygon_volume_cc(roi.polygons, source.slice_mm)
        - 1
        for index, roi in drawn(source)
    }
    assert max(map(abs, errors.values())) < 0.03


@needs("plastimatch")
@pytest.mark.parametrize("vendor", VENDORS)
def test_volumes_agree_with_plastimatch(data, vendor, tmp_path):
    source = open_contours(data / "vendors" / vendor)
    grid = grid_over(source, 1.0)
    ct = Scan(grid.image(np.zeros(grid.shape, np.uint8)))
    theirs = plastimatch_masks(source.path, ct.image, tmp_path, "--xor-contours")
    errors = {
        roi.name: volume_cc(contour_in(source, index, ct).mask)
        / volume_cc(sitk.ReadImage(theirs[roi.name.replace(" ", "_")]))
        - 1
        for index, roi in drawn(source)
    }
    assert max(map(abs, errors.values())) < 0.02


@needs("dciodvfy")
@pytest.mark.parametrize("vendor", VENDORS)
def test_adding_to_a_vendors_set_changes_nothing_else(data, vendor, tmp_path):
    source = open_contours(data / "vendors" / vendor)
    old, grid = source.dataset, grid_over(source, 8.0)
    write_dicom_ct(
        grid.image(np.resize(np.int16([-1000, 0]), grid.shape))[:, :, :4],
        tmp_path / "CT",
        PatientID=old.PatientID,
        StudyInstanceUID=old.StudyInstanceUID,
        SeriesInstanceUID=min(source.drawn_on, default="1.2.3"),
        FrameOfReferenceUID=source.roi(0).frame_of_reference,
    )
    scan = read_ct(tmp_path / "CT")
    added = contour(np.ones(scan.grid.shape, bool), scan.grid, "Ösophagus^AI")
    write_contour(added, tmp_path / "new.dcm", scan, add_to=source.path)
    new = pydicom.dcmread(tmp_path / "new.dcm")
    for sequence in SEQUENCES:
        assert list(new[sequence].value)[:-1] == list(old[sequence].value)
    assert new.SOPInstanceUID != old.SOPInstanceUID
    assert new.SeriesInstanceUID != old.SeriesInstanceUID
    assert (new.ApprovalStatus, new.get("ReviewerName")) == ("UNAPPROVED", None)
    assert dciodvfy_errors(tmp_path / "new.dcm") <= dciodvfy_errors(source.path)


def test_mims_set_lands_on_its_own_ct(data, cli):
    folder = data / "vendors/mim"
    with_ct, alone = (
        cli("qc", folder, "--structure", "ROI-1", "--json", *more).json["volume_cc"]
        for more in (["--ct", folder], [])
    )
    assert with_ct == pytest.approx(alone, rel=0.03)


def test_doses_agree_with_the_dvhs_that_eclipse_stored(data):
    folder = data / "vendors/breast-with-dose"
    source, dose = open_contours(folder), read_dose(folder)
    numbers = [roi.ROINumber for roi in source.dataset.StructureSetROISequence]
    compared = 0
    for dvh in dose.dataset.DVHSequence:
        widths, volumes = np.reshape(np.array(dvh.DVHData, float), (-1, 2)).T
        if volumes[0] < 5:  # a few dose voxels in all, whose ends each program caps differently
            continue
        index = numbers.index(dvh.DVHReferencedROISequence[0].ReferencedROINumber)
        ours = dose_figures(contour_in(source, index), dose)
        hottest = np.interp([-0.03, -5], -volumes, np.cumsum(widths) - widths)
        mean = dvh.DVHMeanDose * 0.14  # stored as a percentage of the 14 Gy prescription
        assert (ours.d0_03cc_gy, ours.d5cc_gy, ours.mean_gy) == pytest.approx(
            (*hottest, mean), rel=0.02
        )
        compared += 1
    assert compared == 6


@needs("plastimatch")
@pytest.mark.parametrize(
    "name", ["Borders", "Nodes", "Scar", "Tumor Bed", "Tumor Bed Block", "Heart", "Breast"]
)
def test_doses_agree_with_plastimatch(data, tmp_path, name):
    folder = data / "vendors/breast-with-dose"
    source = open_contours(folder)
    index = source.names.index(name)
    pixel_mm = 1.0 if name in ("Heart", "Breast") else 0.25
    grid = source.roi(index).axial_grid(pixel_mm, source.slice_mm)
    image = grid.image(np.zeros(grid.shape, np.uint8))
    masks = plastimatch_masks(source.path, image, tmp_path, "--xor-contours")
    mask = sitk.ReadImage(masks[name.replace(" ", "_")])
    gray, cc = plastimatch_dvh(mask, folder / "rtdose.dcm", tmp_path)
    theirs = *np.interp([-0.03, -5], -cc, gray), np.trapezoid(cc, gray) / cc[0]
    ours = dose_figures(contour_in(source, index), read_dose(folder))
    assert (ours.d0_03cc_gy, ours.d5cc_gy or 0, ours.mean_gy) == pytest.approx(theirs, rel=0.02)


def test_every_totalsegmentator_file_opens(data):
    paths = list((data / "totalsegmentator").rglob("*.nii.gz"))
    for path in paths:
        assert read_ct(path).grid.size if path.name == "ct.nii.gz" else open_contours(path).names
    assert len(paths) > 100
