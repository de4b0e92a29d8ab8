from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import surface_distance
from generated import TALL, contour, tube
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.metrics.comparison import compare

GRID = Grid((30, 30, 20), (0.5, 1.0, 3.0), (0.0, 0.0, 0.0))


def block(x=slice(5, 15), z=slice(5, 15), name="Block"):
    voxels = np.zeros(GRID.shape, bool)
    voxels[z, 5:15, x] = True
    return contour(voxels, GRID, name)


def test_identical_contours_agree_fully():
    result = compare(block(), block())
    assert (result.dice, result.surface_dice_1mm, result.volume_cc) == (1, 1, 1.5)
    assert (result.hd95_mm, result.mean_surface_distance_mm, result.added_path_length_mm) == (
        0,
        0,
        0,
    )


def test_a_block_shifted_sideways_by_hand():
    result = compare(block(x=slice(9, 19)), block())
    assert (result.dice, result.hd95_mm, result.surface_dice) == pytest.approx((0.6, 2, 1))
    assert result.surface_dice_1mm < 0.7
    # On each of 10 slices: both 10 mm sides, and 2 mm of the front and of the back.
    assert result.added_path_length_mm == 10 * (2 * 10 + 2 * 2)


def test_a_block_two_slices_short_by_hand():
    result = compare(block(z=slice(5, 13)), block())
    assert (result.dice, result.hd95_mm) == pytest.approx((16 / 18, 6))
    assert result.added_path_length_mm == 2 * 30
    # Of 1820 mm²: the far cap at 6 mm, 180 mm² of wall at 3 on average, the near cap at about 1.
    assert result.mean_surface_distance_mm == pytest.approx(
        (50 * 6 + 180 * 3 + 50 * 1) / 1820, rel=0.1
    )


def test_an_empty_contour_is_a_failure_and_an_empty_reference_an_error():
    empty = block(x=slice(0))
    result = compare(empty, block())
    assert (result.dice, result.surface_dice, result.hd95_mm, result.added_path_length_mm) == (
        0,
        0,
        None,
        300,
    )
    with pytest.raises(InputError, match="is empty"):
        compare(block(), empty)


def test_a_cropped_reference_in_another_axis_order_loses_nothing():
    reference = block()
    stored = replace(reference, mask=sitk.DICOMOrient(reference.mask[5:15, 5:15, 5:15], "SAR"))
    assert compare(block(x=slice(9, 19)), stored) == compare(block(x=slice(9, 19)), reference)


def test_a_partial_reference_can_be_scored_on_its_own_slices():
    whole, part = contour(tube()), contour(tube(slices=slice(20, 40)))
    assert "partial" in compare(whole, part).notes[0]
    assert compare(whole, part, reference_slices=True).dice == 1


def test_contours_of_different_cts_are_not_compared():
    with pytest.raises(InputError, match="different CTs"):
        compare(
            replace(block(), frame_of_reference="1.2"), replace(block(), frame_of_reference="1.3")
        )


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.tuples(st.floats(0.6, 1.4), st.floats(0.6, 1.4), st.floats(1, 5)))
def test_figures_agree_with_the_surface_distance_library(seed, spacing):
    rng, grid = np.random.default_rng(seed), replace(TALL, spacing=spacing)
    first, second = (
        tube(
            radius_mm=7 + 3 * wobble[0], shift_mm=6 * wobble[1], slices=slice(rng.integers(10), 40)
        )
        for wobble in ndimage.gaussian_filter1d(rng.normal(size=(2, 2, 80)), 2)
    )
    ours, mirrored = (
        compare(contour(first, grid), contour(second, grid)),
        compare(contour(second, grid), contour(first, grid)),
    )
    theirs = surface_distance.compute_surface_distances(second, first, spacing[::-1])
    areas = [theirs[key].sum() for key in ("surfel_areas_gt", "surfel_areas_pred")]
    mean = np.average(surface_distance.compute_average_surface_distance(theirs), weights=areas)
    assert ours.dice == pytest.approx(surface_distance.compute_dice_coefficient(second, first))
    assert ours.mean_surface_distance_mm == pytest.approx(mean, rel=0.02)
    assert ours.surface_dice == pytest.approx(
        surface_distance.compute_surface_dice_at_tolerance(theirs, 2.0001), abs=0.01
    )
    low, high = (
        surface_distance.compute_robust_hausdorff(theirs, percent) for percent in (94.5, 95.5)
    )
    assert low - 1e-6 <= ours.hd95_mm <= high + 1e-6
    assert (mirrored.hd95_mm, mirrored.surface_dice) == pytest.approx(
        (ours.hd95_mm, ours.surface_dice)
    )
