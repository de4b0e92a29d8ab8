import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from scipy import stats

from esophagus_suite.cli.main import main
from esophagus_suite.cohort import evaluation_summary as summarise
from esophagus_suite.cohort.evaluation import Scorer
from esophagus_suite.cohort.evaluation_case import extent
from esophagus_suite.contour import Contour
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.digests import scan_digest
from esophagus_suite.files.export import write_contour
from esophagus_suite.geometry.grid import Grid, upright
from esophagus_suite.models.card import BUNDLED, read_card

HOSTILE = "=1+1 <b>"


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory, chest, chest_result):
    """The references are the model's own contour, so every Dice follows from the changes made."""
    root = tmp_path_factory.mktemp("evaluation")
    grid, organ = upright(chest_result.contour.mask)
    drawn = np.flatnonzero(organ.any(axis=(1, 2)))
    cut = drawn[len(drawn) // 2]
    slices = np.arange(len(organ))[:, None, None]

    def write(name, reference, ct=chest, automatic=False, **others):
        folder = root / "cohort" / name
        for structure, voxels in {"Esophagus": reference, **others}.items():
            contour = Contour(grid.image(voxels), structure, automatic=automatic)
            write_contour(contour, folder / f"structures/{structure}.nii.gz")
        sitk.WriteImage(ct, folder / "ct.nii")

    moved = np.where(slices <= cut, np.roll(organ, 30, axis=2), organ)
    top, bottom = (organ & (slices == end) for end in drawn[[-1, 0]])
    write("Smith", moved, Vertebra_T1=top, Stomach=organ & (slices <= cut), Vertebra_L4=bottom)
    write("case-partial", organ & (slices > cut))
    write("case-automatic", organ, automatic=True)
    write("case-blank", organ, grid.image(np.where(organ.cumsum(axis=1), 0, -1000).astype("i2")))
    write("case-learnt", organ, learnt := chest + 1)
    write("case-damaged", organ)
    (root / "cohort/case-damaged/ct.nii").write_bytes(b"x")
    (root / "cohort/cases.csv").write_text(
        "case;sex;observer;site;birthday\n"
        f"Smith;F;Dr Jones;{HOSTILE};1950\ncase-partial;Male;Dr Lee;B\ncase-learnt;F\ncase-blank;m"
    )
    shutil.copytree(BUNDLED / "esophagus", root / "own")
    card = read_card(root / "own")
    replace(card, training=card.training | {"scans": [scan_digest(learnt)]}).write(root / "own")

    arguments = ["evaluate", root / "cohort", "-o", root / "out", "--by", "Site", "--workers", "1"]
    arguments += ["--model", root / "own", "--device", "cpu"]
    status = main(list(map(str, arguments)))
    above = (organ & (slices > cut)).sum() / organ.sum()
    return root, arguments, status, above


def test_every_case_has_a_row_that_says_what_became_of_it(evaluated):
    root, _, status, above = evaluated
    cases = pd.read_csv(root / "out/cases.csv", index_col="case")
    assert status == 1
    assert cases["status"].to_dict() == {
        "Smith": "scored",
        "case-partial": "scored",
        "case-learnt": "scored",
        "case-blank": "no prediction",
        "case-automatic": "left out",
        "case-damaged": "failed",
    }
    dice = cases["dice"].dropna().drop("case-learnt").to_dict()
    assert dice == pytest.approx({"Smith": above, "case-partial": 1, "case-blank": 0})
    assert list(cases.index[cases["trained_on"]]) == ["case-learnt"]
    assert cases.loc["case-partial", "reference"] == "partial"


def test_each_body_region_is_scored_on_its_own(evaluated):
    scores = pd.read_csv(evaluated[0] / "out/scores.csv")
    regions = scores[scores["region"] != "whole"].set_index(["case", "region"])["dice"]
    assert regions.to_dict() == {("Smith", "HN"): 1, ("Smith", "THX"): 1, ("Smith", "ABDM"): 0}


def test_the_summary_counts_a_refusal_and_not_a_learnt_case_and_a_rerun_resumes(evaluated, cli):
    root, arguments, _, above = evaluated
    records = {path: path.stat().st_mtime_ns for path in (root / "out").glob(".*/*.json")}
    result = json.loads(cli(*arguments, "--json").out)
    assert (result["cases"], result["in_summary"], result["trained_on"]) == (6, 3, 1)
    sharing_a_scan = (above + 1) / 2
    assert result["summary"][0]["mean_dice"] == pytest.approx((sharing_a_scan + 0) / 2)
    assert [row["patients"] for row in result["failures"]][::3] == [1, 2]
    assert records
    assert records == {path: path.stat().st_mtime_ns for path in records}


def test_the_results_name_nobody_and_text_stays_text(evaluated):
    out = evaluated[0] / "out"
    page, table = (out / "report.html").read_text("utf-8"), (out / "scores.csv").read_text("utf-8")
    assert page.count("The prediction and the reference on the CT") == 3
    assert not [word for word in ("Smith", "Dr Jones", HOSTILE, str(evaluated[0])) if word in page]
    assert "=1+1 &lt;b&gt;" in page
    assert f",'{HOSTILE}," in table
    assert "birthday" not in table
    assert "Jones" not in table


def test_grouping_by_physician_names_nobody(tmp_path):
    cases = [
        Case(Path(name), name, name, observer=spelling, columns={"physician": spelling})
        for name, spelling in {"1": "Dr. Jones", "2": "Dr Lee", "3": "dr jones"}.items()
    ]
    rows = list(Scorer(cases, tmp_path, ["Physician"]).described().values())
    assert [row["observer"] for row in rows] == ["Observer 1", "Observer 2", "Observer 1"]
    assert "Lee" not in str(rows)


def test_a_contracted_target_is_not_scored_against_the_volume_it_was_learnt_from(cli, tmp_path):
    shutil.copytree(BUNDLED / "esophagus", model := tmp_path / "model")
    replace(read_card(model), structure="PTV", tubular=False, labels=("PTV",)).write(model)
    run = cli("evaluate", tmp_path / "in", "-o", tmp_path / "out", "--model", model, "--margin", 3)
    assert (run.status, "--structure" in run.err) == (2, True)


def test_the_scores_feed_the_fairness_check(evaluated, cli):
    whole = cli("fairness", evaluated[0] / "out/scores.csv", "--json").json["groups"][0]
    assert (whole["model"], whole["region"]) == ("own", "whole")
    assert (whole["first"]["cases"], whole["second"]["cases"]) == (2, 1)
    assert whole["agd"] == pytest.approx(0.5 - evaluated[3])


def test_a_case_that_either_of_two_models_learnt_counts_for_neither(evaluated, cli, tmp_path):
    root = evaluated[0]
    models = "--model", "esophagus", "--model", root / "own"
    result = cli("evaluate", root / "cohort/case-learnt", "-o", tmp_path, *models, "--json").json
    assert (result["trained_on"], result["summary"], result["differences"]) == (1, [], [])
    (case,) = pd.read_csv(tmp_path / "cases.csv").to_dict("records")
    assert (case["model"], case["second_model"]) == ("esophagus", "own")
    assert case["second_dice"] == case["dice"] > 0.9


def test_the_cohort_s_own_table_is_never_replaced(evaluated, cli):
    cohort = evaluated[0] / "cohort"
    assert "holds the input" in cli("evaluate", cohort, "-o", cohort).err


@pytest.mark.parametrize(
    ("name", "slices", "expected"),
    [
        ("Esophagus", slice(70), "full"),
        ("Esophagus", slice(50), "partial"),
        ("Esophagus~", slice(70), "partial"),
        ("Esophagus", slice(0, 70, 2), "partial"),
        ("PTV", slice(0, 20, 2), "full"),
    ],
)
def test_only_an_esophagus_can_be_partial(name, slices, expected):
    voxels = np.zeros((70, 4, 4), bool)
    voxels[slices] = True
    assert extent(Contour(Grid((4, 4, 70), (1, 1, 3), (0, 0, 0)).image(voxels), name)) == expected


def scores(**dice_by_model):
    rows = [
        {"model": model, "patient": patient, "dice": dice}
        | dict.fromkeys(summarise.METRICS[1:], 10 * (1 - dice) if dice else np.nan)
        for model, values in dice_by_model.items()
        for patient, dice in enumerate(values)
    ]
    return pd.DataFrame(rows)


def test_a_missing_prediction_worsens_the_median_distance():
    (row,) = summarise.summary(scores(a=[0.9, 0.8, 0])).to_dict("records")
    assert row["median_hd95_mm"] == pytest.approx(2)


def test_failure_shares_and_differences_are_tested_against_the_first_model():
    rng = np.random.default_rng(0)
    a, b, c = (rng.normal(mean, 0.05, 20) for mean in (0.8, 0.7, 0.78))
    table = scores(a=a, b=b, c=c)
    failed = summarise.failure_shares(table).query("dice_under == 0.7").set_index("model")
    counts = [[(each < 0.7).sum(), (each >= 0.7).sum()] for each in (a, b)]
    assert failed.loc["b", "share"] == (b < 0.7).mean()
    assert failed.loc["b", "p"] == pytest.approx(2 * stats.fisher_exact(counts).pvalue)
    paired = summarise.differences(table).query("metric == 'dice'")
    assert list(paired["mean"]) == pytest.approx([(b - a).mean(), (c - a).mean()])
    holm = [2 * stats.ttest_rel(b, a).pvalue, stats.ttest_rel(c, a).pvalue]
    assert list(paired["p"]) == pytest.approx(holm, rel=1e-6, abs=0)
