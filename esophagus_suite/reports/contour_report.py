"""One contour's check as a self-contained page. It names no patient."""

from pathlib import Path

import SimpleITK as sitk
from jinja2 import Environment, PackageLoader

from esophagus_suite import PRODUCT, __version__
from esophagus_suite.files.output import atomically
from esophagus_suite.pictures.contours import overlay_figure, roughness_figure
from esophagus_suite.pictures.saving import embedded
from esophagus_suite.quality.assessment import Assessment
from esophagus_suite.reports.summaries import DISCLAIMER, origin_rows, quality_rows


def write_report(assessment: Assessment, path: Path, ct: sitk.Image | None = None) -> None:
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    page = templates.get_template("contour_report.html").render(
        assessment=assessment,
        rows=quality_rows(assessment) | origin_rows(assessment.contour),
        maps=embedded(roughness_figure(assessment)),
        overlay=None if ct is None else embedded(overlay_figure(ct, assessment.contour.mask)),
        product=f"{PRODUCT} {__version__}",
        disclaimer=DISCLAIMER,
    )
    with atomically(path) as draft:
        draft.write_text(page, encoding="utf-8")
