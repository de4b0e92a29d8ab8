"""esophagus-suite study"""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from esophagus_suite import anatomy
from esophagus_suite.cli.console import progress_bars
from esophagus_suite.cli.evaluate import REPORT, SCORES, show, unmatched_rows
from esophagus_suite.cohort.batch import CASES, Workers, check_output_folder
from esophagus_suite.cohort.evaluation import Scorer
from esophagus_suite.cohort.evaluation_case import Status
from esophagus_suite.cohort.fairness import check_fairness
from esophagus_suite.cohort.fairness_scores import SEX_BY_SPELLING, SEXES, read_scores
from esophagus_suite.errors import InputError
from esophagus_suite.files.case_table import observer_key
from esophagus_suite.files.cohorts import Case, read_cohort
from esophagus_suite.files.tables import write_table
from esophagus_suite.models.backends import check_can_train, choose_device
from esophagus_suite.priors.encoding import BASE, ENCODINGS, Encoding
from esophagus_suite.priors.structures import value_table
from esophagus_suite.studies import design
from esophagus_suite.studies.design import Candidate, Design, Splitting
from esophagus_suite.training.recipes import RECIPES, usual_recipe

_OWN_OPTIONS = {
    "encodings": "encoding",
    "prior_set": "encoding",
    "optional_priors": "encoding",
    "hold_out": "observer",
}


def run(options: Namespace) -> int:
    _check(options)
    from esophagus_suite.reports.study_report import write_study_report
    from esophagus_suite.studies.running import Training, run_study

    encodings = _encodings(options)
    needed = dict.fromkeys(name for each in encodings if not each.optional for name in each.values)
    structures = options.structure or (anatomy.ESOPHAGUS,)
    recipe = RECIPES[options.recipe] if options.recipe else usual_recipe(structures)
    training = Training(
        recipe.scaled(options.steps, options.batch),
        () if structures == (anatomy.ESOPHAGUS,) else structures,
        options.seed,
        choose_device(options.device),
    )
    with progress_bars() as progress:
        cohort = read_cohort(options.cohort, options.table, progress)
        reserved = _test_cases(options, cohort.cases)
        workers = Workers(options.workers, options.scheduler)
        scorer = Scorer(
            [*cohort.cases, *reserved], options.output, (), options.names, workers, progress
        )
        designer = _designer(options, scorer, encodings)
        study = run_study(
            scorer, training, designer, reserved, list(needed), unmatched_rows(cohort)
        )

    scores = study.evaluation.scores
    write_table(study.cases, options.output / CASES)
    write_table(scores, options.output / SCORES)
    sexes = set(study.evaluation.counted["sex"].str.casefold())
    both = set(SEXES) <= sexes <= {"", *SEX_BY_SPELLING}
    fairness = check_fairness(read_scores(options.output / SCORES)) if both else None
    write_study_report(study, options.by, fairness, options.output / REPORT)
    show(study.evaluation, options)
    return int(Status.FAILED in {*study.cases["status"], *study.evaluation.rows["status"]})


def _check(options: Namespace) -> None:
    for name, study in _OWN_OPTIONS.items():
        if getattr(options, name) and options.by != study:
            raise InputError(f"--{name.replace('_', '-')} goes only with --by {study}")
    for cohort in filter(None, (options.cohort, options.test)):
        check_output_folder(options.output, cohort, options.table)
    check_can_train()


def _encodings(options: Namespace) -> list[Encoding]:
    if options.by != "encoding":
        return []
    # MI-TS is MI on TotalSegmentator's set, so with the user's set there is no such thing.
    every = [name for name in ENCODINGS if not (options.prior_set and name == "mi-ts")]
    names = dict.fromkeys([BASE, *(options.encodings or every)])
    if len(names) < 2 or not set(names) <= set(ENCODINGS):
        raise InputError(f"--encodings takes some of {', '.join(ENCODINGS[1:])}")
    return [
        Encoding(
            name, value_table(name, options.prior_set), options.optional_priors and name != BASE
        )
        for name in names
    ]


def _test_cases(options: Namespace, others: list[Case]) -> list[Case]:
    if not options.test:
        return []
    if options.folds > 1:
        raise InputError("give --test or --folds, not both")
    taken = {case.name for case in others}
    return [
        replace(case, name=f"test/{case.name}") if case.name in taken else case
        for case in read_cohort(options.test).cases
    ]


def _designer(
    options: Namespace, scorer: Scorer, encodings: list[Encoding]
) -> Callable[[list[Candidate]], Design]:
    splitting = Splitting(options.folds, options.seed)
    if options.by == "encoding":
        return partial(design.by_encoding, splitting=splitting, encodings=encodings)
    if options.by == "roughness":
        return partial(design.by_roughness, splitting=splitting)
    labels = {
        observer_key(name): str(row["observer"])
        for case, row in scorer.described().items()
        for name in (str(row["observer"]), case.observer)
    }
    if options.hold_out and observer_key(options.hold_out) not in labels:
        raise InputError(f"no case is by the observer {options.hold_out!r}")
    held_out = labels[observer_key(options.hold_out)] if options.hold_out else None
    return partial(design.by_observer, splitting=splitting, held_out=held_out)
