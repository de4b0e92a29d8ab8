"""Training a model from cohorts: prepare, fit, teach itself, validate, write."""

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from esophagus_suite import __version__
from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError, OrganNotFoundError
from esophagus_suite.files.cohorts import Case, find_cases
from esophagus_suite.files.output import atomically
from esophagus_suite.files.scans import Scan
from esophagus_suite.geometry.grid import is_empty, upright
from esophagus_suite.metrics.overlap import dice
from esophagus_suite.models.backends import choose_device
from esophagus_suite.models.card import Card, read_card
from esophagus_suite.models.model import Model, load_model
from esophagus_suite.models.pipeline import segment
from esophagus_suite.models.stage import LOCALISER, SEGMENTER
from esophagus_suite.models.weights import load_network, save_network
from esophagus_suite.progress import Progress, renamed, silent
from esophagus_suite.training import labels
from esophagus_suite.training.curves import write_learning_curve
from esophagus_suite.training.examples import Kind
from esophagus_suite.training.fitting import fit
from esophagus_suite.training.plan import Plan, open_work_folder
from esophagus_suite.training.preparing import Prepared, Skipped, UnsuitableCaseError, prepare_cases

_SHARE_OF_TIME = {LOCALISER: 0.25, SEGMENTER: 0.75}


@dataclass(frozen=True)
class Outcome:
    card: Card
    skipped: tuple[Skipped, ...]


def train(plan: Plan, output: Path, device: str = "auto", progress: Progress = silent) -> Outcome:
    """Write a model to the new folder `output`. After an interruption, call it again to resume."""
    return _Run(plan, choose_device(device), progress).write_model(output)


def _cases(cohorts: Sequence[Path]) -> list[Case]:
    return [case for cohort in cohorts for case in find_cases(cohort)]


class _Run:
    def __init__(self, plan: Plan, device: str, progress: Progress) -> None:
        self._plan, self._device, self._progress = plan, device, progress
        self._stages = {name: fitting.stage for name, fitting in plan.recipe.fittings.items()}
        self._skipped: list[Skipped] = []
        if plan.initial and read_card(plan.initial).stages != self._stages:
            raise InputError(
                f"{plan.initial} does not have the networks of the {plan.recipe.name} recipe"
            )

    def write_model(self, output: Path) -> Outcome:
        plan = self._plan
        contoured, unlabelled, without_organ, validation = map(
            _cases, (plan.cohorts, plan.unlabelled, plan.without_organ, plan.validation)
        )
        work = open_work_folder(plan, output)
        training = self._prepare(contoured, self._training_labels, work / "contoured")
        if not training:
            shutil.rmtree(work)
            first = self._skipped[0]
            raise InputError(f"no case can be trained on; {first.case.folder}: {first.reason}")
        if validation:
            held_out = self._prepare(validation, self._contour_labels, work / "validation")
        else:
            training, held_out = split_by_patient(training, plan.recipe.validation_share, plan.seed)
        training += self._prepare(
            without_organ, lambda _, ct: labels.absent(ct.image), work / "absent"
        )

        if not (training := self._apart(training, held_out)):
            raise InputError("every patient to train on is also a validation patient")

        model = plan.initial
        needs_teacher = bool(unlabelled) and model is None
        minutes = plan.most_minutes / (2 if needs_teacher else 1)
        if model is None or not unlabelled:
            model = self._fit_model(training, model, minutes, work / "supervised")
        if unlabelled:
            taught = self._label_with(load_model(model, self._device), unlabelled, work / "taught")
            training += self._apart(taught, held_out)
            model = self._fit_model(training, model, minutes, work / "self-trained")

        card = replace(read_card(model), accuracy=self._validate(model, held_out))
        with atomically(output) as draft:
            shutil.copytree(model, draft)
            card.write(draft)
        shutil.rmtree(work)
        return Outcome(card, tuple(self._skipped))

    def _prepare(
        self, cases: Sequence[Case], label: Callable[[Case, Scan], labels.Labels], folder: Path
    ) -> list[Prepared]:
        progress = renamed(self._progress, f"Preparing {folder.name} cases")
        prepared, skipped = prepare_cases(cases, label, self._stages, folder, progress)
        self._skipped += skipped
        return prepared

    def _apart(self, cases: Sequence[Prepared], held_out: Sequence[Prepared]) -> list[Prepared]:
        held = {case.patient for case in held_out}
        reason = "its patient is held out for validation"
        self._skipped += [
            Skipped(each.case, reason, False) for each in cases if each.patient in held
        ]
        return [case for case in cases if case.patient not in held]

    def _contour_labels(self, case: Case, ct: Scan) -> labels.Labels:
        contour = case.read_contour(ct, self._plan.structures)
        if contour.automatic:
            raise UnsuitableCaseError("its contour was made by a model")
        if is_empty(contour.mask):
            raise UnsuitableCaseError("its contour is empty")
        return labels.from_contour(
            contour if self._plan.is_esophagus else Contour(contour.mask, "Union")
        )

    def _training_labels(self, case: Case, ct: Scan) -> labels.Labels:
        found = self._contour_labels(case, ct)
        if found.kind == Kind.PARTIAL and not self._plan.recipe.use_partial_contours:
            raise UnsuitableCaseError("this recipe takes only full-length contours")
        return found

    def _label_with(self, teacher: Model, cases: Sequence[Case], folder: Path) -> list[Prepared]:
        def label(_: Case, ct: Scan) -> labels.Labels:
            return labels.from_teacher(segment(ct.image, teacher, as_teacher=True))

        return self._prepare(cases, label, folder)

    def _fit_model(
        self, cases: Sequence[Prepared], initial: Path | None, minutes: float, folder: Path
    ) -> Path:
        plan, model = self._plan, folder / "model"
        if model.exists():
            return model
        networks, histories = {}, {}
        for name, fitting in plan.recipe.fittings.items():
            networks[name], histories[name] = fit(
                [case.example_file(name) for case in cases],
                folder / f"{name}.checkpoint",
                fitting,
                device=self._device,
                seed=plan.seed,
                initial=load_network(initial, name, fitting.stage).state_dict()
                if initial
                else None,
                most_seconds=60 * minutes * _SHARE_OF_TIME[name],
                progress=renamed(self._progress, f"Fitting the {folder.name} {name}"),
            )
        this_round = {
            "product_version": __version__,
            "recipe": plan.recipe.name,
            "seed": plan.seed,
            "cases": dict(Counter(case.kind.value for case in cases)),
            "steps": {name: history.steps for name, history in histories.items()},
            "minutes": round(sum(history.seconds for history in histories.values()) / 60, 1),
            "device": self._device,
        }
        earlier = read_card(initial) if initial else Card(plan.structure, True, self._stages)
        training = {
            "credit": _joined(earlier.training.get("credit", ""), plan.credit),
            "rounds": [*earlier.training.get("rounds", []), this_round],
        }
        card = Card(
            plan.structure,
            plan.is_esophagus,
            self._stages,
            training=training,
            licence=_joined(earlier.licence, plan.licence),
        )
        with atomically(model) as draft:
            draft.mkdir()
            card.write(draft)
            write_learning_curve(histories, draft)
            for name, network in networks.items():
                save_network(network, draft, name, self._stages[name])
        return model

    def _validate(self, folder: Path, cases: Sequence[Prepared]) -> dict[str, Any]:
        """The whole pipeline's Dice on each held-out case, where its label is known."""
        model, scores = load_model(folder, self._device), []
        for prepared in cases:
            ct = prepared.case.read_ct()
            reference = self._contour_labels(prepared.case, ct)
            try:
                _, predicted = upright(segment(ct.image, model).contour.mask)
            except (OrganNotFoundError, InputError):  # a failure, never a dropped case
                scores.append(0.0)
            else:
                scores.append(round(dice(predicted & reference.known, reference.mask), 3))
            self._progress("Validating", len(scores) / len(cases))
        return {"validation_dice": scores}


def split_by_patient(
    cases: Sequence[Prepared], share: float, seed: int
) -> tuple[list[Prepared], list[Prepared]]:
    """Cases to train on and to hold out. With under five patients a fifth is none."""
    patients = list(dict.fromkeys(case.patient for case in cases))
    held = set(np.random.default_rng(seed).permutation(patients)[: int(len(patients) * share)])
    return (
        [case for case in cases if case.patient not in held],
        [case for case in cases if case.patient in held],
    )


def _joined(inherited: str, own: str) -> str:
    """Weights that were built upon keep their credit and licence."""
    return "; ".join(text for text in dict.fromkeys((inherited, own)) if text)
