"""esophagus-suite totalsegmentator"""

from argparse import Namespace

from esophagus_suite.cli.console import print_table, progress_bars
from esophagus_suite.cli.priors import chosen_encoding
from esophagus_suite.files.scans import read_ct
from esophagus_suite.priors.reading import read_priors
from esophagus_suite.priors.regions import LANDMARKS
from esophagus_suite.priors.totalsegmentator import run_totalsegmentator


def run(options: Namespace) -> int:
    wanted = chosen_encoding(options).values
    ct = read_ct(options.ct, options.series)
    with progress_bars() as progress:
        run_totalsegmentator(
            ct.image,
            [*wanted, *(LANDMARKS if options.regions else ())],
            options.output,
            fast=options.fast,
            device=options.device,
            progress=progress,
        )
    priors = read_priors(options.output, ct, wanted)
    print_table(priors.rows(wanted) | {"Written to": options.output}, priors.notes)
    return 0
