"""What holds for every result, whatever was read and whatever goes wrong while writing."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from generated import (
    SMALL,
    contour,
    edit,
    merge_into_enhanced,
    noise_ct,
    tube,
    voxels_of,
    write_dicom_ct,
    zipped,
)

from esophagus_suite import __version__
from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import read_ct
from esophagus_suite.geometry.grid import Grid, along_patient_axes, resample
from esophagus_suite.metrics.comparison import compare
from esophagus_suite.models.pipeline import segment

SPECKLED = contour(voxels_of(noise_ct()) > 0, SMALL)
OUTPUTS = ["out.dcm", "out.seg.dcm", "out.nii", "out.nii.gz", "out.nrrd", "out.seg.nrrd"]


def prone_and_zipped(chest, folder):
    write_dicom_ct(sitk.DICOMOrient(chest, "RAS"), folder, PatientPosition="HFP")
    return zipped(folder, folder.with_suffix(".zip"))


def feet_first_and_enhanced(chest, folder):
    paths = write_dicom_ct(sitk.DICOMOrient(chest, "RPI"), folder, PatientPosition="FFS")
    return merge_into_enhanced(paths, folder.with_suffix(".dcm"))


def decubitus_and_padded(chest, folder):
    voxels = voxels_of(chest)
    y, x = np.indices(voxels.shape[1:]) / np.reshape(voxels.shape[1:], (2, 1, 1)) - 0.5
    voxels[(np.hypot(x, y) > 0.5) & (voxels < -900)] = -3024
    write_dicom_ct(sitk.DICOMOrient(Grid.of(chest).image(voxels), "PRS"), folder)
    return folder


@pytest.mark.parametrize("store", [prone_and_zipped, feet_first_and_enhanced, decubitus_and_padded])
def test_one_scan_gives_one_contour_however_it_was_stored(
    chest, chest_result, model, tmp_path, store
):
    ct = read_ct(store(chest, tmp_path / "CT"))
    write_contour(segment(ct.image, model).contour, tmp_path / "rs.dcm", ct)
    found = read_contour(tmp_path / "rs.dcm", ct)
    assert compare(found, chest_result.contour).dice >= 0.995


def test_a_gantry_tilt_leaves_the_contour_in_place(chest, chest_result, model, tmp_path):
    upright = Grid.of(along_patient_axes(chest))
    cos, sin = np.cos(np.radians(12)), np.sin(np.radians(12))
    axes, planes = (1, 0, 0, 0, cos, -sin, 0, sin, cos), []
    corners = upright.to_points([(0, 0, k - 12) for k in range(upright.size[2])]).round(3).tolist()
    for corner in corners:
        plane = replace(upright, size=(*upright.size[:2], 1), origin=corner, direction=axes)
        planes.append(voxels_of(resample(chest, plane, -1000))[0])
    paths = write_dicom_ct(replace(upright, direction=axes).image(np.rint(planes)), tmp_path)
    for path, corner in zip(paths, corners, strict=True):
        edit(path, ImagePositionPatient=corner)
    result = compare(segment(read_ct(tmp_path).image, model).contour, chest_result.contour)
    assert result.mean_surface_distance_mm < 0.5


@pytest.mark.parametrize("name", OUTPUTS)
def test_what_made_a_contour_survives_a_conversion(scan, tmp_path, cli, chest_result, name):
    made_by = chest_result.contour.made_by
    assert all(part in made_by for part in (__version__, "model esophagus", "cpu", "unreviewed"))
    write_contour(replace(SPECKLED, automatic=True, made_by=made_by), tmp_path / name, scan)
    assert cli("convert", tmp_path / name, "-o", tmp_path / "again.nrrd").status == 0
    fields = cli("qc", tmp_path / "again.nrrd", "--json").json
    assert (fields["version"], fields["made_by"]) == (__version__, made_by)


def test_a_repair_and_a_long_model_name_still_say_unreviewed(tmp_path, cli):
    broken = tube()
    broken[30] = False
    made_by = f"EsophagusSuite 1, model {'long' * 20}, cuda, unreviewed"
    write_contour(replace(contour(broken), made_by=made_by), tmp_path / "a.nii")
    assert read_contour(tmp_path / "a.nii").made_by.endswith("cuda, unreviewed")
    assert cli("repair", tmp_path / "a.nii", "-o", tmp_path / "b.nrrd").status == 0
    assert "cuda, repaired, unreviewed" in cli("qc", tmp_path / "b.nrrd").out


def test_the_file_that_a_folder_stands_for_is_not_overwritten(scan, tmp_path, cli):
    write_contour(SPECKLED, tmp_path / "rs.dcm", scan)
    run = cli("convert", tmp_path, "--ct", tmp_path, "-o", tmp_path / "rs.dcm")
    assert (run.status, "is in the input" in run.err) == (2, True)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_full_disk_keeps_the_old_result_and_leaves_nothing_else(scan, tmp_path):
    pytest.importorskip("resource")
    for name in [*OUTPUTS, "in.nrrd"]:
        write_contour(SPECKLED, tmp_path / name, scan)
    before = contents(tmp_path)
    commands = [["convert", "in.nrrd", "--ct", "CT", "-o", name] for name in OUTPUTS]
    code = f"""
import resource
from esophagus_suite.cli.main import main
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
print(*map(main, {commands}))
"""
    done = subprocess.run(
        [sys.executable, "-Bc", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.split() == ["2"] * len(OUTPUTS), done.stderr
    assert all(name in line for name, line in zip(OUTPUTS, done.stderr.splitlines(), strict=True))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", OUTPUTS)
def test_ctrl_c_at_the_last_moment_leaves_nothing(scan, tmp_path, cli, monkeypatch, name):
    def interrupt(*_):
        raise KeyboardInterrupt

    write_contour(SPECKLED, tmp_path / "in.nrrd")
    before = contents(tmp_path)
    monkeypatch.setattr(Path, "replace", interrupt)
    new_ct = ["--write-ct", tmp_path / "new"] * name.endswith(".dcm")
    run = cli(
        "convert", tmp_path / "in.nrrd", "--ct", tmp_path / "CT", "-o", tmp_path / name, *new_ct
    )
    assert (run.status, run.err) == (130, "esophagus-suite: interrupted\n")
    assert contents(tmp_path) == before


def test_a_structures_name_never_becomes_a_path(scan, tmp_path):
    before = contents(tmp_path)
    for name in OUTPUTS:
        write_contour(SPECKLED.renamed("../../x"), tmp_path / name, scan)
    assert {path.name for path in contents(tmp_path).keys() - before.keys()} == set(OUTPUTS)
