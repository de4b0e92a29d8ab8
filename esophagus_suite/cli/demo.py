"""esophagus-suite demo"""

from argparse import Namespace
from itertools import count
from pathlib import Path

from esophagus_suite import sample
from esophagus_suite.cli.console import progress_bars
from esophagus_suite.cli.segment import print_summary
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.output import atomically, check_new_folder
from esophagus_suite.files.scans import read_ct
from esophagus_suite.models.fallback import segment_with_fallback
from esophagus_suite.pictures.contours import overlay_figure
from esophagus_suite.pictures.saving import save_picture
from esophagus_suite.quality.assessment import assess
from esophagus_suite.reports.contour_report import write_report

_FILES = {
    "Mask": "Esophagus.nii.gz",
    "Structure set": "rtstruct.dcm",
    "Its CT series": "CT",
    "Overlay": "overlay.png",
    "Report": "report.html",
}


def run(options: Namespace) -> int:
    folder = options.output or _unused_folder()
    check_new_folder(folder)
    ct = read_ct(sample.CT)
    with progress_bars(quiet_in_logs=True) as progress:
        result = segment_with_fallback(ct.image, "esophagus", "auto", progress)
    assessment = assess(result.contour, ct.image, doubts=result.flags)
    with atomically(folder) as draft:
        mask, structure_set, series, overlay, report = (draft / name for name in _FILES.values())
        write_contour(result.contour, mask, ct)
        write_contour(result.contour, structure_set, ct, write_ct=series)
        save_picture(overlay_figure(ct.image, result.contour.mask), overlay)
        write_report(assessment, report, ct.image)
    print(f"Sample: {sample.CREDIT}")
    print_summary(result, assessment, {label: folder / name for label, name in _FILES.items()})
    return 0


def _unused_folder() -> Path:
    folders = (
        Path("demo-output" if number == 1 else f"demo-output-{number}") for number in count(1)
    )
    return next(folder for folder in folders if not folder.exists())
