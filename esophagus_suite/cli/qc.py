"""esophagus-suite qc"""

from argparse import Namespace

from esophagus_suite.cli.arguments import inputs, optional_ct
from esophagus_suite.cli.console import print_flags, print_json, print_table
from esophagus_suite.errors import InputError
from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.output import check_output_file
from esophagus_suite.quality.assessment import assess
from esophagus_suite.reports.summaries import SOFTWARE_ROW, origin_rows, quality_rows


def run(options: Namespace) -> int:
    for path, suffix in ((options.picture, ".png"), (options.report, ".html")):
        if path:
            check_output_file(path, inputs(options))
            if path.suffix.lower() != suffix:
                raise InputError(f"{path} must end in {suffix}")
    ct = optional_ct(options)
    contour = read_contour(options.contour, ct, options.structure)
    if ct and contour.is_esophagus:
        from esophagus_suite.models.model import load_model
        from esophagus_suite.models.second_opinion import assess_against

        assessment = assess_against(load_model(options.model, "cpu"), contour, ct.image)
    else:
        assessment = assess(contour)
    model = options.model if assessment.held_against_a_model else None

    if options.picture:
        from esophagus_suite.pictures.contours import roughness_figure
        from esophagus_suite.pictures.saving import save_picture

        save_picture(roughness_figure(assessment), options.picture)
    if options.report:
        from esophagus_suite.reports.contour_report import write_report

        write_report(assessment, options.report, ct.image if ct else None)
    if options.json:
        print_json(assessment.as_fields() | {"checked_against_model": model})
    else:
        rows = quality_rows(assessment) | origin_rows(contour)
        rows |= {"Checked against": f"model {model}, on the CPU"} if model else {}
        print_table(rows | SOFTWARE_ROW, assessment.contour.notes)
        print_flags(assessment.flags)
    return 0
