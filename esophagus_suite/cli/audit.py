"""esophagus-suite audit"""

from argparse import Namespace

from esophagus_suite.cli.console import print_json, print_table, progress_bars
from esophagus_suite.cohort.audit import Audit, audit
from esophagus_suite.cohort.batch import CASES, Workers, check_output_folder
from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import read_cohort
from esophagus_suite.files.tables import write_table
from esophagus_suite.models.card import model_folder, read_card
from esophagus_suite.reports.audit_report import REPORT, findings, write_audit_report


def run(options: Namespace) -> int:
    result = write_audit(options)
    faults = result.table["faults"].dropna()
    counts = {
        "cases": len(result.table),
        "with_faults": int((faults > 0).sum()) if len(faults) else None,
        "failed": len(result.failed),
        "resumed": sum(each.resumed for each in result.outcomes),
        "unmatched_rows": len(result.cohort.unmatched),
    }
    files = {"table": str(options.output / CASES), "report": str(options.output / REPORT)}
    if options.json:
        observers = {key: each.as_fields() for key, each in result.comparisons.items()}
        print_json({**counts, "observers": observers, **files})
    else:
        rows = {
            key.replace("_", " ").capitalize(): value
            for key, value in (counts | files).items()
            if value is not None
        }
        print_table(rows, findings(result))
    return int(len(result.failed) > 0)


def write_audit(options: Namespace) -> Audit:
    check_output_folder(options.output, options.cohort, options.table)
    model = _esophagus_model(options.model) if options.with_ct else None
    workers = Workers(options.workers, options.scheduler)
    with progress_bars() as progress:
        cohort = read_cohort(options.cohort, options.table, progress)
        result = audit(
            cohort, options.output, options.structure, model, workers, progress, names=options.names
        )
    write_table(result.table, options.output / CASES)
    write_audit_report(result, options.output / REPORT, with_ct=options.with_ct)
    return result


def _esophagus_model(name: str) -> str:
    folder = model_folder(name).resolve()
    if not (card := read_card(folder)).tubular:
        raise InputError(f"the model {name} draws {card.structure}, not an esophagus")
    return str(folder)
