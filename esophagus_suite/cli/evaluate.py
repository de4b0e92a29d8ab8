"""esophagus-suite evaluate"""

from argparse import Namespace
from pathlib import Path

from esophagus_suite import anatomy
from esophagus_suite.cli.console import print_json, print_table, progress_bars
from esophagus_suite.cohort.batch import CASES, Workers, check_output_folder
from esophagus_suite.cohort.evaluation import Evaluation, Scorer, evaluate
from esophagus_suite.cohort.evaluation_case import Scoring
from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import Cohort, read_cohort
from esophagus_suite.files.tables import write_table
from esophagus_suite.models.backends import choose_device
from esophagus_suite.models.card import model_folder, read_card
from esophagus_suite.models.margins import check_margin
from esophagus_suite.reports.evaluation_report import (
    evaluation_fields,
    evaluation_lines,
    write_evaluation_report,
)

SCORES, REPORT = "scores.csv", "report.html"


def run(options: Namespace) -> int:
    check_output_folder(options.output, options.cohort, options.table)
    models = _scorings(options)
    workers = Workers(options.workers, options.scheduler)
    with progress_bars() as progress:
        cohort = read_cohort(options.cohort, options.table, progress)
        scorer = Scorer(cohort.cases, options.output, options.by, options.names, workers, progress)
        result = evaluate(models, scorer, unmatched_rows(cohort))
    write_table(result.cases, options.output / CASES)
    write_table(result.scores, options.output / SCORES)
    write_evaluation_report(result, options.output / REPORT)
    show(result, options)
    return int(result.has_failures or result.scores.empty)


def show(result: Evaluation, options: Namespace) -> None:
    files = {"scores": str(options.output / SCORES), "report": str(options.output / REPORT)}
    if options.json:
        print_json(evaluation_fields(result) | files)
    else:
        lines = evaluation_lines(result) | {key.capitalize(): path for key, path in files.items()}
        print_table(lines, result.notes)


def unmatched_rows(cohort: Cohort) -> list[str]:
    lines = ", ".join(str(line) for line, _ in cohort.unmatched)
    return [f"These lines of the cohort's table mean no case: {lines}."] if lines else []


def _scorings(options: Namespace) -> dict[str, Scoring]:
    folders = [model_folder(model).resolve() for model in options.model or ["esophagus"]]
    if len(folders) > 2 or len(set(folders)) < len(folders):
        raise InputError("give one model, or two different ones to compare")
    cards = [read_card(folder) for folder in folders]
    if not options.structure and len({frozenset(card.labels) for card in cards}) > 1:
        raise InputError(
            "the models learnt different structures; name the reference with --structure"
        )
    structures = options.structure or cards[0].labels
    for folder, card in zip(folders, cards, strict=True):
        if options.margin is not None:
            check_margin(card, options.margin)
            if not options.structure:
                raise InputError("--margin makes a CTV; name the reference CTV with --structure")
        if (
            options.without_priors
            and card.prior_encoding.values
            and not card.prior_encoding.optional
        ):
            raise InputError(f"{folder.name} was not trained to do without its priors")
    # A cluster's GPUs cannot be seen from here.
    device = options.device if options.scheduler else choose_device(options.device)
    return {
        name: Scoring(
            folder,
            () if structures == (anatomy.ESOPHAGUS,) else structures,
            device,
            not options.without_priors,
            options.labels,
            tuple(options.absent),
            options.margin,
        )
        for name, folder in zip(_names(folders), folders, strict=True)
    }


def _names(folders: list[Path]) -> list[str]:
    names = [folder.name for folder in folders]
    if len({name.casefold() for name in names}) == len(names):
        return names
    return [f"{name} ({number})" for number, name in enumerate(names, 1)]
