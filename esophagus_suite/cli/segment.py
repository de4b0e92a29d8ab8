"""esophagus-suite segment"""

from argparse import Namespace
from dataclasses import replace

from esophagus_suite import __version__
from esophagus_suite.cli.arguments import check_output, write_output
from esophagus_suite.cli.console import print_flags, print_json, print_table, progress_bars
from esophagus_suite.files.export import check_references
from esophagus_suite.files.scans import read_ct
from esophagus_suite.models.backends import choose_device
from esophagus_suite.models.card import model_folder
from esophagus_suite.models.fallback import segment_with_fallback
from esophagus_suite.models.pipeline import Segmentation
from esophagus_suite.quality.assessment import Assessment, assess
from esophagus_suite.reports.summaries import DISCLAIMER, model_line, quality_rows


def run(options: Namespace) -> int:
    check_output(options)
    device = choose_device(options.device)
    model_folder(options.model)
    ct = read_ct(options.ct, options.series, options.add_to)
    check_references(options.output, ct, options.add_to, options.write_ct)
    with progress_bars(quiet_in_logs=True) as progress:
        result = segment_with_fallback(ct.image, options.model, device, progress)
    assessment = assess(result.contour, ct.image, doubts=result.flags)
    assessment = replace(assessment, contour=write_output(result.contour, ct, options))
    if options.json:
        print_json(assessment.as_fields() | _fields(result) | {"output": str(options.output)})
    else:
        print_summary(result, assessment, {"Written to": options.output})
    return 0


def print_summary(result: Segmentation, assessment: Assessment, files: dict[str, object]) -> None:
    print_table(
        quality_rows(assessment) | {"Model": model_line(result)} | files, result.contour.notes
    )
    print_flags(assessment.flags)
    print(DISCLAIMER)


def _fields(result: Segmentation) -> dict[str, object]:
    slices = zip(result.centreline_mm[:, 2].tolist(), result.confidence.tolist(), strict=True)
    return {
        "version": __version__,
        "model": result.model,
        "device": result.device,
        "runtime": result.runtime,
        "inference_s": round(result.seconds, 2),
        "reviewed": False,
        "slices": [{"z_mm": round(z_mm, 2), "confidence": round(each, 2)} for z_mm, each in slices],
    }
