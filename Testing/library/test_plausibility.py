import numpy as np
from generated import tube
from hypothesis import given
from hypothesis import strategies as st

from esophagus_suite.models.plausibility import tempered_confidence
from esophagus_suite.models.tracking import DOUBTFUL, Tube


def doubted(voxels):
    """The slices that are doubtful although the network was sure of them all."""
    path = np.array([(z, 0, 0) for z in np.flatnonzero(voxels.any(axis=(1, 2)))])
    confidence = tempered_confidence(Tube(voxels.astype(np.float32), path, np.ones(len(path))))
    return path[confidence < DOUBTFUL, 0].tolist()


@given(st.floats(3, 6), st.floats(3, 18), st.floats(0, np.pi))
def test_an_oval_is_plausible_however_flat_or_turned(depth, width, angle):
    y, x = np.indices((48, 48)) - 23.7
    across, down = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    assert doubted(np.tile(np.hypot(across / width, down / depth) < 1, (3, 1, 1))) == []


def test_slices_that_take_in_a_vein_are_doubtful():
    beside = slice(30, 34)
    vein = tube(radius_mm=5, slices=beside, shift_mm=19)
    link = np.any([tube(radius_mm=2, slices=beside, shift_mm=mm) for mm in range(20)], axis=0)
    assert doubted(tube() | vein | link) == [30, 31, 32, 33]


def test_both_sides_of_a_jump_are_doubtful():
    assert doubted(tube(slices=slice(5, 40)) | tube(slices=slice(40, 75), shift_mm=9)) == [39, 40]


def test_a_bridged_slice_stays_bridged():
    voxels = np.zeros((3, 8, 8), np.float32)
    voxels[[0, 2], 2:6, 2:6] = 1
    path = np.array([(z, 4, 4) for z in range(3)])
    assert tempered_confidence(Tube(voxels, path, np.array([1.0, 0, 1])))[1] == 0
