"""Options that several commands take."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

type Commands = dict[str, tuple[str, Callable[[ArgumentParser], None]]]
"""Each command's summary, and the function that adds its options."""

CT = "a DICOM folder or zip, or an image file"
CONTOUR = "an RTSTRUCT or DICOM SEG (or a folder or zip with one), a .seg.nrrd or a label image"
_FORMATS = "the suffix picks the format: .dcm (RTSTRUCT), .seg.dcm, .nii, .nii.gz, .nrrd, .seg.nrrd"


def add_contour_input(parser: ArgumentParser) -> None:
    parser.add_argument("contour", type=Path, metavar="CONTOUR", help=CONTOUR)
    parser.add_argument("--ct", type=Path, help=f"the CT it was drawn on: {CT}")
    parser.add_argument("--structure", metavar="NAME", help="default: the esophagus")
    add_series(parser)


def add_contour_output(parser: ArgumentParser) -> None:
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
        help="for an RTSTRUCT or SEG of a CT that is not DICOM: a new folder for its DICOM series",
    )


def add_series(parser: ArgumentParser) -> None:
    parser.add_argument("--series", metavar="UID", help="which of the folder's CT series")


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def at_least(lowest: float, kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not kind(text) >= lowest:
            raise ArgumentTypeError(f"must be at least {lowest}")
        return kind(text)

    return number
