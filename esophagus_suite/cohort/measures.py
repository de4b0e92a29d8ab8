"""What `qc` says of each case of a cohort."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import replace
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
from esophagus_suite.contour import Contour
from esophagus_suite.errors import OrganNotFoundError, UnknownStructureError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.scans import Scan
from esophagus_suite.progress import Progress, silent
from esophagus_suite.quality.assessment import Assessment, assess
from esophagus_suite.reports.map_strips import map_strip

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
        assessment = _against_model(contour, ct, model)
    else:
        assessment = assess(_noted(contour, "There is no CT to check the contour against."))
    return assessment.as_fields() | {
        "automatic": contour.automatic,
        "maps": b64encode(map_strip(assessment)).decode("ascii"),
    }


def _against_model(contour: Contour, ct: Scan, model: str) -> Assessment:
    from esophagus_suite.models.pipeline import segment

    try:
        return assess(contour, ct.image, segment(ct.image, worker_model(model, "cpu")).contour.mask)
    except OrganNotFoundError:
        note = "The model finds no esophagus in this CT, so the contour was not checked against it."
        return assess(_noted(contour, note), ct.image)


def _noted(contour: Contour, note: str) -> Contour:
    return replace(contour, notes=(*contour.notes, note))
