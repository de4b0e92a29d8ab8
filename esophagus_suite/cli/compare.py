"""esophagus-suite compare"""

from argparse import Namespace
from dataclasses import asdict

from esophagus_suite.cli.arguments import optional_ct
from esophagus_suite.cli.console import print_json, print_table
from esophagus_suite.files.contours import read_contour
from esophagus_suite.metrics.comparison import compare
from esophagus_suite.reports.summaries import comparison_rows


def run(options: Namespace) -> int:
    ct = optional_ct(options)
    result = compare(
        read_contour(options.contour, ct, options.structure),
        read_contour(options.reference, ct, options.reference_structure or options.structure),
        reference_slices=options.reference_slices,
    )
    if options.json:
        print_json(asdict(result))
    else:
        print_table(comparison_rows(result), result.notes)
    return 0
