from functools import partial

import numpy as np
import pytest
import SimpleITK as sitk
from generated import voxels_of

from esophagus_suite.errors import InputError
from esophagus_suite.files.contours import read_contour
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.priors.priors import Candidate, attach
from esophagus_suite.priors.regions import LANDMARKS, body_regions, region_map, regions_of_scan

BODY = Grid((6, 5, 40), (2.0, 2.0, 10.0), (0.0, 0.0, 5.0))  # slice k fills z 10k to 10k + 10
SLICES = {"vertebrae_T1": (30, 33), "stomach": (16, 21), "vertebrae_L4": (8, 11)}


def slab(start, stop):
    voxels = np.zeros(BODY.shape, bool)
    voxels[start:stop, 1:4, 1:4] = True
    return voxels


def landmarks(spans, axes="LPS"):
    def read(span):
        return sitk.DICOMOrient(BODY.image(slab(*span)), axes)

    held = [Candidate(name, partial(read, span)) for name, span in spans.items()]
    return attach([held], None, LANDMARKS)


def told(spans):
    return [(r.name, r.bottom_mm, r.top_mm) for r in regions_of_scan(landmarks(spans), BODY)]


@pytest.mark.parametrize("axes", ["LPS", "RAI", "SLA"])
def test_the_cuts_are_the_bottom_of_t1_the_top_of_the_stomach_and_the_bottom_of_l4(axes):
    regions = body_regions(landmarks(SLICES, axes))
    column = np.repeat([4, 3, 2, 1], [8, 13, 9, 10]).astype(np.uint8)
    expected = BODY.image(np.broadcast_to(column[:, None, None], BODY.shape).copy())
    expected = sitk.DICOMOrient(expected, axes)
    assert np.array_equal(region_map(regions, Grid.of(expected)), voxels_of(expected))


def test_a_stray_voxel_moves_no_cut():
    stomach = slab(16, 21)
    stomach[27, 0, 0] = True
    held = [Candidate("stomach", lambda: BODY.image(stomach))]
    held.append(Candidate("VB_L4", lambda: BODY.image(slab(8, 11))))
    assert body_regions(attach([held], None, LANDMARKS))[0].top_mm == 210


def test_without_a_landmark_only_what_is_sure_is_told():
    t1, stomach, l4 = ({name: span} for name, span in SLICES.items())
    assert told(t1) == [("HN", 300, 400)]
    assert told(t1 | l4) == [("HN", 300, 400), ("ABDM", 80, 110), ("PELV", 0, 80)]
    assert told(stomach | l4) == [("ABDM", 80, 210), ("PELV", 0, 80)]
    assert told(stomach | l4 | {"vertebrae_T8": (24, 26)})[0] == ("THX", 210, 260)
    with pytest.raises(InputError, match="no body region can be told"):
        told(stomach)


def test_landmarks_out_of_order_are_refused():
    with pytest.raises(InputError, match="Vertebra_T1 lies below Stomach"):
        told(SLICES | {"vertebrae_T1": (12, 14)})


def test_the_command_writes_named_segments(cli, tmp_path):
    for name, span in SLICES.items():
        sitk.WriteImage(BODY.image(slab(*span)), tmp_path / f"{name}.nii.gz")
    said = cli("regions", tmp_path, "-o", tmp_path / "out/r.seg.nrrd", "--json").json
    assert [each["top_z_mm"] for each in said["regions"]] == [400, 300, 210, 80]
    thorax = voxels_of(read_contour(tmp_path / "out/r.seg.nrrd", structure="Thorax"))
    assert np.flatnonzero(thorax.all(axis=(1, 2))).tolist() == list(range(21, 30))


@pytest.mark.parametrize(
    ("path", "labels"),
    [
        ("s0004/labels_v2.nii.gz", [4, 3, 2, 1]),
        ("s0327/labels_v2.nii.gz", [4, 3, 2, 1]),
        ("s0003", [2, 1]),
        ("abdomen/labels_v2.nii.gz", [4, 3]),
    ],
)
def test_real_scans_give_their_regions_in_order(path, labels, data, cli, tmp_path):
    assert cli("regions", data / "totalsegmentator" / path, "-o", tmp_path / "r.nrrd").status == 0
    voxels = voxels_of(sitk.DICOMOrient(sitk.ReadImage(tmp_path / "r.nrrd"), "LPS"))
    column = voxels[:, voxels.shape[1] // 2, voxels.shape[2] // 2].tolist()
    assert column == sorted(column, reverse=True)
    assert list(dict.fromkeys(column)) == labels
