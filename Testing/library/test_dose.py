from dataclasses import replace

import numpy as np
import pydicom
import pytest
from generated import contour, edit, write_dose
from pydicom.encaps import encapsulate
from pydicom.pixels import as_pixel_options
from pydicom.pixels.encoders import RLELosslessEncoder

from esophagus_suite.errors import InputError
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import read_dose
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.metrics.comparison import compare

ORGAN = Grid((10, 10, 100), (1.0, 1.0, 2.0), (0.5, 0.5, 1.0))  # fills 10 x 10 x 200 mm from 0
WHOLE = contour(np.ones(ORGAN.shape, bool), ORGAN)
DOSE = Grid((9, 11, 56), (3.0, 2.5, 4.0), (-7.0, -8.0, -10.0))


def ramp(x, y, z):
    """From 5 Gy at the organ's lower end to 85 Gy at its upper."""
    return 5 + 0.4 * z


@pytest.fixture
def dose(scan, tmp_path):
    def make(grid=DOSE, gray_at=ramp, **header):
        return read_dose(write_dose(tmp_path / "rd.dcm", scan, grid, gray_at, **header), scan)

    return make


@pytest.mark.parametrize(
    ("grid", "header"),
    [
        (DOSE, {}),
        (DOSE, {"GridFrameOffsetVector": (np.arange(56) * 4.0 - 10).tolist()}),
        (replace(DOSE, origin=(-7.0, -8.0, 210.0), direction=(1, 0, 0, 0, 1, 0, 0, 0, -1)), {}),
        (replace(DOSE, origin=(17.0, -8.0, -10.0), direction=(-1, 0, 0, 0, 1, 0, 0, 0, 1)), {}),
    ],
    ids=["plain", "absolute offsets", "from the head down", "feet first"],
)
def test_the_figures_of_a_ramp(dose, grid, header):
    result = compare(WHOLE, WHOLE, dose=dose(grid, **header))
    assert result.dose.as_fields() == pytest.approx(
        {"d0.03cc_gy": 84.88, "d5cc_gy": 65, "mean_gy": 45, "outside_grid_cc": 0}
        | {"v35_cc": 12.5, "v50_cc": 8.75, "v60_cc": 6.25, "v70_cc": 3.75}
        | {"v35_percent": 62.5, "v50_percent": 43.75, "v60_percent": 31.25, "v70_percent": 18.75},
        abs=0.26,
    )
    assert not result.notes


def test_rows_columns_and_uneven_frames_are_not_confused(dose):
    across = dose(gray_at=lambda x, y, z: 30 + x + 2 * y)
    assert across.at(np.array([[1.0, 7.0, 50.0]])) == pytest.approx(45)
    offsets = np.cumsum([0, *[2] * 30, *[8] * 25])
    uneven = dose(
        gray_at=lambda x, y, z: ramp(x, y, offsets[np.rint((z + 10) / 4).astype(int)] - 10) * 0.9,
        GridFrameOffsetVector=offsets.tolist(),
    )
    assert compare(WHOLE, WHOLE, dose=uneven).dose.mean_gy == pytest.approx(40.5, abs=0.01)


def test_what_lies_outside_the_grid_is_not_zero_and_gets_no_mean(dose):
    result = compare(WHOLE, WHOLE, dose=dose(replace(DOSE, size=(9, 11, 28))))
    figures = result.dose
    assert (figures.outside_grid_cc, figures.d5cc_gy) == pytest.approx((10, 25), abs=0.21)
    assert (figures.mean_gy, figures.volumes_percent[35]) == (None, None)
    assert "10.00 cc of the contour lie outside" in result.notes[0]
    with pytest.raises(InputError, match="lies outside the dose grid"):
        compare(WHOLE, WHOLE, dose=dose(replace(DOSE, origin=(100.0, 0.0, 0.0))))


@pytest.mark.parametrize(
    ("kept", "name", "note"),
    [
        (np.s_[80:], "Esophagus", "only part of the organ"),
        (np.s_[:], "Esophagus~^AI", "only part of the organ"),
        (np.r_[:50, 52:100], "Esophagus", "not interpolated"),
    ],
)
def test_a_partial_organ_gets_no_mean_or_percentage(dose, kept, name, note):
    voxels = np.zeros(ORGAN.shape, bool)
    voxels[kept] = True
    result = compare(contour(voxels, ORGAN, name), WHOLE, dose=dose())
    assert (result.dose.mean_gy, result.dose.volumes_percent[70]) == (None, None)
    assert result.dose.volumes_cc[70] == pytest.approx(3.75, abs=0.06)
    assert (result.dose.d5cc_gy is None) == (voxels.sum() * 2 < 5000)
    assert result.reference_dose.mean_gy == pytest.approx(45, abs=0.01)
    assert note in " ".join(result.notes)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({"DoseUnits": "RELATIVE"}, "RELATIVE units"),
        ({"DoseSummationType": "BEAM"}, "summed by BEAM"),
        ({"DoseSummationType": "FRACTION"}, "summed by FRACTION"),
        ({"DoseSummationType": "PLAN_OVERVIEW"}, "may be part of the dose"),
        ({"DoseType": "ERROR"}, "not a plan's dose"),
        ({"FrameOfReferenceUID": "1.2"}, "another CT"),
        ({"PatientID": "P2"}, "another patient"),
        ({"GridFrameOffsetVector": [0, 4]}, "where each of its frames lies"),
        ({"GridFrameOffsetVector": list(range(3, 59))}, "where each of its frames lies"),
        ({"DoseGridScaling": 0}, "not positive"),
        ({"Modality": "RTPLAN"}, "not a dose"),
    ],
)
def test_a_dose_that_is_not_the_plans_gray_is_refused(dose, header, message):
    with pytest.raises(InputError, match=message):
        dose(**header)


def test_without_a_ct_the_contours_frame_is_checked(scan, tmp_path):
    alone = read_dose(write_dose(tmp_path / "rd.dcm", scan, DOSE, ramp))
    assert "not checked" in compare(WHOLE, WHOLE, dose=alone).notes[0]
    with pytest.raises(InputError, match="another CT"):
        compare(replace(WHOLE, frame_of_reference="1.2"), WHOLE, dose=alone)
    with pytest.raises(InputError, match="no dose grid"):
        read_dose(edit(tmp_path / "rd.dcm", PixelData=None))


def test_the_command_gives_both_contours_figures(scan, tmp_path, cli):
    write_dose(tmp_path / "plan/rd.dcm", scan, DOSE, ramp, DoseType="EFFECTIVE")
    write_contour(WHOLE, tmp_path / "whole.nrrd")
    write_contour(contour(np.zeros(ORGAN.shape, bool), ORGAN), tmp_path / "empty.nrrd")
    command = (
        "compare",
        tmp_path / "empty.nrrd",
        tmp_path / "whole.nrrd",
        "--dose",
        tmp_path / "plan",
    )
    fields = cli(*command, "--json").json
    assert (fields["dose"], fields["reference_dose"]["mean_gy"]) == (None, pytest.approx(45))
    text = cli(*command).out
    assert "none (reference: 45.00 Gy)" in text
    assert "biologically weighted" in text


@pytest.mark.parametrize("compressed", [False, True])
def test_a_dose_of_32_bits_keeps_them_all(scan, tmp_path, compressed):
    data = pydicom.dcmread(path := write_dose(tmp_path / "rd.dcm", scan, DOSE, ramp))
    data.PixelData = (data.pixel_array.astype("<u4") * 10**5).tobytes()
    data.BitsAllocated, data.BitsStored, data.HighBit, data.DoseGridScaling = 32, 32, 31, 2e-8
    if compressed:
        frames = np.frombuffer(data.PixelData, "<u4").reshape(DOSE.shape)
        encoded = RLELosslessEncoder.iter_encode(frames, validate=False, **as_pixel_options(data))
        data.PixelData = encapsulate(list(encoded))
        data.file_meta.TransferSyntaxUID = pydicom.uid.RLELossless
    data.save_as(path)
    assert read_dose(path).at(np.array([[0, 0, 200.0]])) == pytest.approx(85)
