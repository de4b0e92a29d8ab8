"""The parser that the command line and Slicer share."""

from argparse import ArgumentParser
from typing import NoReturn

from esophagus_suite import __version__
from esophagus_suite.cli.options import cohorts, contours, priors, scoring, segmenting, training
from esophagus_suite.errors import InputError

PROGRAM = "esophagus-suite"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog=PROGRAM,
        description="Segment the esophagus on a planning CT, and check contours.",
        epilog="Research software, not a medical device. Review every contour.",
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for group in (segmenting, contours, priors, cohorts, training, scoring):
        for name, (summary, add_options) in group.COMMANDS.items():
            add_options(commands.add_parser(name, help=summary, description=summary))
    return parser
