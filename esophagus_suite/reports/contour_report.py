"""One contour's check as a self-contained page. It names no patient."""

from pathlib import Path

import SimpleITK as sitk

from esophagus_suite.pictures.contours import overlay_figure, roughness_figure
from esophagus_suite.quality.assessment import Assessment
from esophagus_suite.reports.pages import write_page
from esophagus_suite.reports.summaries import origin_rows, quality_rows


def write_report(assessment: Assessment, path: Path, ct: sitk.Image | None = None) -> None:
    write_page(
        "contour_report.html",
        path,
        assessment=assessment,
        rows=quality_rows(assessment) | origin_rows(assessment.contour),
        maps=roughness_figure(assessment),
        overlay=None if ct is None else overlay_figure(ct, assessment.contour.mask),
    )
