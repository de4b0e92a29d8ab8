import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from generated import TALL, tube, voxels_of

from esophagus_suite import sample
from esophagus_suite.errors import InputError, OrganNotFoundError
from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.scans import read_ct
from esophagus_suite.geometry.grid import Grid, average_onto
from esophagus_suite.metrics.comparison import compare
from esophagus_suite.models import fallback
from esophagus_suite.models.card import BUNDLED
from esophagus_suite.models.doubts import LOWER_END, UPPER_END, doubts
from esophagus_suite.models.model import load_model
from esophagus_suite.models.pipeline import segment
from esophagus_suite.models.stage import Stage
from esophagus_suite.models.tracking import tube_in
from esophagus_suite.quality.assessment import assess

STAGE = Stage((3.0, 1.0, 1.0), ((0.0, 1.0),), (1,), ((1, 1, 1),))


def test_the_sample_gets_one_whole_organ_on_its_own_grid(chest, chest_result):
    assert Grid.of(chest_result.contour.mask).matches(Grid.of(chest))
    assert (
        sitk.GetArrayFromImage(sitk.ConnectedComponent(chest_result.contour.mask, True)).max() == 1
    )
    assert assess(chest_result.contour).full_length
    assert chest_result.contour.name == "Esophagus"


def test_the_validation_scan_scores_what_the_model_says(data, model):
    case = data / "chest-validation/lidc-0001"
    result = segment(read_ct(case / "ct.nii.gz").image, model)
    score = compare(result.contour, read_contour(case / "structures/Esophagus.nii.gz")).dice
    assert score >= 0.60
    assert [score] == pytest.approx(model.card.accuracy["validation_dice"], abs=0.005)


@pytest.mark.parametrize("order", ["RAS", "SLA"])
def test_the_axis_order_does_not_change_the_contour(chest, model, chest_result, order):
    result = segment(sitk.DICOMOrient(chest, order), model)
    assert compare(result.contour, chest_result.contour).dice >= 0.995


@pytest.mark.parametrize(("axes", "message"), [((0,), "head and feet"), ((1, 2), "RAS and LPS")])
def test_a_header_with_the_patient_the_wrong_way_round_is_refused(chest, model, axes, message):
    with pytest.raises(InputError, match=message):
        segment(Grid.of(chest).image(np.flip(voxels_of(chest), axes)), model)


def test_part_of_the_organ_is_named_as_partial(chest, model):
    contour = segment(chest[:, :, 90:], model).contour
    assert (contour.name, contour.is_esophagus) == ("Esophagus~", True)


def test_each_end_is_flagged_unless_it_is_the_edge_of_the_scan(chest, model, chest_result):
    def at_ends(result):
        return [flag.z_mm for flag in result.flags if flag.message.startswith("Check")]

    assert at_ends(chest_result) == chest_result.centreline_mm[[UPPER_END, LOWER_END], 2].tolist()
    for part, end in ((chest[:, :, 80:], UPPER_END), (chest[:, :, :100], LOWER_END)):
        result = segment(part, model)
        assert at_ends(result) == [result.centreline_mm[end, 2]]


def test_an_organ_that_leaves_the_scan_is_drawn_on_its_last_slice(chest, model):
    between_the_networks_slices = chest[:, :, 40:62]
    assert voxels_of(segment(between_the_networks_slices, model).contour.mask)[-1].any()


def test_an_unsure_end_gets_one_flag_and_a_bridge_there_its_own():
    centreline_mm = np.outer(range(40), [0, 0, 3.0])
    confidence = np.array([0.6, 0.6, *[0.9] * 36, 0, 0.9])
    flags = doubts(centreline_mm, confidence, (LOWER_END, UPPER_END))
    assert [flag.z_range_mm for flag in flags] == [(99, 126), (114, 114), (-9, 9)]


def test_scans_without_the_organ_get_no_contour(chest, model):
    water = TALL.image(np.where(tube(radius_mm=24), 0, -1000).astype(np.int16))
    for scan in (water, chest[:, :, :30], chest[:, :, :2], chest[:60]):
        with pytest.raises(OrganNotFoundError):
            segment(scan, model)


def drawn_as_given(voxels, model):
    """The result of networks that are sure of just these voxels."""

    def by_brightness(channels):
        return 20 * channels[0]

    credulous = replace(model, backends=dict.fromkeys(model.backends, by_brightness))
    return segment(TALL.image(np.where(voxels, 200, -100).astype(np.int16)), credulous)


def test_a_jump_is_flagged_however_sure_the_network_is(model):
    voxels = tube(slices=slice(40)) | tube(slices=slice(40, 80), shift_mm=8)
    assert [flag.z_range_mm for flag in drawn_as_given(voxels, model).flags] == [(117, 120)]


def test_a_short_piece_counts_only_near_an_end_of_the_scan(model):
    def drawn_slices(slices):
        mask = drawn_as_given(tube(slices=slices), model).contour.mask
        return voxels_of(mask).any(axis=(1, 2)).sum()

    assert [drawn_slices(each) for each in (slice(10), slice(70, 80), slice(25, 55))] == [
        10,
        10,
        30,
    ]
    with pytest.raises(OrganNotFoundError):
        drawn_slices(slice(35, 45))


@pytest.mark.parametrize("first_slice", [0, 1])
def test_a_loop_of_bowel_is_not_an_esophagus(data, model, first_slice):
    abdomen = read_ct(data / "totalsegmentator/abdomen/ct.nii.gz").image
    with pytest.raises(OrganNotFoundError):
        segment(abdomen[:, :, first_slice:], model)


def test_tracking_drops_a_decoy_keeps_a_faint_slice_and_owns_up_to_a_bridge():
    probabilities = tube().astype(np.float32)
    probabilities[20] *= 0.3
    probabilities[40:43] = 0
    probabilities[38:45, 2:10, 54:62] = 1
    result = tube_in(probabilities, np.zeros_like(probabilities), STAGE)
    inside = result.membership > 0.5
    assert np.array_equal(np.delete(inside, range(40, 43), 0), np.delete(tube(), range(40, 43), 0))
    assert (inside != tube()).sum() < 40
    bridged, faint = doubts(TALL.to_points(result.path[:, ::-1]), result.confidence)
    assert (bridged.z_range_mm, faint.z_range_mm) == ((120, 126), (60, 60))
    assert "bridged" in bridged.message


def test_tracking_drops_a_tail_that_hops_to_a_vessel():
    organ = tube(slices=slice(12, 80))
    probabilities = (organ | tube(slices=slice(0, 12), shift_mm=14)).astype(np.float32)
    result = tube_in(probabilities, np.zeros_like(probabilities), STAGE)
    assert np.flatnonzero(result.membership.any(axis=(1, 2))).tolist() == list(range(12, 80))


def test_thin_slices_are_averaged_in_place():
    fine = Grid((8, 8, 62), (1.0, 1.0, 0.5), (0.0, 0.0, 0.0))
    ramp = np.indices(fine.shape)[0] * 50 + np.resize([300, -300], (62, 1, 1))
    coarse = average_onto(
        fine.image(ramp.astype(np.int16)), Grid((8, 8, 8), (1.0, 1.0, 3.0), (0.0, 0.0, 3.0))
    )
    assert coarse[:, 4, 4] == pytest.approx(300 * np.arange(1, 9), abs=1)


def test_a_full_gpu_hands_over_to_the_cpu(chest, model, chest_result, monkeypatch):
    def out_of_memory(channels):
        raise RuntimeError("CUDA out of memory. Tried to allocate 2 GiB")

    on_gpu = replace(model, device="cuda", backends=dict.fromkeys(model.backends, out_of_memory))
    monkeypatch.setattr(fallback, "choose_device", lambda _: "cuda")
    monkeypatch.setattr(
        fallback, "load_model", lambda _, device: on_gpu if device == "cuda" else model
    )
    result = fallback.segment_with_fallback(chest, "esophagus", "auto")
    assert result.device == "cpu"
    assert result.contour.notes == (
        "The GPU could not be used (CUDA out of memory), so the CPU did the work.",
    )
    assert np.array_equal(voxels_of(result.contour), voxels_of(chest_result.contour))


def change_card(folder, change):
    card = json.loads((folder / "model.json").read_text())
    change(card)
    (folder / "model.json").write_text(json.dumps(card))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.json").write_text("{"), "not a valid model"),
        (lambda folder: (folder / "model.json").write_text("[]"), "not a valid model"),
        (lambda folder: change_card(folder, lambda card: card.update(format_version=3)), "newer"),
        (
            lambda folder: change_card(
                folder, lambda card: card["stages"]["segmenter"].update(spacing_zyx_mm=[0, 0, 0])
            ),
            "spacing",
        ),
        (
            lambda folder: change_card(
                folder, lambda card: card["stages"]["segmenter"]["windows_hu"].pop()
            ),
            "not the network",
        ),
        (lambda folder: (folder / "localiser.onnx").unlink(), "missing or damaged"),
        (
            lambda folder: (folder / "segmenter.onnx").write_bytes(b"\x08\x0a\x12"),
            "missing or damaged",
        ),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, damage, message):
    damage(shutil.copytree(BUNDLED / "esophagus", tmp_path / "model"))
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "model", "cpu")


def test_a_model_of_format_1_still_opens(tmp_path, chest, chest_result):
    def as_format_1(card):
        for field in ("labels", "description"):
            card.pop(field, None)
        card["training"].pop("scans", None)
        card.update(format_version=1, prior_encoding={"name": "base", "values": {}})

    change_card(shutil.copytree(BUNDLED / "esophagus", tmp_path / "old"), as_format_1)
    old = load_model(tmp_path / "old", "cpu")
    assert old.card.labels == ("Esophagus",)
    assert compare(segment(chest, old).contour, chest_result.contour).dice == 1


def test_what_is_bundled_stays_small():
    assert sample.CT.stat().st_size <= 3e6
    assert sum(path.stat().st_size for path in BUNDLED.glob("*/*")) < 30e6
