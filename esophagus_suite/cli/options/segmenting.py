"""Options of the commands that draw contours."""

from argparse import ArgumentParser
from pathlib import Path

from esophagus_suite.cli.options.shared import (
    CT,
    Commands,
    add_contour_output,
    add_device,
    add_json,
    add_series,
)


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="a new folder (default: demo-output)"
    )


def _segment(parser: ArgumentParser) -> None:
    parser.add_argument("ct", type=Path, metavar="CT", help=CT)
    add_contour_output(parser)
    parser.add_argument("--model", default="esophagus", help="a bundled model's name, or a folder")
    add_device(parser)
    add_series(parser)
    add_json(parser)


COMMANDS: Commands = {
    "demo": ("segment and check the bundled CT", _demo),
    "segment": ("contour the esophagus on a CT", _segment),
}
