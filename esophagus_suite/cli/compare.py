"""esophagus-suite compare"""

from argparse import Namespace

from esophagus_suite.cli.arguments import optional_ct_headers
from esophagus_suite.cli.console import print_json, print_table
from esophagus_suite.files.contours import read_pair
from esophagus_suite.files.scans import read_dose
from esophagus_suite.metrics.comparison import compare
from esophagus_suite.reports.summaries import SOFTWARE_ROW, comparison_rows


def run(options: Namespace) -> int:
    ct = optional_ct_headers(options)
    structures = options.structure, options.reference_structure or options.structure
    contour, reference = read_pair((options.contour, options.reference), ct, structures)
    dose = read_dose(options.dose, ct) if options.dose else None
    result = compare(contour, reference, reference_slices=options.reference_slices, dose=dose)
    if options.json:
        print_json(result.as_fields())
    else:
        print_table(comparison_rows(result) | SOFTWARE_ROW, result.notes)
    return 0
