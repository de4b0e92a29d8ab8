"""Options of the cohort audit, and those that every batch takes."""

from argparse import ArgumentParser

from esophagus_suite.cli.options.shared import Commands, at_least


def add_batch_options(parser: ArgumentParser) -> None:
    """Gives `workers` and `scheduler`, as `cohort.batch.Workers` takes them."""
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=at_least(1, int), metavar="N", help="processes (default: one a core)"
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="run the cases on this Dask cluster")


COMMANDS: Commands = {}
