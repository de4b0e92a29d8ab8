"""Options of the commands that draw contours."""

from argparse import ArgumentParser
from pathlib import Path

from esophagus_suite.cli.options.cohorts import add_batch_options
from esophagus_suite.cli.options.priors import add_prior_options
from esophagus_suite.cli.options.shared import (
    CT,
    Commands,
    add_contour_output,
    add_device,
    add_json,
    add_series,
    at_least,
)


def _demo(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="a new folder (default: demo-output)"
    )


def _segment(parser: ArgumentParser) -> None:
    parser.add_argument(
        "ct", type=Path, metavar="CT", help=f"{CT}; or a cohort, with a folder as OUT"
    )
    add_contour_output(parser)
    parser.add_argument("--model", default="esophagus", help="a bundled model's name, or a folder")
    parser.add_argument(
        "--priors",
        type=Path,
        metavar="PATH",
        help="for a model with priors: a label map, a structure set or a folder of masks; "
        "in a cohort, its path within each case (default there: what the case holds)",
    )
    add_prior_options(parser)
    parser.add_argument(
        "--margin",
        type=at_least(0, float),
        metavar="MM",
        help="for a model of PTVs: the set-up margin to take off, which gives a CTV",
    )
    parser.add_argument(
        "--format",
        choices=["dcm", "seg.dcm", "nii.gz", "nrrd", "seg.nrrd"],
        help="for a cohort (default: dcm for a DICOM case, otherwise nii.gz)",
    )
    add_batch_options(parser)
    add_device(parser)
    add_series(parser)
    add_json(parser)


COMMANDS: Commands = {
    "demo": ("segment and check the bundled CT", _demo),
    "segment": ("contour the esophagus or a target on a CT, or on a cohort's", _segment),
}
