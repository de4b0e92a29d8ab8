"""A study as a page: its design, and the evaluation of its models."""

from pathlib import Path

from esophagus_suite.cohort.evaluation_summary import by_patient
from esophagus_suite.cohort.fairness import Fairness
from esophagus_suite.cohort.statistics import compare_groups
from esophagus_suite.reports.evaluation_report import write_evaluation_report
from esophagus_suite.reports.fairness_report import fairness_section
from esophagus_suite.studies.running import USED, Study


def write_study_report(study: Study, by: str, fairness: Fairness | None, path: Path) -> None:
    patients = by_patient(study.evaluation.counted_whole)
    write_evaluation_report(
        study.evaluation,
        path,
        "study_report.html",
        study=study,
        by=by,
        unused=study.cases[study.cases["status"] != USED],
        between_models=compare_groups(patients["dice"], patients["model"]),
        fairness=fairness and fairness_section(fairness),
    )
