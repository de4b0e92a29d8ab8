"""Options of the commands that read anatomical priors."""

from argparse import ArgumentParser
from pathlib import Path

from esophagus_suite.cli.options.shared import CT, Commands, add_device, add_json, add_series

PRIORS = (
    "a TotalSegmentator label map or folder of masks, an RTSTRUCT, a DICOM SEG, a .seg.nrrd, "
    "or a case's folder"
)
_IMAGE = "a .nii, .nii.gz or .nrrd file"


def add_prior_options(parser: ArgumentParser) -> None:
    """Gives `labels` and `absent` as `read_priors` takes them."""
    _add_labels(parser)
    parser.add_argument(
        "--absent",
        type=lambda text: [name.strip() for name in text.split(",") if name.strip()],
        action="extend",
        default=[],
        metavar="NAME,...",
        help="priors that the patient lacks, or that lie outside the scan",
    )


def add_prior_set(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--prior-set",
        metavar="NAME,...|FILE",
        help="your own structures, in place of the encoding's set",
    )


def _add_labels(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        choices=["v1", "v2"],
        help="TotalSegmentator's version, for a label map that does not tell it",
    )


def _add_ct_and_set(parser: ArgumentParser) -> None:
    parser.add_argument("ct", type=Path, metavar="CT", help=CT)
    add_series(parser)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--encoding", choices=["mi-z", "eq-z", "crop-z", "mi", "mi-ts"], help="default: mi"
    )
    choice.add_argument("--model", help="take the encoding and its structures from this model")
    add_prior_set(parser)


def _priors(parser: ArgumentParser) -> None:
    _add_ct_and_set(parser)
    parser.add_argument(
        "--from", dest="source", type=Path, required=True, metavar="PATH", help=PRIORS
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=_IMAGE)
    add_prior_options(parser)
    add_json(parser)


def _regions(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="PRIORS", help=PRIORS)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help=f"a .seg.nrrd, or {_IMAGE}"
    )
    parser.add_argument("--ct", type=Path, help=f"write on this CT's grid: {CT}")
    add_series(parser)
    _add_labels(parser)
    add_json(parser)


def _totalsegmentator(parser: ArgumentParser) -> None:
    _add_ct_and_set(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a new folder for the masks"
    )
    parser.add_argument("--regions", action="store_true", help="add the body regions' landmarks")
    parser.add_argument("--fast", action="store_true", help="use its 3 mm model where it has one")
    add_device(parser)


COMMANDS: Commands = {
    "priors": ("encode anatomical priors as a model's extra channels", _priors),
    "regions": ("cut the body into head and neck, thorax, abdomen and pelvis", _regions),
    "totalsegmentator": (
        "run TotalSegmentator for a set of priors; it downloads its weights at first",
        _totalsegmentator,
    ),
}
