"""Masks to polygons and back."""

import itertools
from unittest.mock import patch

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from generated import noise_ct, voxels_of, write_dicom_ct
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage.measure import points_in_poly

from esophagus_suite.contour import Contour
from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import Scan, read_ct
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.geometry.outlines import outlines
from esophagus_suite.geometry.rasterise import fill_polygon, fill_slice

TURNS = [turn.as_matrix().round() for turn in Rotation.create_group("O")]


@st.composite
def grids(draw, mirrored=False):
    tilt = Rotation.from_rotvec([draw(st.sampled_from([0, 0, 0.05, -0.3])) for _ in range(3)])
    direction = (
        tilt.as_matrix()
        @ draw(st.sampled_from(TURNS))
        * [1, 1, -1 if mirrored and draw(st.booleans()) else 1]
    )
    return Grid(
        (13, 11, 4),
        tuple(draw(st.floats(0.3, 5)) for _ in range(3)),
        tuple(draw(st.floats(-1500, 1500)) for _ in range(3)),
        tuple(direction.ravel().tolist()),
    )


def blobs(shape):
    def make(seed, blur):
        return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur) > 0

    return st.one_of(
        arrays(bool, shape), st.builds(make, st.integers(0, 10**6), st.floats(0, 3))
    ).filter(np.any)


def area(polygon):
    x, y = polygon.T
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2


@settings(max_examples=300)
@given(blobs((22, 26)))
def test_outlines_fill_back_to_the_same_pixels_also_in_another_library(pixels):
    polygons = outlines(pixels[None])[0]
    assert np.array_equal(fill_slice(polygons, pixels.shape), pixels)
    centres = np.argwhere(np.ones_like(pixels))[:, ::-1] + 1e-4  # off a keyhole's channel
    covered = sum(points_in_poly(centres, polygon).astype(int) for polygon in polygons)
    assert np.array_equal(covered.reshape(pixels.shape), pixels)


@given(grids(), blobs((4, 11, 13)))
def test_a_mask_survives_a_structure_set_exactly(tmp_path_factory, grid, voxels):
    folder = tmp_path_factory.mktemp("case")
    write_dicom_ct(noise_ct(grid), folder)
    ct = read_ct(folder)
    assert ct.grid.matches(grid)
    write_contour(Contour(grid.image(voxels)), folder / "rs.dcm", ct)
    assert np.array_equal(voxels_of(read_contour(folder / "rs.dcm", ct)), voxels)


@settings(max_examples=30)
@given(grids(mirrored=True), blobs((4, 11, 13)))
def test_an_image_in_any_axis_order_survives_a_new_series(tmp_path_factory, grid, voxels):
    folder, ct = tmp_path_factory.mktemp("case"), Scan(noise_ct(grid))
    write_contour(Contour(grid.image(voxels)), folder / "rs.dcm", ct, write_ct=folder / "CT")
    assert np.array_equal(voxels_of(read_contour(folder / "rs.dcm", ct)), voxels)
    assert np.array_equal(
        voxels_of(read_ct(folder / "CT").image), voxels_of(sitk.DICOMOrient(ct.image, "LPS"))
    )


@given(blobs((7, 9, 10)))
def test_planes_that_are_traced_together_stay_apart(planes):
    planes[2:4] = False
    with patch("esophagus_suite.geometry.outlines._PIXELS_AT_ONCE", 300):  # two planes
        found = outlines(planes)
    assert [bool(polygons) for polygons in found] == planes.any(axis=(1, 2)).tolist()
    for pixels, polygons in zip(planes, found, strict=True):
        assert not polygons or np.array_equal(fill_slice(polygons, pixels.shape), pixels)


def test_rings_within_rings_and_a_single_voxel():
    rows, columns = np.indices((21, 21))
    pixels = np.maximum(abs(rows - 10), abs(columns - 10)) % 2 == 0
    assert len(outlines(pixels[None])[0]) == 6
    assert np.array_equal(fill_slice(outlines(pixels[None])[0], pixels.shape), pixels)
    assert area(outlines(np.ones((1, 1, 1), bool))[0][0]) == pytest.approx(1, abs=0.05)


@given(st.floats(5, 20), st.floats(0.6, 1), st.floats(0, 1), st.floats(0, 1))
def test_an_ellipse_gets_a_smooth_short_outline_of_its_own_area(radius, ratio, x, y):
    assume(radius * ratio > 4)
    rows, columns = np.indices((45, 45))
    pixels = np.hypot(columns - 22 - x, (rows - 22 - y) / ratio) < radius
    (polygon,) = outlines(pixels[None])[0]
    headings = np.angle((np.roll(polygon, -1, axis=0) - polygon) @ [1, 1j])
    turns = np.angle(np.exp(1j * (np.roll(headings, -1) - headings)), deg=True)
    assert (-np.sign(turns.sum()) * turns).max() < 30  # a staircase turns back by 45 or 90 degrees
    assert len(polygon) <= 25 + 3 * radius
    assert area(polygon) == pytest.approx(pixels.sum(), rel=0.04)


def test_a_pixel_is_inside_when_its_centre_is():
    square = np.array([(0.9, 0.9), (3.1, 0.9), (3.1, 1.9), (0.9, 1.9)])
    assert np.argwhere(fill_polygon(square, (4, 5))).tolist() == [[1, 1], [1, 2], [1, 3]]
    assert fill_polygon(square * 100 - 150, (4, 5)).all()


def test_a_contour_of_over_64_kb_is_written(tmp_path):
    grid = Grid((130, 130, 2), (1.0, 1.0, 1.0), (-300.0, -300.0, -100.0))
    voxels = np.ones(grid.shape, bool)
    for row, column in itertools.product(range(1, 129, 4), repeat=2):
        voxels[0, row, column] = False
    ct = Scan(noise_ct(grid))
    write_contour(Contour(grid.image(voxels)), tmp_path / "rs.dcm", ct, write_ct=tmp_path / "CT")
    first = pydicom.dcmread(tmp_path / "rs.dcm").ROIContourSequence[0].ContourSequence[0]
    assert first.get_item("ContourData").length > 65536
    assert np.array_equal(voxels_of(read_contour(tmp_path / "rs.dcm", ct)), voxels)
