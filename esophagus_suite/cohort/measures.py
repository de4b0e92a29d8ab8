"""What `qc` says of each case of a cohort."""

from base64 import b64encode
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from esophagus_suite.cohort.batch import (
    Outcome,
    Result,
    Workers,
    model_stamp,
    run_batch,
    worker_model,
)
from esophagus_suite.errors import UnknownStructureError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.scans import Scan
from esophagus_suite.pictures.map_strips import map_strip
from esophagus_suite.progress import Progress, silent
from esophagus_suite.quality.assessment import assess

UNCONTOURED = "uncontoured"
"""The only key of the result of a sound case that lacks the structure; it says what is there."""


def measure_cases(
    cases: Sequence[Case],
    output: Path,
    structures: Sequence[str] = (),
    model: str | None = None,
    workers: Workers | None = None,
    progress: Progress = silent,
) -> list[Outcome]:
    """Measure from headers alone; with `model`, also against the CT and that model's contour."""
    settings = {"structures": structures, "model": model and model_stamp(model)}
    work = partial(measure, structures=structures, model=model)
    return run_batch(work, cases, output, settings, workers, progress, "Measuring contours")


def measure(case: Case, structures: Sequence[str] = (), model: str | None = None) -> Result:
    needs_pixels = case.has_ct and (model is not None or len(structures) > 1)
    ct = case.read_ct() if needs_pixels else case.read_series()
    try:
        contour = case.read_contour(ct, structures)
    except UnknownStructureError as error:
        return {UNCONTOURED: str(error)}
    if model is None or not contour.is_esophagus:
        assessment = assess(contour)
    elif isinstance(ct, Scan):
        from esophagus_suite.models.second_opinion import assess_against

        assessment = assess_against(worker_model(model, "cpu"), contour, ct.image)
    else:
        assessment = assess(contour.noting("There is no CT to check the contour against."))
    return assessment.as_fields() | {
        "automatic": contour.automatic,
        "maps": b64encode(map_strip(assessment)).decode("ascii"),
    }
