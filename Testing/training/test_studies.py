import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from generated import TALL, box, contour, noise_ct, tube, write_dicom_ct, write_structure_set

from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import read_ct
from esophagus_suite.models.card import read_card
from esophagus_suite.priors.encoding import Encoding
from esophagus_suite.studies import running
from esophagus_suite.studies.design import (
    Candidate,
    Splitting,
    by_encoding,
    by_observer,
    by_roughness,
)
from esophagus_suite.training.recipes import RECIPES

ROUGHNESS_MM = {"A": 0.3, "B": 0.4, "C": 0.5, "D": 0.9, "E": 0.45}


def candidates():
    """Five observers, of whom E has fewest cases. Every sixth patient is also the next case's."""
    observers = [*"ABCD" * 12, *"EEEEE"]
    return [
        Candidate(
            Case(Path(str(n))),
            patient=str(n - (n % 6 == 1)),
            observer=observer,
            roughness_mm=ROUGHNESS_MM[observer] + n / 1000,
            full_length=n % 10 != 0,
        )
        for n, observer in enumerate(observers)
    ]


def patients(cases):
    return {each.patient for each in cases}


def encodings(cases, splitting):
    return by_encoding(cases, splitting, [Encoding(), Encoding("mi", {"Heart": 255})])


@pytest.mark.parametrize("design", [by_observer, by_roughness, encodings])
@pytest.mark.parametrize("folds", [1, 3])
def test_no_model_is_tested_on_a_patient_that_it_learnt(design, folds):
    result = design(candidates(), Splitting(folds))
    for fold in result.folds:
        assert list(fold.arms) == list(result.folds[0].arms)
        for arm in fold.arms.values():
            assert not patients(arm.cases) & patients(fold.test)
    tested = [each.case for fold in result.folds for each in fold.test]
    assert len(tested) == len(set(tested))
    assert (len(tested) == 53) == (folds > 1)


def test_the_observer_study_has_the_paper_s_models_and_one_observer_in_none():
    (fold,) = by_observer(candidates(), Splitting()).folds
    teams = {
        name: "".join(sorted({c.observer for c in arm.cases})) for name, arm in fold.arms.items()
    }
    assert teams == {
        "all observers": "ABCD",
        "all but the roughest (D)": "ABC",
        "the two smoothest (A, B)": "AB",
        **{f"{observer} alone": observer for observer in "ABCD"},
    }
    assert sum(each.observer == "E" for each in fold.test) == 5
    (fold,) = by_observer(candidates(), Splitting(), "A").folds
    assert "the two smoothest (B, E)" in fold.arms


def test_the_quartiles_are_of_full_length_contours_and_equal_in_size():
    full = sorted((each for each in candidates() if each.full_length), key=lambda c: c.roughness_mm)
    (fold,) = by_roughness(candidates(), Splitting()).folds
    assert [arm.cases for arm in fold.arms.values()] == [full[:11], full[-11:]]


def test_a_test_cohort_s_patients_are_the_only_ones_tested():
    cases = [replace(each, reserved=n == 1) for n, each in enumerate(candidates())]
    (fold,) = encodings(cases, Splitting()).folds
    assert (fold.test, fold.arms["base"].cases, fold.arms["mi"].cases) == (
        cases[:2],
        *[cases[2:]] * 2,
    )


@pytest.mark.parametrize("design", [by_observer, by_roughness, encodings])
def test_too_small_a_cohort_is_refused_before_any_training(design):
    with pytest.raises(InputError, match=r"too few|needs"):
        design(candidates()[:2], Splitting())


def test_a_case_that_training_could_not_read_from_its_folder_is_refused(cli, tmp_path):
    write_dicom_ct(noise_ct(), ct := tmp_path / "cohort/first/CT")
    rois = {"Esophagus": [box(3.5, 8.5, 3.5, 8.5, z) for z in range(6)]}
    for name in ("first", "second"):
        (tmp_path / "cohort" / name).mkdir(exist_ok=True)
        write_structure_set(tmp_path / "cohort" / name / "rs.dcm", read_ct(ct), rois)
    run = cli("study", tmp_path / "cohort", "-o", tmp_path / "out", "--by", "roughness")
    assert "with its CT, in a folder of its own" in run.err


@pytest.fixture
def tiny(monkeypatch):
    fittings = {
        name: replace(
            each,
            stage=replace(each.stage, features=(8, 8), strides_zyx=((1, 2, 2),) * 2),
            patch_zyx=(4, 16, 16),
            batch=4,
            steps=60,
            learning_rate=0.02,
            vary_anatomy=False,
        )
        for name, each in RECIPES["default"].fittings.items()
    }
    monkeypatch.setitem(RECIPES, "default", replace(RECIPES["default"], fittings=fittings))


def write_cohort(folder, count):
    """The target cannot be seen on the CT: only its prior, the heart, tells where it is."""
    rng = np.random.default_rng(0)
    for number in range(count):
        target = tube(radius_mm=11, slices=slice(20, 50), shift_mm=rng.uniform(-12, 12))
        for name in ("Nodes", "Heart")[: 2 if number else 1]:
            write_contour(contour(target, name=name), folder / f"{number}/structures/{name}.nii.gz")
        hounsfield = rng.integers(-20, 20, TALL.shape, np.int16)
        hounsfield[:, :4] = -1000
        sitk.WriteImage(TALL.image(hounsfield), folder / f"{number}/ct.nii")
    sexes = "".join(f"{number},{'MF'[number % 2]}\n" for number in range(count))
    (folder / "cases.csv").write_text(f"case,sex\n{sexes}")


@pytest.mark.usefixtures("tiny")
def test_an_interrupted_study_resumes_and_finds_the_encoding_that_helps(cli, tmp_path, monkeypatch):
    write_cohort(tmp_path / "cohort", 9)
    out, trained = tmp_path / "out", []
    command = ["study", tmp_path / "cohort", "-o", out, "--by", "encoding", "--structure", "Nodes"]
    command += ["--encodings", "mi", "--prior-set", "Heart", "--workers", 1, "--device", "cpu"]
    command += ["--recipe", "default"]

    def train(plan, *others, real=running.train):
        trained.append(plan.encoding.name)
        if len(trained) == 2:
            raise KeyboardInterrupt
        return real(plan, *others)

    monkeypatch.setattr(running, "train", train)
    assert cli(*command).status == 130
    result = json.loads(cli(*command, "--json").out)
    assert trained == ["base", "mi", "mi"]

    assert (result["in_summary"], result["trained_on"]) == (2, 0)
    base, with_priors = (row["mean_dice"] for row in result["summary"])
    assert with_priors > max(0.7, base + 0.1)
    first, second = (read_card(folder).training for folder in out.glob("models/*/"))
    assert first["scans"] == second["scans"]
    assert len(first["scans"]) == 6
    assert first["rounds"][0]["steps"] == second["rounds"][0]["steps"]
    cases = pd.read_csv(out / "cases.csv")
    assert "lacks the priors Heart" in cases["reason"][0]
    assert (cases["tested_in_fold"].notna() ^ cases["trained"].eq("base; mi"))[1:].all()
    page = (out / "report.html").read_text("utf-8")
    assert "Paired differences from base" in page
    assert "Too few cases to tell" in page
