"""esophagus-suite convert"""

from argparse import Namespace

from esophagus_suite.cli.arguments import check_output, optional_ct_headers, write_output
from esophagus_suite.cli.console import print_table
from esophagus_suite.files.contours import read_contour


def run(options: Namespace) -> int:
    check_output(options)
    ct = optional_ct_headers(options)
    contour = write_output(read_contour(options.contour, ct, options.structure), ct, options)
    print_table({"Structure": contour.name, "Written to": options.output}, contour.notes)
    return 0
