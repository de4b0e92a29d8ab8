"""Options of the commands that take a contour."""

from argparse import ArgumentParser
from pathlib import Path

from esophagus_suite.cli.options.shared import (
    CONTOUR,
    Commands,
    add_contour_input,
    add_contour_output,
    add_json,
)


def _qc(parser: ArgumentParser) -> None:
    add_contour_input(parser)
    parser.add_argument("--picture", type=Path, metavar="FILE.png", help="draw the roughness maps")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write a printable report")
    parser.add_argument(
        "--model", default="esophagus", help="with --ct, the model to check against"
    )
    add_json(parser)


def _repair(parser: ArgumentParser) -> None:
    add_contour_input(parser)
    add_contour_output(parser)
    parser.add_argument(
        "--only",
        metavar="KIND,...|all",
        help="which kinds of flag to mend (default: gaps and holes, which removes nothing)",
    )
    add_json(parser)


def _compare(parser: ArgumentParser) -> None:
    add_contour_input(parser)
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help=CONTOUR)
    parser.add_argument(
        "--reference-structure", metavar="NAME", help="if it differs from --structure"
    )
    parser.add_argument(
        "--reference-slices",
        action="store_true",
        help="score only the slices that the reference contours",
    )
    parser.add_argument(
        "--dose", type=Path, metavar="RTDOSE", help="add the plan's dose to each contour"
    )
    add_json(parser)


def _convert(parser: ArgumentParser) -> None:
    add_contour_input(parser)
    add_contour_output(parser)


COMMANDS: Commands = {
    "qc": ("measure a contour and flag its faults", _qc),
    "repair": ("mend a contour's faults into a new file", _repair),
    "compare": ("measure how well a contour agrees with a reference", _compare),
    "convert": ("write a contour in another format", _convert),
}
