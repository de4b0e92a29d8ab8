"""Which cases are trained on, which are held out, and why the others are not."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from esophagus_suite.cohort.curation import Choice, Curation, curate
from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import Case, find_cases
from esophagus_suite.files.scans import Scan
from esophagus_suite.geometry.grid import is_empty
from esophagus_suite.models.model import Model
from esophagus_suite.models.pipeline import segment
from esophagus_suite.progress import Progress, renamed
from esophagus_suite.training import labels
from esophagus_suite.training.examples import Kind
from esophagus_suite.training.plan import Plan
from esophagus_suite.training.preparing import (
    Prepared,
    Skipped,
    UnsuitableCaseError,
    prepare_cases,
    priors_of,
)


class Selection:
    """Finds the plan's cases at once; prepares them into a work folder when asked."""

    def __init__(self, plan: Plan, progress: Progress) -> None:
        self._plan, self._progress = plan, progress
        self._contoured, self._unlabelled, self._without_organ, self._validation = (
            [case for cohort in cohorts for case in find_cases(cohort)]
            for cohorts in (plan.cohorts, plan.unlabelled, plan.without_organ, plan.validation)
        )
        self._curated = [Choice(case, True, "not marked automatic") for case in self._contoured]
        if plan.curation != Curation():
            self._curated = curate(self._contoured, plan.curation, plan.structures, None, progress)
        self.skipped = [
            Skipped(each.case, each.reason, each.failed) for each in self._curated if not each.taken
        ]
        self.training: list[Prepared] = []
        self.held_out: list[Prepared] = []

    def prepare(self, work: Path) -> None:
        plan, taken = self._plan, [each.case for each in self._curated if each.taken]
        contoured = self._prepare(taken, self._training_labels, work / "contoured")
        if not contoured:
            raise InputError(f"no case can be trained on; {self.skipped[0].discreetly()}")
        if self._validation:
            self.held_out = self._prepare(
                self._validation, self.contour_labels, work / "validation"
            )
        else:
            share = plan.recipe.validation_share
            contoured, self.held_out = split_by_patient(contoured, share, plan.seed)
        self._train_on(contoured)
        if not self.training:
            raise InputError("every patient to train on is also a validation patient")
        self._train_on(
            self._prepare(
                self._without_organ, lambda _, ct: labels.absent(ct.image), work / "absent"
            )
        )

    def add_taught(self, teacher: Model, work: Path) -> None:
        def label(case: Case, ct: Scan) -> labels.Labels:
            priors = priors_of(case, ct, self._plan)
            return labels.from_teacher(segment(ct.image, teacher, priors=priors, as_teacher=True))

        self._train_on(self._prepare(self._unlabelled, label, work / "taught"))

    def contour_labels(self, case: Case, ct: Scan) -> labels.Labels:
        contour = case.read_contour(ct, self._plan.structures)
        if contour.automatic:
            raise UnsuitableCaseError("its contour was made by a model")
        if is_empty(contour.mask):
            raise UnsuitableCaseError("its contour is empty")
        return labels.from_contour(
            contour if self._plan.is_esophagus else Contour(contour.mask, "Union")
        )

    def choices(self) -> list[Choice]:
        """What became of each contoured case, and of any other that was left out."""
        contoured = set(self._contoured)
        others = [
            Choice(each.case, False, each.reason)
            for each in self.skipped
            if each.case not in contoured
        ]
        reasons = {each.case: "held out for validation" for each in self.held_out}
        reasons |= {each.case: each.reason for each in self.skipped}
        return [
            replace(each, taken=False, reason=reasons[each.case]) if each.case in reasons else each
            for each in [*self._curated, *others]
        ]

    def _training_labels(self, case: Case, ct: Scan) -> labels.Labels:
        found = self.contour_labels(case, ct)
        if found.kind == Kind.PARTIAL and not self._plan.recipe.use_partial_contours:
            raise UnsuitableCaseError("this recipe takes only full-length contours")
        return found

    def _prepare(
        self, cases: Sequence[Case], label: Callable[[Case, Scan], labels.Labels], folder: Path
    ) -> list[Prepared]:
        progress = renamed(self._progress, f"Preparing {folder.name} cases")
        prepared, skipped = prepare_cases(cases, label, self._plan, folder, progress)
        self.skipped += skipped
        return prepared

    def _train_on(self, cases: Sequence[Prepared]) -> None:
        held = {key for each in self.held_out for key in (each.case.patient, each.scan)}
        for each in cases:
            if held & {each.case.patient, each.scan}:
                reason = "its patient is held out for validation"
                self.skipped.append(Skipped(each.case, reason, failed=False))
            else:
                self.training.append(each)


def split_by_patient(
    cases: Sequence[Prepared], share: float, seed: int
) -> tuple[list[Prepared], list[Prepared]]:
    """Cases to train on and to hold out. With under five patients a fifth is none."""
    patients = list(dict.fromkeys(each.case.patient for each in cases))
    held = set(np.random.default_rng(seed).permutation(patients)[: int(len(patients) * share)])
    return (
        [each for each in cases if each.case.patient not in held],
        [each for each in cases if each.case.patient in held],
    )
