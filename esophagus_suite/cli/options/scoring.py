"""Options of the commands that score models."""

from argparse import ArgumentParser
from pathlib import Path

from esophagus_suite.cli.options.cohorts import add_batch_options
from esophagus_suite.cli.options.priors import add_prior_options, add_prior_set
from esophagus_suite.cli.options.shared import Commands, add_device, add_json, at_least


def _names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def _add_cohort(parser: ArgumentParser) -> None:
    parser.add_argument("cohort", type=Path, metavar="COHORT", help="a folder tree of cases")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="for cases.csv, scores.csv and report.html",
    )
    parser.add_argument(
        "--table", type=Path, metavar="FILE", help="default: COHORT's cases.csv or .xlsx"
    )
    parser.add_argument("--names", action="store_true", help="show observers' and folders' names")
    add_device(parser)
    add_batch_options(parser)
    add_json(parser)


def _evaluate(parser: ArgumentParser) -> None:
    _add_cohort(parser)
    parser.add_argument(
        "--model", action="append", help="default: esophagus; give it twice to compare two"
    )
    parser.add_argument(
        "--structure",
        type=_names,
        metavar="NAME[,NAME...]",
        help="the reference; default: what the model learnt",
    )
    parser.add_argument(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="also group by this column of the cohort's table; may be repeated",
    )
    parser.add_argument(
        "--margin", type=at_least(0, float), metavar="MM", help="score a target contracted by this"
    )
    parser.add_argument("--without-priors", action="store_true", help="give the model none")
    add_prior_options(parser)


def _study(parser: ArgumentParser) -> None:
    _add_cohort(parser)
    parser.add_argument(
        "--by", required=True, choices=["observer", "roughness", "encoding"], help="what to vary"
    )
    parser.add_argument(
        "--structure",
        type=_names,
        metavar="NAME[,NAME...]",
        help="learnt as one label; default: the esophagus",
    )
    parser.add_argument("--test", type=Path, metavar="COHORT", help="the cases to test on")
    parser.add_argument(
        "--folds",
        type=at_least(1, int),
        default=1,
        metavar="N",
        help="cross-validate; default: one split",
    )
    parser.add_argument(
        "--recipe", choices=["default", "target", "paper"], help="default: target for CTVs and PTVs"
    )
    parser.add_argument(
        "--batch", type=at_least(2, int), metavar="N", help="the segmenter's patches in a step"
    )
    parser.add_argument(
        "--steps", type=at_least(1, int), metavar="N", help="the segmenter's steps in every model"
    )
    parser.add_argument("--seed", type=at_least(0, int), default=0, metavar="N")
    parser.add_argument("--hold-out", metavar="OBSERVER", help="whom no model is trained on")
    parser.add_argument(
        "--encodings", type=_names, metavar="NAME,...", help="to compare with base; default: all"
    )
    add_prior_set(parser)
    parser.add_argument(
        "--optional-priors",
        action="store_true",
        help="take cases that lack some priors, and drop priors at random in training",
    )


def _fairness(parser: ArgumentParser) -> None:
    parser.add_argument(
        "scores",
        type=Path,
        metavar="SCORES",
        help="a CSV or xlsx file with the columns case, sex and dice, and maybe region and model",
    )
    parser.add_argument("--by", default="sex", metavar="COLUMN", help="the grouping; default: sex")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="a page with box plots")
    add_json(parser)


COMMANDS: Commands = {
    "evaluate": ("score a model, or compare two, on a cohort", _evaluate),
    "fairness": ("check a table of scores for a gap between the sexes", _fairness),
    "study": ("train and compare models by observer, roughness or encoding", _study),
}
