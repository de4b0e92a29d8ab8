"""esophagus-suite qc"""

from argparse import Namespace
from dataclasses import replace

from esophagus_suite.cli.arguments import inputs, optional_ct
from esophagus_suite.cli.console import print_flags, print_json, print_table
from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError, OrganNotFoundError
from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.output import check_output_file
from esophagus_suite.files.scans import Scan
from esophagus_suite.quality.assessment import Assessment, assess
from esophagus_suite.reports.summaries import SOFTWARE_ROW, origin_rows, quality_rows


def run(options: Namespace) -> int:
    for path, suffix in ((options.picture, ".png"), (options.report, ".html")):
        if path:
            check_output_file(path, inputs(options))
            if path.suffix.lower() != suffix:
                raise InputError(f"{path} must end in {suffix}")
    ct = optional_ct(options)
    contour = read_contour(options.contour, ct, options.structure)
    model = options.model if ct and contour.is_esophagus else None
    assessment = _assess_against_model(contour, ct, model) if ct and model else assess(contour)

    if options.picture:
        from esophagus_suite.reports.pictures import roughness_figure, save_picture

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


def _assess_against_model(contour: Contour, ct: Scan, model_name: str) -> Assessment:
    from esophagus_suite.models.model import load_model
    from esophagus_suite.models.pipeline import segment

    model = load_model(model_name, "cpu")
    if not model.card.tubular:
        raise InputError(f"the model {model_name} draws {model.card.structure}, not an esophagus")
    try:
        return assess(contour, ct.image, segment(ct.image, model).contour.mask)
    except OrganNotFoundError:
        note = "The model finds no esophagus in this CT, so the contour was not checked against it."
        return assess(replace(contour, notes=(*contour.notes, note)), ct.image)
