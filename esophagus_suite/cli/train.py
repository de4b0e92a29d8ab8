"""esophagus-suite train"""

import sys
from argparse import Namespace
from pathlib import Path
from statistics import mean

from esophagus_suite.cli.console import print_table, progress_bars
from esophagus_suite.cohort.curation import Curation, choices_path
from esophagus_suite.errors import InputError
from esophagus_suite.files.export import check_name
from esophagus_suite.models.backends import check_can_train, choose_device
from esophagus_suite.models.card import INITIAL_DICE, VALIDATION_DICE, Card, model_folder, read_card
from esophagus_suite.priors.encoding import BASE, Encoding
from esophagus_suite.priors.structures import value_table
from esophagus_suite.training.plan import Plan
from esophagus_suite.training.recipes import RECIPES, usual_recipe


def run(options: Namespace) -> int:
    check_can_train()
    plan, device = _plan(options), choose_device(options.device)
    from esophagus_suite.training import team
    from esophagus_suite.training.trainer import train

    with team.joined(device), progress_bars() as progress:
        if team.rank():
            team.help_first()
            return 0
        outcome = train(plan, options.output, device, progress)
    for skipped in outcome.skipped:
        print(f"Left out {skipped.discreetly()}", file=sys.stderr)
    print_table(
        {"Model": options.output, "Which cases and why": choices_path(options.output)}
        | _rows(outcome.card)
    )
    return int(any(skipped.failed for skipped in outcome.skipped))


def _rows(card: Card) -> dict[str, object]:
    last, scores = card.training["rounds"][-1], card.accuracy[VALIDATION_DICE]
    rows = {
        "Structure": card.structure,
        "Cases": ", ".join(
            f"{count} {kind.replace('_', '-')}" for kind, count in last["cases"].items()
        ),
        "Device": last["device"],
        "Validation Dice": f"{mean(scores):.3f} (mean of {len(scores)})"
        if scores
        else "not measured: too few patients to hold any out",
    }
    if INITIAL_DICE in card.accuracy:
        rows["Against --init"] = verdict(scores, card.accuracy[INITIAL_DICE])
    return rows


def verdict(scores: list[float], initial_scores: list[float]) -> str:
    """Whether the new model beats the one it started from, on the same held-out cases."""
    import pandas as pd

    from esophagus_suite.cohort.statistics import paired_difference

    gain = paired_difference(pd.Series(scores, dtype=float), pd.Series(initial_scores, dtype=float))
    if gain is None or gain.interval is None:
        return "too few held-out patients to tell whether it is better"
    low, high = gain.interval
    word = "better" if low > 0 else "worse" if high < 0 else "not shown to be better"
    return f"{word}: Dice {gain.mean:+.3f} (95 % interval {low:+.3f} to {high:+.3f})"


def _resolved(folders: list[Path]) -> tuple[Path, ...]:
    """So that a run resumes however its folders are spelt."""
    return tuple(folder.resolve() for folder in folders)


def _plan(options: Namespace) -> Plan:
    if options.name:
        check_name(options.name)
    structures = tuple(name.strip() for name in options.structure.split(","))
    initial = model_folder(options.init).resolve() if options.init else None
    earlier = read_card(initial) if initial else None
    recipe = RECIPES[options.recipe] if options.recipe else usual_recipe(structures, earlier)
    return Plan(
        cohorts=_resolved(options.cohorts),
        structures=structures,
        recipe=recipe.scaled(options.steps, options.batch),
        unlabelled=_resolved(options.unlabelled),
        without_organ=_resolved(options.without_organ),
        validation=_resolved(options.validation),
        initial=initial,
        most_minutes=options.max_minutes,
        seed=options.seed,
        credit=options.credit,
        licence=options.licence,
        encoding=_encoding(options, earlier),
        prior_labels=options.labels,
        absent_priors=tuple(options.absent),
        curation=Curation.from_options(options),
        name=options.name,
        description=options.description,
    )


def _encoding(options: Namespace, earlier: Card | None) -> Encoding:
    if (name := options.encoding or BASE) != BASE:
        return Encoding(name, value_table(name, options.prior_set), options.optional_priors)
    if options.prior_set or options.optional_priors:
        raise InputError("--prior-set and --optional-priors need an --encoding, such as mi")
    return earlier.prior_encoding if earlier and not options.encoding else Encoding()
