"""Options of the cohort audit, of curation, and of every batch."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path

from esophagus_suite.cli.options.shared import Commands, add_json, at_least

# The kinds that need no CT. Spelt out, since importing `flags` would load numpy for every --help.
SHAPE_FLAGS = (
    "gap",
    "hole",
    "island",
    "jump",
    "spike",
    "collapse",
    "zigzag",
    "sparse",
    "widening",
    "truncated",
)


def add_batch_options(parser: ArgumentParser) -> None:
    """Gives `workers` and `scheduler`, as `cohort.batch.Workers` takes them."""
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=at_least(1, int), metavar="N", help="processes (default: one a core)"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="run the cases on this Dask cluster")


def add_curation_options(parser: ArgumentParser) -> None:
    """Gives what `cohort.curation.Curation.from_options` takes."""
    group = parser.add_argument_group("which cases (default: every contour that a person drew)")
    group.add_argument("--full-length", action="store_true", help="only those of 180 mm or more")
    group.add_argument(
        "--roughness-quantiles",
        type=_quantiles,
        default=(0.0, 1.0),
        metavar="[LOW-]HIGH",
        help="0.75 keeps the smoothest three quarters by outline deviation, 0.75-1 the rest",
    )
    group.add_argument(
        "--without-flags",
        type=_flags,
        action="extend",
        default=[],
        metavar="fault|KIND,...",
        help="none with a fault, or with a flag of these kinds",
    )
    for option, meaning in (
        ("observer", "only this observer's"),
        ("without-observer", "none of this observer's"),
    ):
        group.add_argument(
            f"--{option}",
            dest=f"{option.replace('-', '_')}s",
            action="append",
            default=[],
            metavar="NAME",
            help=f"{meaning}; may be repeated",
        )


def _quantiles(text: str) -> tuple[float, float]:
    low, _, high = text.replace(",", ".").rpartition("-")
    try:
        if 0 <= float(low or 0) < float(high) <= 1 and not text.startswith("-"):
            return float(low or 0), float(high)
    except ValueError:
        pass
    raise ArgumentTypeError("must be a fraction such as 0.75, or a range such as 0.75-1")


def _flags(text: str) -> list[str]:
    kinds = [kind.strip().lower() for kind in text.split(",")]
    if not set(kinds) <= {"fault", *SHAPE_FLAGS}:
        raise ArgumentTypeError(f"must be fault, or some of {', '.join(SHAPE_FLAGS)}")
    return kinds


def _audit(parser: ArgumentParser) -> None:
    parser.add_argument("cohort", type=Path, metavar="COHORT", help="a folder tree of cases")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="for cases.csv and report.html",
    )
    parser.add_argument("--structure", metavar="NAME", help="default: the esophagus")
    parser.add_argument(
        "--table",
        type=Path,
        metavar="FILE",
        help="observers by case (default: COHORT's cases.csv or .xlsx)",
    )
    parser.add_argument(
        "--with-ct", action="store_true", help="also check each contour against its CT and a model"
    )
    parser.add_argument("--model", default="esophagus", help="with --with-ct, that model")
    parser.add_argument(
        "--names",
        action="store_true",
        help="show observers' and folders' names, in place of numbers",
    )
    add_batch_options(parser)
    add_json(parser)


COMMANDS: Commands = {"audit": ("measure and flag every contour of a cohort", _audit)}
