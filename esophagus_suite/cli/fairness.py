"""esophagus-suite fairness"""

from argparse import Namespace

from esophagus_suite.cli.console import print_json, print_table
from esophagus_suite.cohort.fairness import check_fairness
from esophagus_suite.cohort.fairness_scores import read_scores
from esophagus_suite.errors import InputError
from esophagus_suite.files.output import check_output_file
from esophagus_suite.reports.fairness_report import fairness_rows, write_fairness_report


def run(options: Namespace) -> int:
    if options.report:
        check_output_file(options.report, [options.scores])
        if options.report.suffix.lower() != ".html":
            raise InputError(f"{options.report} must end in .html")
    result = check_fairness(read_scores(options.scores, options.by))
    if options.report:
        write_fairness_report(result, options.report)
    if options.json:
        print_json(result.as_fields())
        return 0
    for row in fairness_rows(result):
        print_table(row)
        print()
    print_table({"In all": result.summary}, result.scores.notes)
    return 0
