"""Options of the commands that score models."""

from argparse import ArgumentParser
from pathlib import Path

from esophagus_suite.cli.options.shared import Commands, add_json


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
    "fairness": ("check a table of scores for a gap between the sexes", _fairness),
}
