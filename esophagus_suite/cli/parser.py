"""The commands and their options."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from math import inf
from pathlib import Path
from typing import NoReturn

from esophagus_suite import __version__
from esophagus_suite.errors import InputError

PROGRAM = "esophagus-suite"
_CT = "a DICOM folder or an image file"
_CONTOUR = "an RTSTRUCT, a .seg.nrrd or a label image"
_FORMATS = "the suffix picks the format: .dcm (RTSTRUCT), .nii, .nii.gz, .nrrd, .seg.nrrd"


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
    for name, add_options, summary in (
        ("demo", _demo, "segment and check the bundled CT"),
        ("segment", _segment, "contour the esophagus on a CT"),
        ("qc", _qc, "measure a contour and flag its faults"),
        ("repair", _repair, "mend a contour's faults into a new file"),
        ("compare", _compare, "measure how well a contour agrees with a reference"),
        ("convert", _convert, "write a contour in another format"),
        ("train", _train, "train a model on your own cases"),
    ):
        add_options(commands.add_parser(name, help=summary, description=summary))
    return parser


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="a new folder (default: demo-output)"
    )


def _segment(parser: ArgumentParser) -> None:
    parser.add_argument("ct", type=Path, metavar="CT", help=_CT)
    _add_contour_output(parser)
    parser.add_argument("--model", default="esophagus", help="a bundled model's name, or a folder")
    _add_device(parser)
    _add_series(parser)
    _add_json(parser)


def _qc(parser: ArgumentParser) -> None:
    _add_contour_input(parser)
    parser.add_argument("--picture", type=Path, metavar="FILE.png", help="draw the roughness maps")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write a printable report")
    parser.add_argument(
        "--model", default="esophagus", help="with --ct, the model to check against"
    )
    _add_json(parser)


def _repair(parser: ArgumentParser) -> None:
    _add_contour_input(parser)
    _add_contour_output(parser)
    parser.add_argument(
        "--only",
        metavar="KIND,...|all",
        help="which kinds of flag to mend (default: gaps and holes, which removes nothing)",
    )
    _add_json(parser)


def _compare(parser: ArgumentParser) -> None:
    _add_contour_input(parser)
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help=_CONTOUR)
    parser.add_argument(
        "--reference-structure", metavar="NAME", help="if it differs from --structure"
    )
    parser.add_argument(
        "--reference-slices",
        action="store_true",
        help="score only the slices that the reference contours",
    )
    _add_json(parser)


def _convert(parser: ArgumentParser) -> None:
    _add_contour_input(parser)
    _add_contour_output(parser)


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
    parser.add_argument("--recipe", choices=["default", "paper"], default="default")
    parser.add_argument(
        "--steps", type=_at_least(1, int), metavar="N", help="the segmenter's steps in a round"
    )
    parser.add_argument(
        "--max-minutes",
        type=_at_least(0.01, float),
        default=inf,
        metavar="N",
        help="time for fitting",
    )
    parser.add_argument("--seed", type=_at_least(0, int), default=0, metavar="N")
    parser.add_argument(
        "--credit", default="", metavar="TEXT", help="the data's sources, for model.json"
    )
    parser.add_argument(
        "--licence", default="", metavar="TEXT", help="the model's licence, for model.json"
    )
    _add_device(parser)


def _add_contour_input(parser: ArgumentParser) -> None:
    parser.add_argument("contour", type=Path, metavar="CONTOUR", help=_CONTOUR)
    parser.add_argument("--ct", type=Path, help=f"the CT it was drawn on: {_CT}")
    parser.add_argument("--structure", metavar="NAME", help="default: the esophagus")
    _add_series(parser)


def _add_contour_output(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=_FORMATS)
    parser.add_argument(
        "--add-to",
        type=Path,
        metavar="RTSTRUCT",
        help="write a copy of this structure set with the contour added",
    )
    parser.add_argument("--name", help="the structure's name in the output")
    parser.add_argument(
        "--write-ct",
        type=Path,
        metavar="DIR",
        help="for an RTSTRUCT of a CT that is not DICOM: a new folder for its DICOM series",
    )


def _add_series(parser: ArgumentParser) -> None:
    parser.add_argument("--series", metavar="UID", help="which of the folder's CT series")


def _add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")


def _add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _at_least(lowest: float, kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not kind(text) >= lowest:
            raise ArgumentTypeError(f"must be at least {lowest}")
        return kind(text)

    return number
