from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st

from esophagus_suite.errors import InputError, OrganNotFoundError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.scans import read_ct
from esophagus_suite.geometry.grid import Grid, cropped
from esophagus_suite.metrics.comparison import compare
from esophagus_suite.models.margins import contracted
from esophagus_suite.models.model import load_model
from esophagus_suite.models.pipeline import check_request, segment
from esophagus_suite.priors.encoding import ENCODINGS, Encoding
from esophagus_suite.priors.priors import Priors
from esophagus_suite.priors.reading import read_priors

VALUES = {"Liver": 100, "Spleen": 200}


@pytest.fixture(scope="module")
def neck_model():
    return load_model("neck-target", "cpu")


def ball(grid, radius_mm):
    indices = np.moveaxis(np.indices(grid.shape), 0, -1)[..., ::-1]
    return np.linalg.norm(grid.to_points(indices), axis=-1) < radius_mm


@given(st.floats(1, 2), st.floats(1, 5), st.floats(3, 8))
def test_a_contracted_ball_has_lost_the_margin_on_any_grid(pixel_mm, slice_mm, margin_mm):
    grid = Grid.spanning([-34.3] * 3, [34] * 3, [pixel_mm, pixel_mm, slice_mm])
    voxels = sitk.GetArrayFromImage(contracted(grid.image(ball(grid, 30)), margin_mm))
    radius_mm = (voxels.sum() * np.prod(grid.spacing) * 3 / (4 * np.pi)) ** (1 / 3)
    assert radius_mm == pytest.approx(30 - margin_mm, abs=0.25 * max(pixel_mm, slice_mm) + 0.2)


def test_the_end_of_the_scan_is_not_contracted_from():
    voxels = np.zeros((10, 30, 30), bool)
    voxels[:8, 5:25, 5:25] = True
    result = contracted(Grid((30, 30, 10), (1, 1, 3), (0, 0, 0)).image(voxels), 3)
    assert np.array_equal(
        np.argwhere(sitk.GetArrayFromImage(result))[[0, -1]], [[0, 8, 8], [6, 21, 21]]
    )


def test_each_encoding_gives_the_papers_channels():
    value_map, hounsfield = np.uint8([[[0, 0, 100, 200]]]), np.float32([[[-900, 10, 60, 40]]])

    def z_scored(*values):
        return (np.array(values) - np.mean(values)) / np.std(values)

    expected = {
        "base": [],
        "mi": [[0, 0, 100, 200]],
        "mi-ts": [[0, 0, 100, 200]],
        "mi-z": [z_scored(0, 0, 100, 200)],
        "eq-z": [z_scored(0, 0, 255, 255)],
        "crop-z": [z_scored(0, 0, 60, 40), z_scored(255, 255, 60, 40)],
    }
    for name in ENCODINGS:
        encoding = Encoding(name, {} if name == "base" else VALUES)
        channels = encoding.channels(value_map, hounsfield)[:, 0, 0]
        np.testing.assert_allclose(channels, np.reshape(expected[name], (-1, 4)), atol=1e-5)
        assert np.isfinite(encoding.channels(value_map * 0, hounsfield)).all()


def test_a_model_that_needs_its_priors_refuses_to_run_without(model):
    card = replace(model.card, prior_encoding=Encoding("mi", VALUES))
    with pytest.raises(InputError, match="missing: Liver, Spleen"):
        check_request(card, None, None)
    with pytest.raises(InputError, match="missing: Spleen;"):
        check_request(card, Priors({"Liver": ()}, missing=("Spleen",)), None)
    check_request(card, Priors({"Liver": ()}, absent=("Spleen",)), None)
    with pytest.raises(InputError, match="only to a model of PTVs"):
        check_request(model.card, None, 3)


def test_the_neck_target_is_a_ctv_only_with_a_margin(data, neck_model):
    case = Case(min((data / "neck/validation").iterdir()))
    ct = case.read_ct()
    treated = case.read_contour(ct, neck_model.card.labels)
    priors = read_priors(case, ct, neck_model.card.prior_encoding.values)
    plain, helped = (segment(ct.image, neck_model, priors=each).contour for each in (None, priors))
    assert (plain.name, plain.roi_type) == ("zNeckTarget^AI", "CONTROL")
    assert min(compare(each, treated).dice for each in (plain, helped)) > 0.7
    assert compare(plain, helped).dice < 1

    ctv = segment(ct.image, neck_model, margin_mm=5).contour
    assert (ctv.name, ctv.roi_type) == ("CTV^AI", "CTV")
    assert ctv.renamed("PTV_low").roi_type == "PTV"
    sizes = compare(ctv, plain)
    assert 0.3 < sizes.volume_cc / sizes.reference_volume_cc < 0.8
    with pytest.raises(InputError, match="set-up margin"):
        segment(ct.image, neck_model, margin_mm=float("nan"))


@pytest.mark.parametrize("scan", ["totalsegmentator/abdomen", "chest-validation/lidc-0001"])
def test_the_neck_model_declines_scans_without_a_neck(data, neck_model, scan):
    with pytest.raises(OrganNotFoundError):
        segment(read_ct(data / scan / "ct.nii.gz").image, neck_model)


def test_the_neck_model_does_not_take_raised_arms_for_necks(data, neck_model):
    box, _ = cropped(segment(read_ct(data / "dicom/lctsc-s1-101").image, neck_model).contour.mask)
    assert 100 < box.size[0] * box.spacing[0] < 200  # the arms are 500 mm across


def test_a_model_draws_nothing_below_its_least_agreement(data, neck_model):
    ct = read_ct(data / "totalsegmentator/s0003/ct.nii.gz").image
    agreement = segment(ct, neck_model).agreement
    assert 0.5 < neck_model.card.least_agreement < agreement < 1
    stricter = replace(neck_model.card, least_agreement=agreement + 0.001)
    with pytest.raises(OrganNotFoundError, match="too unsure"):
        segment(ct, replace(neck_model, card=stricter))
