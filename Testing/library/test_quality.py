from dataclasses import replace

import numpy as np
import planted_faults
import pytest
import SimpleITK as sitk
from generated import TALL, contour, tube, voxels_of
from hypothesis import given, settings
from hypothesis import strategies as st

from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError
from esophagus_suite.flags import Kind, Level
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.metrics.overlap import dice
from esophagus_suite.quality.assessment import EXPERT_RANGES, assess
from esophagus_suite.quality.repair import REPAIRABLE, of_kinds, repair

REFERENCE_ROUGHNESS = {
    "s1-101": 0.1374, "s1-102": 0.1273, "s3-012": 0.0899, "s1-104": 0.1270, "s1-201": 0.1412,
    "s1-202": 0.1163, "s1-203": 0.1105, "s1-204": 0.1399, "s2-101": 0.0936, "s2-102": 0.1135,
    "s2-103": 0.1013, "s2-104": 0.1002, "s2-201": 0.1007,
}  # fmt: skip


def found(check):
    return [(flag.kind, flag.level, flag.z_range_mm) for flag in check.flags]


def repaired(voxels, *kinds, ct=None):
    check = assess(contour(voxels), ct)
    return repair(check, of_kinds(check, *kinds))


def test_the_experts_contours_give_the_reference_values_and_the_ranges(data):
    checks = {
        name: assess(planted_faults.expert_contour(data, name)) for name in REFERENCE_ROUGHNESS
    }
    assert {
        name: round(check.edge_roughness, 4) for name, check in checks.items()
    } == REFERENCE_ROUGHNESS
    sizes = [
        (round(checks[name].length_mm, 1), round(checks[name].volume_cc, 1))
        for name in ("s1-101", "s1-102", "s3-012")
    ]
    assert sizes == [(222, 27.7), (231, 32.2), (198.8, 29.2)]
    assert [name for name, check in checks.items() if not check.full_length] == ["s1-204"]
    for key, expected in EXPERT_RANGES.items():
        values = [getattr(check, key) for check in checks.values()]
        assert (min(values), max(values)) == pytest.approx(expected, rel=0.015)


def test_planted_faults_in_held_out_experts_are_found_and_mended(data):
    tally = planted_faults.measure(data, planted_faults.HELD_OUT, trials=12)
    assert np.mean(np.concatenate(list(tally.found.values()))) >= 0.95
    assert np.mean(tally.clean) >= 0.8
    assert min(map(np.mean, tally.repaired_dice.values())) >= 0.85
    assert tally.unflagged_slices_changed == 0


@pytest.mark.parametrize(("diameter", "expected"), [(10, 0.090), (16, 0.058), (25, 0.038)])
def test_edge_roughness_of_a_cylinder(diameter, expected):
    grid, middle = (
        Grid((40, 40, 200), (1.0, 1.0, 1.0), (0.0, 0.0, 0.0)),
        20 if diameter % 2 else 19.5,
    )
    _, y, x = np.indices(grid.shape)
    check = assess(contour(np.hypot(x - middle, y - middle) < diameter / 2, grid))
    assert check.edge_roughness == pytest.approx(expected, abs=0.002)
    assert check.outline_deviation_mm == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("radius", "pixel", "thickness"), [(5, 1, 3), (12, 1, 3), (7, 0.6, 1.25), (7, 1.3, 5)]
)
def test_outline_deviation_is_free_of_size_and_grid(radius, pixel, thickness):
    grid = Grid(
        (round(64 / pixel), round(64 / pixel), round(300 / thickness)),
        (pixel, pixel, thickness),
        (0.0, 0.0, 0.0),
    )
    errors = np.resize([0.8, 0.8, -0.8, -0.8], grid.size[2])  # a fourth difference of 4 x 0.8
    check = assess(contour(tube(grid, radius + errors, slice(None)), grid))
    assert check.outline_deviation_mm == pytest.approx(4 * 0.8 / np.sqrt(70), rel=0.08)


@settings(max_examples=12)
@given(st.sampled_from(["RAS", "SPL", "AIR", "PRI"]), st.integers(10, 68))
def test_checks_and_repairs_do_not_depend_on_the_axis_order(order, index):
    voxels = tube()
    voxels[index] = False
    plain, turned = (
        assess(contour(voxels)),
        assess(Contour(sitk.DICOMOrient(TALL.image(voxels), order))),
    )
    assert turned.as_fields() == plain.as_fields()
    mended = sitk.DICOMOrient(repair(turned, of_kinds(turned)).contour.mask, "LPS")
    assert np.array_equal(voxels_of(mended), voxels_of(repaired(voxels).contour))


def test_a_sound_organ_has_no_flags():
    check = assess(contour(tube()))
    assert (check.flags, check.length_mm, check.full_length) == ((), 210, True)


@pytest.mark.parametrize("kind", planted_faults.PLANTED)
@settings(max_examples=12)
@given(first=st.integers(8, 64), seed=st.integers(0, 1000))
def test_each_fault_is_one_flag_and_is_mended_on_its_slices_alone(kind, first, seed):
    voxels = np.pad(tube(), [(0, 0), (12, 12), (12, 12)])
    grid, truth = TALL.part([-12, -12, 0], [76, 76, 80]), voxels.copy()
    slices = planted_faults.plant(voxels, kind, first, 1.0, np.random.default_rng(seed))
    check = assess(contour(voxels, grid))
    assert found(check) == [(kind, Level.FAULT, (3 * slices[0], 3 * slices[-1]))]
    mended = voxels_of(repair(check, of_kinds(check, REPAIRABLE)).contour) != 0
    assert dice(mended[slices], truth[slices]) > 0.9
    assert np.array_equal(np.delete(mended, slices, 0), np.delete(truth, slices, 0))


def test_by_default_repair_only_adds():
    voxels = tube(shift_mm=8 * (np.arange(80) == 50))
    voxels[20], voxels[30, 29:31, 32:35], voxels[40, 3:7, 3:7] = False, False, True
    result = repaired(voxels)
    assert {flag.kind for flag in result.mended} == {Kind.GAP, Kind.HOLE}
    assert (voxels_of(result.contour) >= voxels).all()
    assert result.removed_cc == 0
    assert repaired(voxels, {Kind.ISLAND}).removed_cc == pytest.approx(16 * 3 / 1000)


def test_a_speck_beyond_the_end_is_an_island_and_is_never_bridged_to():
    voxels = tube(slices=slice(5, 60))
    voxels[68, 30:34, 30:34] = True
    check = assess(contour(voxels))
    assert [flag.kind for flag in check.flags] == [Kind.ISLAND, Kind.TRUNCATED]
    assert not check.full_length
    assert repaired(voxels).added_cc == 0


def test_a_long_gap_and_a_lasting_jump_are_flagged_but_not_guessed_at():
    voxels = tube(shift_mm=12 * (np.arange(80) > 55))
    voxels[20:35] = False
    assert [flag.kind for flag in assess(contour(voxels)).flags] == [Kind.JUMP, Kind.GAP]
    assert not repaired(voxels, REPAIRABLE).mended


def test_every_other_slice_is_one_note():
    voxels = tube()
    voxels[::2] = False
    assert found(assess(contour(voxels))) == [(Kind.SPARSE, Level.NOTE, (15, 219))]
    assert dice(voxels_of(repaired(voxels).contour) != 0, tube()) > 0.97


def test_a_gradual_widening_is_a_note():
    radius = 7 + 9 * np.exp(-(((np.arange(80) - 30) / 9) ** 2))
    assert [each[:2] for each in found(assess(contour(tube(radius_mm=radius))))] == [
        (Kind.WIDENING, Level.NOTE)
    ]


def test_lung_and_bone_are_faults_but_gas_and_contrast_in_the_lumen_are_not():
    hounsfield = np.full(TALL.shape, 30, np.int16)
    hounsfield[10:15][tube(radius_mm=5)[10:15]], hounsfield[20:25][tube(radius_mm=5)[20:25]] = (
        -1000,
        800,
    )
    hounsfield[40:43, :, 32:], hounsfield[60:62, 34:] = -850, 700
    ct = TALL.image(hounsfield)
    assert found(assess(contour(tube()), ct)) == [
        (Kind.BONE, Level.FAULT, (180, 183)),
        (Kind.AIR, Level.FAULT, (120, 126)),
    ]
    trimmed = voxels_of(repaired(tube(), {Kind.AIR}, ct=ct).contour)
    assert not trimmed[40:43, :, 32:].any()
    assert trimmed[40:43].any()


def test_ends_are_judged_against_the_scan_and_the_model():
    ct, model = (
        TALL.image(np.zeros(TALL.shape, np.int16)),
        TALL.image(tube(slices=slice(5, 80), shift_mm=20 * (abs(np.arange(80) - 50) < 3))),
    )
    messages = [
        flag.message for flag in assess(contour(tube(slices=slice(15, 80))), ct, model).flags
    ]
    assert messages == [
        "The upper end is at the edge of the scan; the organ may go on.",
        "The model draws the organ elsewhere over 15 mm; either may be wrong.",
        "The lower end stops 30 mm short of the model's.",
    ]


def test_another_structure_is_measured_but_neither_flagged_nor_repaired():
    check = assess(contour(tube(slices=slice(5, 9)), name="Heart"))
    assert (check.flags, check.full_length, check.length_mm) == ((), None, 12)
    assert "no faults were looked for" in check.contour.notes[0]
    assert assess(contour(tube(), name="Esophagus_DrX")).full_length
    with pytest.raises(InputError, match="not an esophagus"):
        repair(check, [])


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 12), st.floats(0.01, 0.9))
def test_any_mask_can_be_checked_and_repaired(seed, depth, share):
    rng, grid = np.random.default_rng(seed), replace(TALL, size=(7, 6, depth))
    voxels = (rng.random(grid.shape) < share) & (rng.random((depth, 1, 1)) < 0.7)
    voxels[0, 0, 0] = True
    check = assess(contour(voxels, grid))
    assert (voxels_of(repair(check, of_kinds(check)).contour) >= voxels).all()
    assert voxels_of(repair(check, of_kinds(check, REPAIRABLE)).contour).any()
