from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairness import Simulation
from scipy import stats

from esophagus_suite.cohort.fairness import Verdict, check_fairness
from esophagus_suite.cohort.fairness_scores import read_scores

MALE = [0.91, 0.84, 0.88, 0.86, 0.83, 0.89]
FEMALE = [0.79, 0.82, 0.74, 0.85, 0.77, 0.80, 0.78]
TABLE = pd.DataFrame(
    {"case": list("abcdefghijklm"), "sex": ["M"] * 6 + ["F"] * 7, "dice": MALE + FEMALE}
)


@pytest.fixture
def fairness(cli, tmp_path):
    def run(table, *options):
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (tmp_path / "scores.csv").write_text(text, "utf-8")
        return cli("fairness", tmp_path / "scores.csv", "--json", *options)

    return run


def test_gaps_and_tests_equal_an_independent_computation(fairness):
    result = fairness(TABLE).json
    (row,) = result["groups"]
    assert (row["model"], row["region"], row["lower"]) == (None, None, "female")
    assert (row["first"]["median_dice"], row["second"]["median_dice"]) == pytest.approx(
        (0.87, 0.79)
    )
    assert (row["agd"], row["mgd"], row["qd"]) == pytest.approx((5.21 / 6 - 5.55 / 7, 0.08, 0.1125))

    def gap(male, female, axis):
        return male.mean(axis) - female.mean(axis)

    exact = stats.permutation_test(
        (MALE, FEMALE), lambda *both, axis: abs(gap(*both, axis)), alternative="greater"
    )
    assert row["agd_p"] == pytest.approx(exact.pvalue, abs=0.002)
    interval = stats.bootstrap((MALE, FEMALE), gap, method="percentile", rng=1).confidence_interval
    assert row["agd_ci"] == pytest.approx(interval, abs=0.002)
    assert row["qd_no_bias"] == pytest.approx(
        np.mean([stats.iqr(MALE), stats.iqr(FEMALE)]), abs=0.015
    )
    assert result["summary"] == "Bias found: Dice is lower for female than for male."


def test_a_planted_gap_is_found_and_fair_tables_pass():
    assert Simulation(gap=0.05).verdicts(25, 199)[Verdict.BIAS] >= 22
    assert Simulation().verdicts(100, 199)[Verdict.BIAS] <= 8


def test_only_the_region_with_the_gap_is_blamed_despite_failures():
    scores = Simulation((40, 40), gap=0.06, failures=0.05).scores(0)
    blamed = [row.region for row in check_fairness(scores, 999).groups if row.lower]
    assert blamed == ["HN"]


def test_the_same_scores_twice_cost_the_test_nothing():
    scores = Simulation().scores(3)
    one = scores.table[scores.table["region"] == "HN"]
    (alone,) = check_fairness(replace(scores, table=one), 999).groups
    twice = pd.concat([one, one.assign(region="Copy")])
    assert (
        check_fairness(replace(scores, table=twice), 999).groups[0].adjusted_p == alone.adjusted_p
    )


@pytest.mark.parametrize("rows", [slice(3, 9), slice(5, 13), slice(0, 6)])
def test_small_or_missing_groups_are_too_few_to_tell(fairness, tmp_path, rows):
    result = fairness(TABLE[rows], "--report", tmp_path / "report.html").json
    assert result["verdict"] == "too few cases to tell"


def test_no_finding_is_an_all_clear_only_when_the_interval_is_narrow():
    assert check_fairness(Simulation((60, 60)).scores(0), 499).verdict == Verdict.NO_GAP
    assert check_fairness(Simulation(spread=(0.12, 0.12)).scores(0), 499).verdict == Verdict.TOO_FEW


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_result(fairness):
    sexes = ["male", "M", "m", "Male", "MALE", "M", "F", "Female", "f", "female", "F", "w", "F"]
    saved = TABLE.assign(sex=sexes, dice=(100 * TABLE["dice"]).round(1))[::-1]
    text = saved.to_csv(sep=";", decimal=",", index=False, header=["Case", "Gender", "Dice"])
    assert fairness(f"\ufeffOur results;;\n\n{text}").json == fairness(TABLE).json


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("n,1,0.8", "line 15: cannot tell the sex '1'"),
        ("n,F,85", "use one unit"),
        ("n,F,-0.2", "line 15: -0.2 is no Dice score"),
        ("a,M,0.8", "line 15: the case has another row"),
        (",M,0.8", "line 15: the case has no name"),
    ],
)
def test_a_row_that_cannot_be_told_is_refused(fairness, row, cause):
    run = fairness(TABLE.to_csv(index=False, lineterminator="\n") + row)
    assert run.status == 2
    assert cause in run.err


def test_rows_that_are_left_out_are_listed(fairness):
    extra = {"case": list("xyz"), "sex": ["F", "O", "F"], "dice": [None, 0.1, 0.2]}
    table = pd.concat([TABLE, pd.DataFrame(extra | {"trained_on": [False, False, True]})])
    result = fairness(table).json
    assert result["groups"] == fairness(TABLE).json["groups"]
    assert [note.split(")")[0][-2:] for note in result["notes"]] == ["17", "15", "16"]


def test_a_patient_counts_once_and_an_empty_prediction_is_the_furthest(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text(
        "case,patient,sex,dice,hd95_mm\na,1,F,0.8,2\nb,1,F,0.6,4\nc,2,F,0,\nd,3,F,0.9,1\ne,4,M,1,0"
    )
    female = check_fairness(read_scores(path)).groups[0].second
    assert (female.cases, female.median_dice, female.median_hd95_mm) == (3, pytest.approx(0.7), 3)


def test_any_column_can_be_the_grouping(fairness, tmp_path):
    dice = np.random.default_rng(0).normal(0.85, 0.02, 45) - np.tile([0, 0, 0.1], 15)
    table = pd.DataFrame({"case": range(45), "CT Scanner": ["A", "B", "$<b>"] * 15, "dice": dice})
    rows = fairness(table, "--by", "CT scanner", "--report", tmp_path / "r.html").json["groups"]
    assert [(row["first"]["name"], row["second"]["cases"]) for row in rows] == [
        ("$<b>", 30),
        ("A", 30),
        ("B", 30),
    ]
    assert rows[0]["lower"] == "$<b>"
    assert "<b>" not in (tmp_path / "r.html").read_text("utf-8")
    (row,) = fairness(table.assign(age=range(30, 75)), "--by", "age").json["groups"]
    assert {row["first"]["name"], row["second"]["name"]} == {"up to 52", "over 52"}


def test_the_report_never_replaces_a_table(fairness, tmp_path):
    (other := tmp_path / "cases.csv").write_text("case")
    assert "must end in .html" in fairness(TABLE, "--report", other).err
    assert other.read_text() == "case"


def test_the_column_asked_for_is_taken_and_a_record_number_tells_the_patient(fairness):
    table = TABLE.assign(gender=["F"] * 6 + ["M"] * 7, mrn=[0, *range(12)])
    (row,) = fairness(table, "--by", "gender").json["groups"]
    assert (row["first"]["cases"], row["second"]["cases"], row["lower"]) == (7, 5, "male")
