"""esophagus-suite train"""

import sys
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from statistics import mean

from esophagus_suite.cli.console import print_table, progress_bars
from esophagus_suite.errors import InputError
from esophagus_suite.models.backends import has_torch
from esophagus_suite.models.card import model_folder
from esophagus_suite.training.plan import Plan
from esophagus_suite.training.recipes import RECIPES


def run(options: Namespace) -> int:
    if not (has_torch() and find_spec("onnxscript")):
        raise InputError("training needs torch and MONAI: pip install '.[train]' in the checkout")
    from esophagus_suite.training.trainer import train

    with progress_bars() as progress:
        outcome = train(_plan(options), options.output, options.device, progress)
    for skipped in outcome.skipped:
        print(f"Left out {skipped.case.folder}: {skipped.reason}", file=sys.stderr)
    last, scores = outcome.card.training["rounds"][-1], outcome.card.accuracy["validation_dice"]
    print_table(
        {
            "Model": options.output,
            "Structure": outcome.card.structure,
            "Cases": ", ".join(
                f"{count} {kind.replace('_', '-')}" for kind, count in last["cases"].items()
            ),
            "Device": last["device"],
            "Validation Dice": f"{mean(scores):.3f} (mean of {len(scores)})"
            if scores
            else "not measured: too few patients to hold any out",
        }
    )
    return int(any(skipped.failed for skipped in outcome.skipped))


def _resolved(folders: list[Path]) -> tuple[Path, ...]:
    """So that a run resumes however its folders are spelt."""
    return tuple(folder.resolve() for folder in folders)


def _plan(options: Namespace) -> Plan:
    recipe = RECIPES[options.recipe]
    return Plan(
        cohorts=_resolved(options.cohorts),
        structures=tuple(name.strip() for name in options.structure.split(",")),
        recipe=recipe.with_steps(options.steps) if options.steps else recipe,
        unlabelled=_resolved(options.unlabelled),
        without_organ=_resolved(options.without_organ),
        validation=_resolved(options.validation),
        initial=model_folder(options.init).resolve() if options.init else None,
        most_minutes=options.max_minutes,
        seed=options.seed,
        credit=options.credit,
        licence=options.licence,
    )
