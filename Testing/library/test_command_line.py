import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from generated import box, contour, noise_ct, tube, voxels_of, write_structure_set

from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import read_ct

ROOT = Path(__file__).parents[2]


@pytest.fixture
def files(scan, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_structure_set(tmp_path / "rs.dcm", scan, {"Heart": [box(1, 5, 1, 5, 2)], "Lung": []})
    Path("cut.dcm").write_bytes(Path("rs.dcm").read_bytes()[:700])
    sitk.WriteImage(noise_ct(), "ct.nii.gz")
    Path("cut.nii.gz").write_bytes(Path("ct.nii.gz").read_bytes()[:3000])
    Path("cut.nrrd").write_bytes(b"NRRD0004\ntype: sh")
    Path("empty").mkdir()
    broken = tube()
    broken[30], broken[50, 3:7, 3:7] = False, True
    write_contour(contour(broken), "broken.nrrd")
    write_contour(contour(tube()), "whole.nii.gz")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("segment missing -o out.dcm", "missing does not exist"),
        ("segment empty -o out.dcm", "no CT series in empty"),
        ("segment cut.nii.gz -o out.nrrd", "cut.nii.gz is truncated"),
        ("segment cut.nrrd -o out.nrrd", "cut.nrrd is truncated"),
        ("segment rs.dcm -o out.dcm", "single DICOM file"),
        ("segment CT -o out.dcm --model empty", "empty is not a model"),
        ("segment CT -o out.stl", "cannot tell a format"),
        ("segment ct.nii.gz -o ct.nii.gz", "is an input"),
        ("segment ct.nii.gz -o out.dcm", "--write-ct"),
        ("segment CT -o rs.dcm", "DICOM file from elsewhere"),
        ("segment CT -o out.dcm --name a\\b", "cannot name a structure"),
        ("convert whole.nii.gz -o ct.nii.gz", "exists and is not a mask"),
        ("segment CT", "required: -o"),
        ("qc cut.dcm --picture out.png", "cut.dcm is"),
        (
            "qc rs.dcm --ct CT --report out.html",
            "no esophagus; the structures are: 'Heart', 'Lung'",
        ),
        (
            "convert rs.dcm --ct CT --structure Liver -o out.nrrd",
            "'Liver'; the structures are: 'Heart', 'Lung'",
        ),
        ("convert whole.nii.gz -o out.dcm", "give --ct"),
        ("convert whole.nii.gz -o rs.dcm/out.nrrd", "rs.dcm"),
        ("repair broken.nrrd -o out.nrrd --only spikes", "cannot repair 'spikes'"),
        ("compare whole.nii.gz missing.nii", "missing.nii does not exist"),
        ("demo -o CT", "already exists"),
    ],
)
def test_bad_input_is_one_line_status_2_and_no_file(files, cli, tmp_path, command, cause):
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()}
    run = cli(*command.split())
    assert (run.status, run.out, len(run.err.splitlines())) == (2, "", 1), run.err
    assert cause in run.err
    assert {
        path: path.stat().st_mtime_ns for path in tmp_path.rglob("*") if path.is_file()
    } == before


def test_a_scan_without_the_organ_is_status_1(files, cli):
    run = cli("segment", "CT", "-o", "out.dcm")
    assert (run.status, run.err) == (
        1,
        "esophagus-suite: the model finds no Esophagus in this scan\n",
    )
    assert not Path("out.dcm").exists()


def test_qc_claims_no_check_against_a_model_that_found_nothing(files, cli):
    sitk.WriteImage(sitk.ReadImage("ct.nii.gz") > -2000, "everything.nrrd")
    check = cli("qc", "everything.nrrd", "--ct", "ct.nii.gz", "--json").json
    assert check["checked_against_model"] is None
    assert "The model finds no esophagus" in check["notes"][-1]


def test_an_output_that_another_program_holds_is_named_and_kept(files, cli, monkeypatch):
    def refuse(draft, _):
        raise PermissionError(13, "Access is denied", str(draft))

    Path("maps.png").write_text("earlier")
    monkeypatch.setattr(Path, "replace", refuse)
    run = cli("qc", "broken.nrrd", "--picture", "maps.png")
    assert run.err == "esophagus-suite: cannot replace maps.png; is it open in a program?\n"
    assert Path("maps.png").read_text() == "earlier"


def test_qc_repair_and_compare(files, cli):
    check = cli("qc", "broken.nrrd", "--json", "--picture", "maps.png").json
    assert (check["length_mm"], check["full_length"], check["spacing_mm"]) == (210, True, [1, 1, 3])
    assert [(flag["kind"], flag["level"], flag["z_mm"]) for flag in check["flags"]] == [
        ("island", "fault", 150),
        ("gap", "fault", 90),
    ]
    assert sitk.ReadImage("maps.png").GetWidth() > 500
    assert "Removed         0.00 cc" in cli("repair", "broken.nrrd", "-o", "filled.nrrd").out
    assert cli("repair", "broken.nrrd", "-o", "all.nrrd", "--only", "all", "--json").json[
        "removed_cc"
    ] == pytest.approx(0.048)
    assert cli("compare", "all.nrrd", "whole.nii.gz", "--json").json["dice"] > 0.999
    assert "Surface Dice" in cli("compare", "filled.nrrd", "whole.nii.gz").out


def test_the_report_keeps_names_as_text_and_fetches_nothing(files, cli):
    write_contour(contour(tube()).renamed("<script>x</script>"), "named.seg.nrrd")
    assert cli("qc", "named.seg.nrrd", "--report", "r.html").status == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;x" in page
    assert "<script" not in page
    assert set(re.findall(r'(?:src|href)="(.{10})', page)) == {"data:image"}


def test_no_output_names_the_patient(files, cli):
    run = cli("qc", "rs.dcm", "--ct", "CT", "--structure", "heart", "--report", "r.html")
    assert run.status == 0
    assert "Müller" not in run.out + run.err + Path("r.html").read_text(encoding="utf-8")


def test_a_console_that_lacks_a_letter_still_gets_the_result(files):
    command = [sys.executable, "-m", "esophagus_suite", "qc", "broken.nrrd"]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert (done.returncode, b"stray island" in done.stdout) == (0, True)


def test_the_demo_runs_without_torch_and_its_files_agree(tmp_path):
    code = "import sys; sys.modules['torch'] = None; import esophagus_suite.__main__"
    done = subprocess.run(
        [sys.executable, "-c", code, "demo"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    folder = tmp_path / "demo-output"
    assert all(path.name in done.stdout for path in folder.iterdir())
    assert sitk.ReadImage(folder / "overlay.png").GetWidth() > 1000
    traced = read_contour(folder / "rtstruct.dcm", read_ct(folder / "CT"))
    assert np.array_equal(voxels_of(traced), voxels_of(read_contour(folder / "Esophagus.nii.gz")))


def test_the_library_examples_in_the_docs_run(tmp_path):
    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(encoding="utf-8"), re.DOTALL
    )
    subprocess.run([sys.executable, "-c", "".join(examples)], cwd=tmp_path, check=True)
    assert read_contour(tmp_path / "esophagus.seg.nrrd").automatic
