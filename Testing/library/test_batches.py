import os
import time
from functools import partial
from pathlib import Path

import pytest

from esophagus_suite.cohort.batch import WRITTEN, Workers, run_batch
from esophagus_suite.cohort.segmenting import Segmenter
from esophagus_suite.errors import InputError
from esophagus_suite.files.case_folders import Export
from esophagus_suite.files.cohorts import Case


def cases_saying(folder, *orders):
    cases = []
    for number, order in enumerate(orders):
        (case := folder / f"case{number}").mkdir(parents=True)
        (case / "order").write_text(order)
        cases.append(Case(case, case.name, found=Export(case)))
    return cases


def obedient():
    """Work that is pickled whole, so that no worker needs to import this file."""

    def work(case):
        order, tried = (case.folder / "order").read_text(), case.folder / ".tried"
        if order == "die" or (order == "die once" and not tried.exists()):
            tried.touch()
            os._exit(9)
        if order == "refuse":
            raise InputError("no contour")
        if order == "write":
            (made := case.folder.parent / f"out/{case.name}.out").write_text("made")
            return {WRITTEN: [str(made)]}
        return {
            "order": order,
            "ratio": 1 / len(order),
            "threads": os.environ.get("OMP_NUM_THREADS"),
        }

    return work


def test_a_bad_case_and_a_dead_worker_cost_no_other_case(tmp_path):
    cases = cases_saying(tmp_path, "a", "die", "refuse", "die once", "", "b")
    fractions = []
    outcomes = run_batch(
        obedient(), cases, tmp_path / "out", {}, None, lambda _, f: fractions.append(f)
    )
    assert [each.result.get("order") for each in outcomes] == [
        "a",
        None,
        None,
        "die once",
        None,
        "b",
    ]
    assert "worker process died" in outcomes[1].error
    assert outcomes[2].error == "no contour"
    assert "ZeroDivisionError" in outcomes[4].error
    assert fractions == [done / 6 for done in range(7)]


def test_only_changed_and_failed_cases_are_done_again(tmp_path):
    cases = cases_saying(tmp_path, "a", "b", "refuse", "write", "write")
    run = partial(run_batch, obedient(), cases, tmp_path / "out", workers=Workers(1))
    first = run({"margin": 1})
    order = cases[1].folder / "order"
    order.write_text("changed")
    (tmp_path / "out/case4.out").write_text("edited")
    second = run({"margin": 1})
    assert [each.resumed for each in second] == [True, False, False, True, False]
    assert (second[0].result, second[1].result["order"]) == (first[0].result, "changed")
    assert (tmp_path / "out/edited-1/case4.out").read_text() == "edited"
    (cases[3].folder / "order").write_text("refuse")
    assert not any(each.resumed for each in run({"margin": 2}))
    assert [path.name for path in tmp_path.glob("out/*.out")] == ["case4.out"]


def test_workers_share_the_cores_between_them(tmp_path, monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    outcomes = run_batch(obedient(), cases_saying(tmp_path, "a", "b"), tmp_path / "out", {})
    assert [each.result["threads"] for each in outcomes] == ["1", "1"]


def test_a_worker_that_grows_by_a_model_is_kept(tmp_path):
    def work(case):
        if case.name == "case1":
            os.loaded = b"x" * 400_000_000
            time.sleep(1.1)  # loky looks at a worker's memory once a second
        return {"process": os.getpid()}

    outcomes = run_batch(work, cases_saying(tmp_path, *"abc"), tmp_path / "out", {}, Workers(1))
    assert outcomes[0].result == outcomes[2].result


def test_one_file_of_priors_is_not_given_to_every_scan_in_its_folder(tmp_path):
    segmenter = Segmenter(tmp_path / "model", tmp_path / "out", priors=Path("labels.nii.gz"))
    with pytest.raises(InputError, match="another scan's"):
        segmenter(Case(tmp_path, found=Export(tmp_path, shares_folder=True)))
