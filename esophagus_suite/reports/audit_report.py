"""The audit as one self-contained page."""

from collections import defaultdict
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from esophagus_suite.anatomy import FULL_LENGTH_MM
from esophagus_suite.cohort.audit import Audit
from esophagus_suite.cohort.batch import Result
from esophagus_suite.cohort.observers import LENGTH, ROUGHNESS, Pair
from esophagus_suite.cohort.statistics import SIGNIFICANCE, SMALLEST_GROUP
from esophagus_suite.files.case_table import OBSERVER_COLUMNS, first_of
from esophagus_suite.pictures.plots import box_figure
from esophagus_suite.quality.assessment import EXPERT_RANGES
from esophagus_suite.reports.pages import write_page

REPORT = "report.html"
_LABELS = {
    ROUGHNESS: "Outline deviation, mm",
    LENGTH: "Length, mm",
    "edge_roughness": "Edge roughness",
}


def write_audit_report(audit: Audit, path: Path, *, with_ct: bool = False) -> None:
    tested = audit.table[audit.table["in_tests"]]
    worklist = [
        row | _details(audit.outcomes[index].result)
        for index, row in zip(audit.worklist.index, audit.worklist.to_dict("records"), strict=True)
    ]
    write_page(
        "audit_report.html",
        path,
        audit=audit,
        with_ct=with_ct,
        worklist=worklist,
        findings=findings(audit),
        observers=_by_observer(tested),
        figures={measure: _figure(tested, measure) for measure in _LABELS if len(tested)},
        unlisted=sum(not case.observer for case in audit.cohort.cases),
        experts=EXPERT_RANGES,
        full_length_mm=FULL_LENGTH_MM,
        significance=SIGNIFICANCE,
        smallest_group=SMALLEST_GROUP,
    )


def findings(audit: Audit) -> list[str]:
    """What the tests between observers show, in sentences."""
    table = any(first_of(case.columns, OBSERVER_COLUMNS) for case in audit.cohort.cases)
    source = "The table names no one in a column `observer`, so DICOM's observers were looked for."
    return _differences(audit) + ([source] if audit.cohort.table and not table else [])


def _differences(audit: Audit) -> list[str]:
    roughness, length = audit.comparisons[ROUGHNESS], audit.comparisons[LENGTH]
    if length.tests is None:
        return [f"Observers were not compared: that takes two with {SMALLEST_GROUP} patients each."]
    shorter = [(lesser, greater) for greater, lesser in length.apart]
    sentences = [
        *_sentences(roughness.apart, "{} draws rougher contours than {}."),
        *_sentences(shorter, "{} draws shorter contours than {}, which may be deliberate."),
    ] or ["No two observers are shown to differ in roughness or length."]
    confounded = "{} cannot be compared with {} in %s, because their slice thicknesses differ."
    sentences += _sentences(roughness.confounded, confounded % "roughness")
    return sentences + _sentences(length.confounded, confounded % "length")


def _details(result: Result) -> Result:
    kinds = defaultdict(list)
    for flag in result["flags"]:
        kinds[flag["level"], flag["kind"]].append(flag)
    return {"flags": kinds.items(), "notes": result["notes"], "maps": result["maps"]}


def _sentences(pairs: list[Pair], pattern: str) -> list[str]:
    others = defaultdict(list)
    for first, second in pairs:
        others[first].append(second)
    return [pattern.format(first, ", ".join(sorted(rest))) for first, rest in others.items()]


def _by_observer(tested: pd.DataFrame) -> pd.DataFrame:
    shares = tested.assign(
        full=tested["full_length"].astype(float), faulty=(tested["faults"] > 0).astype(float)
    )
    medians = {key: (key, "median") for key in (*_LABELS, "slice_mm")}
    groups = shares.groupby("observer", as_index=False)
    return groups.agg(
        cases=("case", "size"), full=("full", "mean"), faulty=("faulty", "mean"), **medians
    )


def _figure(tested: pd.DataFrame, measure: str) -> Figure:
    return box_figure(tested[measure], tested["observer"], _LABELS[measure])
