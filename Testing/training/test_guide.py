"""The commands of the guide, as they are printed there."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import SimpleITK as sitk
from generated import write_dicom_ct

from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import read_ct
from esophagus_suite.geometry.grid import occupied_box

DOCS = Path(__file__).parents[2] / "docs"
SMALL_SCALE = {"train": ["--steps", "2", "--batch", "2"]}


@pytest.fixture
def add_plan(chest, chest_result, tmp_path, monkeypatch):
    """Exports the sample as another patient, with the model's contour passed off as a person's."""
    monkeypatch.chdir(tmp_path)
    patients = iter(range(100))

    def add(folder, gap=False):
        number, mask = next(patients), chest_result.contour.mask[:]
        if gap:
            start, stop = occupied_box(sitk.GetArrayViewFromImage(mask))
            mask[:, :, int(start[2] + stop[2]) // 2] = 0
        write_dicom_ct(chest + number, Path(folder), PatientID=f"P{number}")
        drawn = replace(chest_result.contour, mask=mask, name="Esophagus", automatic=False)
        write_contour(drawn, Path(folder, "RS.dcm"), read_ct(folder))

    return add


def follow(page, cli):
    commands = re.findall(r"^esophagus-suite (.+)$", (DOCS / page).read_text("utf-8"), re.MULTILINE)
    printed = {}
    for name, *arguments in map(shlex.split, commands):
        run = cli(name, *arguments, *SMALL_SCALE.get(name, []))
        assert run.status == 0, run.err
        printed[name] = run.out
    return printed


def test_the_guide(add_plan, cli):
    add_plan("plans/sound")
    add_plan("plans/gapped", gap=True)
    add_plan("test/new")
    printed = follow("guide.md", cli)
    assert list(printed) == ["audit", "train", "evaluate", "segment"]
    assert list(pd.read_csv("audit/cases.csv", index_col="rank").sort_index().case) == [
        "gapped",
        "sound",
    ]
    choices = pd.read_csv("clinic-model-cases.csv", index_col="case")
    assert choices.taken.to_dict() == {"gapped": False, "sound": True}
    assert "--init" in printed["train"].splitlines()[-1]
    scores = pd.read_csv("comparison/scores.csv", index_col="model")
    assert scores.dice["clinic-model"] > 0.7
    assert Path("contours", pd.read_csv("contours/cases.csv").output[0]).is_file()
