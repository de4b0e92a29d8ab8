"""Options of the commands that read anatomical priors."""

from argparse import ArgumentParser

from esophagus_suite.cli.options.shared import Commands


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


COMMANDS: Commands = {}
