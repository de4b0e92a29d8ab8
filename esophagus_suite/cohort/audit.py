"""The audit of a cohort's contours: a row for each case, and how the observers differ."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from esophagus_suite.cohort.batch import Outcome, Workers
from esophagus_suite.cohort.labels import case_labels, observer_labels
from esophagus_suite.cohort.measures import measure_cases
from esophagus_suite.cohort.observers import (
    LENGTH,
    ROUGHNESS,
    Comparison,
    compare_observers,
    one_case_a_patient,
)
from esophagus_suite.cohort.rows import MEASURES, case_row
from esophagus_suite.files.cohorts import Cohort
from esophagus_suite.progress import Progress, silent

_COLUMNS = [
    "case",
    "label",
    "status",
    "reason",
    "rank",
    "observer",
    "automatic",
    "in_tests",
    *MEASURES,
    "folder",
]


@dataclass(frozen=True)
class Audit:
    cohort: Cohort
    outcomes: list[Outcome]
    table: pd.DataFrame  # a row for each outcome
    comparisons: dict[str, Comparison]
    names: bool

    @property
    def failed(self) -> pd.DataFrame:
        return self.table[self.table["status"] != "ok"]

    @property
    def worklist(self) -> pd.DataFrame:
        return self.table[self.table["status"] == "ok"].sort_values("rank")


def audit(
    cohort: Cohort,
    output: Path,
    structure: str | None = None,
    model: str | None = None,
    workers: Workers | None = None,
    progress: Progress = silent,
    *,
    names: bool = False,
) -> Audit:
    """With `model`, contours are also checked against the CT. `output` keeps the finished cases."""
    structures = [structure] if structure else []
    outcomes = measure_cases(cohort.cases, output, structures, model, workers, progress)
    table = pd.DataFrame(
        [case_row(each, cohort.folder, names=names) for each in outcomes], columns=_COLUMNS
    )
    table["label"] = case_labels(cohort.cases, names=names)
    table["observer"] = observer_labels(cohort.cases, names=names)
    table["automatic"] = [each.result.get("automatic") for each in outcomes]
    table["faults"] = table["faults"].astype("Int64")
    table[[ROUGHNESS, LENGTH]] = table[[ROUGHNESS, LENGTH]].astype(float)
    table["rank"] = _ranks(table[table["status"] == "ok"])
    table["in_tests"] = one_case_a_patient(
        table, pd.Series([case.patient for case in cohort.cases])
    )
    tested = table[table["in_tests"]]
    comparisons = {measure: compare_observers(tested, measure) for measure in (ROUGHNESS, LENGTH)}
    return Audit(cohort, outcomes, table, comparisons, names)


def _ranks(measured: pd.DataFrame) -> pd.Series:
    """1 is the worst: contours with a fault come first, and then the rougher."""
    keys = measured.assign(faulty=measured["faults"].fillna(0) > 0)
    order = keys.sort_values(["faulty", ROUGHNESS], ascending=False, kind="stable").index
    return pd.Series(range(1, len(order) + 1), order, dtype="Int64")
