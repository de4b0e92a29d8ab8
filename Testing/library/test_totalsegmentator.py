import runpy
from pathlib import Path

import fake_totalsegmentator
import pytest
import SimpleITK as sitk
from generated import noise_ct

from esophagus_suite.priors import totalsegmentator
from esophagus_suite.priors.label_ids import NAMES_BY_ID
from esophagus_suite.priors.regions import LANDMARKS
from esophagus_suite.priors.structures import TOTALSEGMENTATOR_SET
from esophagus_suite.priors.totalsegmentator import TASKS, classes_for

NECK = "Brainstem,SpinalCord,Mandible,LeftParotid,RightParotid,Larynx,Esophagus"


@pytest.fixture
def ct(tmp_path):
    sitk.WriteImage(noise_ct(), tmp_path / "ct.nrrd")
    return tmp_path / "ct.nrrd"


def test_only_the_needed_classes_are_asked_for():
    assert classes_for(["Kidneys", "Eye_L", "Larynx"]) == {
        "total": ["kidney_right", "kidney_left"],
        "head_glands_cavities": ["eye_left"],
    }
    assert len(classes_for(["Lungs"])["total"]) == 5
    assert len(classes_for(TOTALSEGMENTATOR_SET)["total"]) == 20
    assert len(classes_for(LANDMARKS)["total"]) == len(LANDMARKS)


def test_a_run_sends_no_statistics_and_leaves_the_users_settings(ct, cli, tmp_path, monkeypatch):
    runs = fake_totalsegmentator.install(tmp_path / "site", monkeypatch)
    (home := tmp_path / "home").mkdir()
    (home / "config.json").write_text(settings := '{"send_usage_stats": true}')
    monkeypatch.setenv("TOTALSEG_HOME_DIR", str(home))
    monkeypatch.delenv("TOTALSEG_WEIGHTS_PATH", raising=False)
    done = cli("totalsegmentator", ct, "--prior-set", NECK, "--fast", "-o", tmp_path / "masks")
    assert done.status == 0, done.err
    assert [line.split()[0] for line in done.out.splitlines() if "missing" in line] == [
        "Brainstem",
        "Larynx",
    ]
    assert len(list((tmp_path / "masks").iterdir())) == 5
    assert [(run["task"], run["roi_subset"], run["fast"]) for run in runs()] == [
        ("total", ["esophagus", "spinal_cord"], True),
        ("head_glands_cavities", None, False),
        ("craniofacial_structures", None, False),
    ]
    assert {(run["statistics"], Path(run["weights"])) for run in runs()} == {
        (False, home / "nnunet/results")
    }
    assert (home / "config.json").read_text() == settings


def test_a_failed_run_is_one_line_and_leaves_nothing(ct, cli, tmp_path, monkeypatch):
    fake_totalsegmentator.install(tmp_path / "site", monkeypatch)
    program = tmp_path / "site/totalsegmentator/bin/TotalSegmentator.py"
    program.write_text("raise MemoryError('out of memory')")
    done = cli("totalsegmentator", ct, "-o", tmp_path / "masks")
    assert done.status == 2
    assert done.err.endswith("stopped with status 1. MemoryError: out of memory\n")
    assert not (tmp_path / "masks").exists()


def test_without_the_program_the_message_says_how_to_get_it(ct, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(totalsegmentator, "is_in_this_python", lambda: False)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "pip install TotalSegmentator" in cli("totalsegmentator", ct, "-o", tmp_path / "m").err


@pytest.mark.skipif(not fake_totalsegmentator.SOURCE, reason="TOTALSEGMENTATOR_SOURCE is not set")
def test_the_ids_and_tasks_are_the_real_packages():
    real = runpy.run_path(f"{fake_totalsegmentator.SOURCE}/totalsegmentator/map_to_binary.py")
    class_map = real["class_map"]
    assert {"v1": class_map["total_v1"], "v2": class_map["total"]} == NAMES_BY_ID
    for task, classes in TASKS.items():
        assert set(classes) <= set(class_map[task].values())
        assert task not in real["commercial_models"]
