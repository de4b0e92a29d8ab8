"""Options of the commands that train."""

from argparse import ArgumentParser
from math import inf
from pathlib import Path

from esophagus_suite.cli.options.cohorts import add_curation_options
from esophagus_suite.cli.options.priors import add_prior_options, add_prior_set
from esophagus_suite.cli.options.shared import (
    Commands,
    add_device,
    at_least,
)


def _train(parser: ArgumentParser) -> None:
    parser.add_argument(
        "cohorts", type=Path, nargs="+", metavar="COHORT", help="a folder of case folders"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="MODEL", help="a new folder"
    )
    parser.add_argument(
        "--structure", default="Esophagus", metavar="NAME[,NAME...]", help="learnt as one label"
    )
    for option, meaning in (
        ("--unlabelled", "scans for the model to label and learn from"),
        ("--without-organ", "scans that hold none of the structure"),
        ("--validation", "cases to score on, instead of a fifth of the patients"),
    ):
        parser.add_argument(
            option, type=Path, action="append", default=[], metavar="COHORT", help=meaning
        )
    parser.add_argument("--init", metavar="MODEL", help="start from this model's weights")
    parser.add_argument(
        "--recipe",
        choices=["default", "target", "paper"],
        help="default: that of --init, or target for CTVs and PTVs",
    )
    parser.add_argument(
        "--encoding",
        choices=["base", "mi-z", "eq-z", "crop-z", "mi", "mi-ts"],
        help="how the model is shown each case's priors (default: that of --init, or not at all)",
    )
    add_prior_set(parser)
    add_prior_options(parser)
    parser.add_argument(
        "--optional-priors",
        action="store_true",
        help="drop priors at random, so that the model works with all, some or none",
    )
    parser.add_argument(
        "--batch", type=at_least(2, int), metavar="N", help="the segmenter's patches in a step"
    )
    parser.add_argument(
        "--steps", type=at_least(1, int), metavar="N", help="the segmenter's steps in a round"
    )
    parser.add_argument(
        "--max-minutes",
        type=at_least(0.01, float),
        default=inf,
        metavar="N",
        help="time for fitting",
    )
    parser.add_argument("--seed", type=at_least(0, int), default=0, metavar="N")
    parser.add_argument("--name", default="", help="what the model calls its contours")
    parser.add_argument(
        "--description", default="", metavar="TEXT", help="shown with each of the model's results"
    )
    parser.add_argument(
        "--credit", default="", metavar="TEXT", help="the data's sources, for model.json"
    )
    parser.add_argument(
        "--licence", default="", metavar="TEXT", help="the model's licence, for model.json"
    )
    add_device(parser)
    add_curation_options(parser)


COMMANDS: Commands = {
    "train": ("train a model on your own cases", _train),
}
