"""The audit as a worker process runs it for the cohort panel. It imports no Slicer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from esophagus_suite.cli.parser import build_parser
from esophagus_suite.files.cohorts import Case


@dataclass(frozen=True)
class Entry:
    case: Case
    observer: str = ""
    deviation_mm: float | None = None
    length_mm: float | None = None
    faults: int = 0
    flags: tuple[tuple[str, float], ...] = ()  # kind and z in mm; faults first
    failure: str = ""


@dataclass(frozen=True)
class Worklist:
    cohort: Path
    report: Path
    entries: list[Entry]  # the worst first, and those that failed last
    findings: list[str]


def audit_worklist(arguments: Sequence[str]) -> Worklist:
    # These need packages that Slicer may lack until the first audit.
    from esophagus_suite.cli.audit import write_audit
    from esophagus_suite.reports.audit_report import REPORT, findings

    options = build_parser().parse_args(["audit", *arguments])
    audit, entries = write_audit(options), []
    for index, row in zip(audit.worklist.index, audit.worklist.to_dict("records"), strict=True):
        result = audit.outcomes[index].result
        entries.append(
            Entry(
                audit.outcomes[index].case,
                "Automatic" if row["automatic"] else row["observer"],
                result["outline_deviation_mm"],
                result["length_mm"],
                row["faults"] or 0,
                tuple((flag["kind"], flag["z_mm"]) for flag in result["flags"]),
            )
        )
    for index, reason in zip(audit.failed.index, audit.failed["reason"], strict=True):
        entries.append(Entry(audit.outcomes[index].case, failure=reason))
    return Worklist(
        audit.cohort.folder, options.output.resolve() / REPORT, entries, findings(audit)
    )
