"""Contouring every case of a cohort."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from esophagus_suite.cohort.batch import (
    WRITTEN,
    Outcome,
    Result,
    Workers,
    model_stamp,
    run_batch,
    worker_model,
)
from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import Case, safe_name
from esophagus_suite.files.export import write_contour
from esophagus_suite.models.pipeline import segment
from esophagus_suite.priors.reading import read_priors
from esophagus_suite.progress import Progress, silent
from esophagus_suite.quality.assessment import assess


@dataclass(frozen=True)
class Segmenter:
    """What to do with each case. Its paths are absolute, since workers may run elsewhere."""

    model: Path
    output: Path
    device: str = "cpu"
    name: str | None = None
    suffix: str | None = None  # by default, an RTSTRUCT for a DICOM case and NIfTI for any other
    margin_mm: float | None = None
    priors: Path | None = None  # within each case's folder
    labels: str | None = None
    absent: Sequence[str] = ()

    def run(
        self, cases: Sequence[Case], workers: Workers, progress: Progress = silent
    ) -> list[Outcome]:
        settings = asdict(self) | {"weights": model_stamp(self.model)}
        return run_batch(self, cases, self.output, settings, workers, progress, "Segmenting")

    def __call__(self, case: Case) -> Result:
        if self.priors and case.export.shares_folder:
            raise InputError("it shares its folder, so --priors may be another scan's")
        model, ct = worker_model(self.model, self.device), case.read_ct()
        suffix = self.suffix or ("dcm" if ct.series else "nii.gz")
        if suffix.endswith("dcm") and not ct.series:
            raise InputError("its CT is not DICOM, so a DICOM contour could not refer to it")
        priors = None
        if wanted := model.card.prior_encoding.values:
            source = case.folder / self.priors if self.priors else case
            priors = read_priors(source, ct, wanted, labels=self.labels, absent=self.absent)
        result = segment(ct.image, model, priors=priors, margin_mm=self.margin_mm)
        contour = result.contour.renamed(self.name or result.contour.name)
        contour = contour.noting(
            *(ct.series.notes if ct.series else ()), *(priors.notes if priors else ())
        )

        folder = self.output / case.name / ("" if suffix.endswith("dcm") else "structures")
        path = folder / f"{safe_name(contour.name)}.{suffix}"
        write_contour(contour, path, ct)
        return assess(contour, ct.image, doubts=result.flags).as_fields() | {
            WRITTEN: [str(path)],
            "priors": priors and {"found": priors.found, "missing": priors.missing},
        }
