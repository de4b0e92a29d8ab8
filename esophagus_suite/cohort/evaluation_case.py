"""Scoring one model on one case. This runs in a batch's workers."""

from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from pathlib import Path

import SimpleITK as sitk

from esophagus_suite import anatomy
from esophagus_suite.cohort.batch import Result, worker_model
from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError, OrganNotFoundError, UnknownStructureError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.digests import scan_digest
from esophagus_suite.files.scans import Scan
from esophagus_suite.geometry.grid import cropped, is_empty
from esophagus_suite.metrics.comparison import compare
from esophagus_suite.models.pipeline import segment
from esophagus_suite.priors.reading import read_priors
from esophagus_suite.priors.regions import LANDMARKS, Region, body_regions
from esophagus_suite.quality.assessment import assess

WHOLE = "whole"
FULL, PARTIAL = "full", "partial"


class Status(StrEnum):
    SCORED = "scored"
    NO_PREDICTION = "no prediction"  # the model's failure, with a Dice of 0
    LEFT_OUT = "left out"  # it has no reference drawn by a person
    FAILED = "failed"  # it could not be read


class NoReferenceError(Exception):
    """A sound case that gives nothing to score against."""


@dataclass(frozen=True)
class Scoring:
    """The reference is the union of `structures`, or without any the esophagus."""

    model: Path
    structures: tuple[str, ...] = ()
    device: str = "cpu"
    with_priors: bool = True
    labels: str | None = None
    absent: tuple[str, ...] = ()
    margin_mm: float | None = None

    def score(self, case: Case) -> Result:
        """The case's figures, and under `regions` those of the whole and of each body region."""
        ct = case.read_ct()
        try:
            reference = read_reference(case, ct, self.structures)
        except NoReferenceError as error:
            return {"status": Status.LEFT_OUT, "reason": str(error), "scan": scan_digest(ct.image)}
        prediction, reason = self.predict(case, ct)
        result = measures(reference, "reference_") | {"reference": extent(reference)}
        if not reason:
            result |= measures(prediction)
        try:
            regions = body_regions(read_priors(case, ct, LANDMARKS, labels=self.labels))
        except InputError as error:
            regions, result["note"] = (), f"No body regions: {error}"

        parts = {WHOLE: (prediction, reference)}
        parts |= {each.name: (_cut(prediction, each), _cut(reference, each)) for each in regions}
        partial = result["reference"] == PARTIAL
        return result | {
            "status": Status.NO_PREDICTION if reason else Status.SCORED,
            "reason": reason,
            "scan": scan_digest(ct.image),
            "regions": {
                name: asdict(compare(drawn, wanted, reference_slices=partial))
                for name, (drawn, wanted) in parts.items()
                if not is_empty(wanted.mask)
            },
        }

    def picture(self, case: Case) -> Result:
        """The model's contour and the reference on the CT, as the source of a page's image."""
        from esophagus_suite.pictures.disagreement import disagreement_figure
        from esophagus_suite.pictures.saving import embedded

        ct = case.read_ct()
        reference, (prediction, _) = (
            read_reference(case, ct, self.structures),
            self.predict(case, ct),
        )
        partial = extent(reference) == PARTIAL
        return {
            "source": embedded(
                disagreement_figure(ct.image, prediction.mask, reference.mask, partial)
            )
        }

    def predict(self, case: Case, ct: Scan) -> tuple[Contour, str]:
        """The model's contour; or an empty one, and why the model gave none."""
        model, priors = worker_model(self.model, self.device), None
        if self.with_priors and (wanted := model.card.prior_encoding.values):
            priors = read_priors(case, ct, wanted, labels=self.labels, absent=self.absent)
        try:
            return segment(ct.image, model, priors=priors, margin_mm=self.margin_mm).contour, ""
        except (OrganNotFoundError, InputError) as error:
            return Contour(sitk.Image(1, 1, 1, sitk.sitkUInt8)), str(error)


def read_reference(case: Case, ct: Scan, structures: tuple[str, ...]) -> Contour:
    try:
        reference = case.read_contour(ct, structures)
    except UnknownStructureError as error:
        raise NoReferenceError(str(error)) from error
    if reference.automatic:
        raise NoReferenceError("its contour was made by a model")
    if is_empty(reference.mask):
        raise NoReferenceError("its contour is empty")
    return reference


def extent(reference: Contour) -> str:
    """An esophagus that is short, marked as partial or skips slices is scored where it is drawn."""
    if not reference.is_esophagus:
        return FULL
    grid, voxels = cropped(reference.mask)
    unbroken = voxels.any(axis=(1, 2)).all() and anatomy.PARTIAL_MARK not in reference.name
    return FULL if unbroken and anatomy.is_full_length(len(voxels) * grid.spacing[2]) else PARTIAL


def measures(contour: Contour, prefix: str = "") -> Result:
    check = assess(contour)
    names = "length_mm", "edge_roughness", "outline_deviation_mm"
    return {prefix + name: getattr(check, name) for name in names}


def _cut(contour: Contour, region: Region) -> Contour:
    if is_empty(contour.mask):
        return contour
    box, voxels = cropped(contour.mask)
    return replace(contour, mask=box.image(voxels & region.mask(box)))
