"""esophagus-suite segment, given a cohort"""

from argparse import Namespace
from pathlib import Path

import pandas as pd

from esophagus_suite.cli.console import print_json, print_table, progress_bars
from esophagus_suite.cohort.batch import CASES, WRITTEN, Outcome, Workers, check_output_folder
from esophagus_suite.cohort.rows import MEASURES, case_row
from esophagus_suite.cohort.segmenting import Segmenter
from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import read_cohort
from esophagus_suite.files.export import check_name
from esophagus_suite.files.tables import write_table
from esophagus_suite.models.backends import choose_device
from esophagus_suite.models.card import Card, model_folder
from esophagus_suite.reports.summaries import DISCLAIMER


def run_cohort(options: Namespace, card: Card) -> int:
    _check(options)
    # A cluster's GPUs cannot be seen from here. Workers would share one GPU's memory.
    device = options.device if options.scheduler else choose_device(options.device)
    workers = Workers(options.workers or (1 if device == "cuda" else None), options.scheduler)
    segmenter = Segmenter(
        model_folder(options.model).resolve(),
        options.output.resolve(),
        device,
        name=options.name,
        suffix=options.format,
        margin_mm=options.margin,
        priors=options.priors,
        labels=options.labels,
        absent=options.absent,
    )
    with progress_bars() as progress:
        cohort = read_cohort(options.ct, progress=progress)
        outcomes = segmenter.run(cohort.cases, workers, progress)

    priors = ["priors_found", "priors_missing"] if card.prior_encoding.values else []
    columns = ["case", "status", "reason", "output", *MEASURES, *priors, "folder"]
    rows = [case_row(each, cohort.folder) | _own_cells(each, segmenter.output) for each in outcomes]
    table = pd.DataFrame(rows, columns=columns).astype({"faults": "Int64"})
    write_table(table, options.output / CASES)
    summary = {
        "cases": len(outcomes),
        "failed": sum(bool(each.error) for each in outcomes),
        "resumed": sum(each.resumed for each in outcomes),
        "table": str(options.output / CASES),
    }
    if priors:
        summary["with_priors_missing"] = int((table["priors_missing"].fillna("") != "").sum())
    if options.json:
        print_json(summary | {"description": card.description})
    else:
        shown = {key.replace("_", " ").capitalize(): value for key, value in summary.items()}
        print_table(shown, [card.description] if card.description else [])
        print(DISCLAIMER)
    return int(any(each.error for each in outcomes))


def _check(options: Namespace) -> None:
    if options.add_to or options.write_ct or options.series:
        raise InputError("--add-to, --write-ct and --series are for one CT, with a file as OUT")
    if options.priors and (options.priors.is_absolute() or ".." in options.priors.parts):
        raise InputError("for a cohort, --priors is a path within each case's folder")
    if options.name is not None:
        check_name(options.name)
    check_output_folder(options.output, options.ct)


def _own_cells(outcome: Outcome, output: Path) -> dict[str, object]:
    priors = outcome.result.get("priors") or {}
    cells = {f"priors_{key}": ", ".join(names) for key, names in priors.items()}
    written = [Path(name).relative_to(output) for name in outcome.result.get(WRITTEN, [])]
    return {**cells, "output": written[0].as_posix() if written else ""}
