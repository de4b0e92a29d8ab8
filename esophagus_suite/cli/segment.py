"""esophagus-suite segment"""

from argparse import Namespace
from dataclasses import replace

from esophagus_suite import __version__
from esophagus_suite.cli.arguments import check_output, write_output
from esophagus_suite.cli.console import print_flags, print_json, print_table, progress_bars
from esophagus_suite.errors import InputError
from esophagus_suite.files.export import check_destination, check_references
from esophagus_suite.files.scans import read_ct
from esophagus_suite.files.survey import ct_among
from esophagus_suite.models.backends import choose_device
from esophagus_suite.models.card import Card, model_folder, read_card
from esophagus_suite.models.fallback import segment_with_fallback
from esophagus_suite.models.margins import check_margin
from esophagus_suite.models.pipeline import Segmentation
from esophagus_suite.priors.priors import attach
from esophagus_suite.priors.reading import read_priors
from esophagus_suite.quality.assessment import Assessment, assess
from esophagus_suite.reports.summaries import DISCLAIMER, model_line, quality_rows


def run(options: Namespace) -> int:
    card = read_card(model_folder(options.model))
    if not card.prior_encoding.values and (options.priors or options.absent or options.labels):
        raise InputError(f"the model {options.model} takes no priors")
    if options.margin is not None:
        check_margin(card, options.margin)
    if options.ct.is_dir() and (options.output.is_dir() or not options.output.suffix):
        from esophagus_suite.cli.segment_cohort import run_cohort

        return run_cohort(options, card)
    return _run_one(options, card)


def _run_one(options: Namespace, card: Card) -> int:
    if options.format or options.workers or options.scheduler:
        raise InputError("--format, --workers and --scheduler need a cohort, and a folder as OUT")
    check_output(options)
    if (source := options.priors) is not None:
        check_destination(options.output, list(source.rglob("*")) if source.is_dir() else [source])
    device = choose_device(options.device)
    ct = read_ct(
        ct_among(sorted(options.ct.glob("*"))) or options.ct, options.series, options.add_to
    )
    check_references(options.output, ct, options.add_to, options.write_ct)
    wanted = card.prior_encoding.values
    if source is None:
        priors = attach([], ct.image, wanted, options.absent)
    else:
        priors = read_priors(source, ct, wanted, labels=options.labels, absent=options.absent)
    with progress_bars(quiet_in_logs=True) as progress:
        result = segment_with_fallback(
            ct.image, options.model, device, progress, priors=priors, margin_mm=options.margin
        )
    contour = result.contour.noting(*priors.notes)
    assessment = assess(contour, ct.image, doubts=result.flags)
    assessment = replace(assessment, contour=write_output(contour, ct, options))

    names = {"found": priors.found, "missing": priors.missing, "absent": priors.absent}
    if options.json:
        about = {"description": card.description, "priors": names if wanted else None}
        print_json(
            assessment.as_fields() | _fields(result) | about | {"output": str(options.output)}
        )
    else:
        rows: dict[str, object] = {"About it": card.description} if card.description else {}
        if wanted:
            rows |= {
                f"Priors {key}": ", ".join(each) or "none"
                for key, each in names.items()
                if each or key != "absent"
            }
        print_summary(result, assessment, rows | {"Written to": options.output})
    return 0


def print_summary(result: Segmentation, assessment: Assessment, files: dict[str, object]) -> None:
    print_table(
        quality_rows(assessment) | {"Model": model_line(result)} | files, assessment.contour.notes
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
