"""Training a model from cohorts: prepare, fit, teach itself, validate, write."""

import shutil
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from esophagus_suite import __version__, anatomy
from esophagus_suite.cohort.curation import choices_path, write_choices
from esophagus_suite.errors import InputError, OrganNotFoundError
from esophagus_suite.files.output import atomically
from esophagus_suite.geometry.grid import upright
from esophagus_suite.metrics.overlap import dice
from esophagus_suite.models.backends import choose_device
from esophagus_suite.models.card import INITIAL_DICE, VALIDATION_DICE, Card, read_card
from esophagus_suite.models.model import load_model
from esophagus_suite.models.pipeline import segment
from esophagus_suite.models.stage import LOCALISER, SEGMENTER
from esophagus_suite.models.weights import load_network, save_network
from esophagus_suite.progress import Progress, renamed, silent
from esophagus_suite.training import team
from esophagus_suite.training.curves import write_learning_curve
from esophagus_suite.training.fitting import History, fit
from esophagus_suite.training.plan import Plan, open_work_folder
from esophagus_suite.training.preparing import Skipped, priors_of
from esophagus_suite.training.selection import Selection

_SHARE_OF_TIME = {LOCALISER: 0.25, SEGMENTER: 0.75}
_ENOUGH_TO_CALIBRATE, _LEEWAY = 10, 0.8  # held-out cases; of their lowest agreement


@dataclass(frozen=True)
class Outcome:
    card: Card
    skipped: tuple[Skipped, ...]


def train(plan: Plan, output: Path, device: str = "auto", progress: Progress = silent) -> Outcome:
    """Write a model to the new folder `output`. After an interruption, call it again to resume."""
    return _Run(plan, choose_device(device), progress).write_model(output)


class _Run:
    def __init__(self, plan: Plan, device: str, progress: Progress) -> None:
        self._plan, self._device, self._progress = plan, device, progress
        self._cases = Selection(plan, progress)

    def write_model(self, output: Path) -> Outcome:
        plan, work = self._plan, open_work_folder(self._plan, output)
        try:
            self._cases.prepare(work)
        except InputError:
            if not any(work.glob("*/*.checkpoint")):
                shutil.rmtree(work)
            raise

        model = plan.initial
        minutes = plan.most_minutes / (2 if plan.unlabelled and model is None else 1)
        if model is None or not plan.unlabelled:
            model = self._fit_model(model, minutes, work / "supervised")
        if plan.unlabelled:
            self._cases.add_taught(load_model(model, self._device), work)
            model = self._fit_model(model, minutes, work / "self-trained")

        card = self._validated(model)
        write_choices(self._cases.choices(), choices_path(output))
        with atomically(output) as draft:
            shutil.copytree(model, draft)
            card.write(draft)
        shutil.rmtree(work)
        return Outcome(card, tuple(self._cases.skipped))

    def _fit_model(self, initial: Path | None, minutes: float, folder: Path) -> Path:
        if (model := folder / "model").exists():
            return model
        earlier = read_card(initial) if initial else None
        networks, histories = {}, {}
        for name, fitting in self._plan.fittings.items():
            job = partial(
                fit,
                [case.example_file(name) for case in self._cases.training],
                folder / f"{name}.checkpoint",
                fitting,
                device=self._device,
                seed=self._plan.seed,
                initial=load_network(initial, name, earlier).state_dict()
                if initial and earlier
                else None,
                most_seconds=60 * minutes * _SHARE_OF_TIME[name],
            )
            networks[name], histories[name] = team.from_first(job)(
                progress=renamed(self._progress, f"Fitting the {folder.name} {name}")
            )
        card = self._card(earlier, histories)
        with atomically(model) as draft:
            draft.mkdir()
            card.write(draft)
            write_learning_curve(histories, draft)
            for name, network in networks.items():
                save_network(network, draft, name, card)
        return model

    def _card(self, earlier: Card | None, histories: dict[str, History]) -> Card:
        """Weights that were built upon keep their history, credit and licence."""
        plan, cases, before = self._plan, self._cases.training, earlier.training if earlier else {}
        this_round = {
            "product_version": __version__,
            "recipe": plan.recipe.name,
            "seed": plan.seed,
            "cases": dict(Counter(case.kind.value for case in cases)),
            "steps": {name: history.steps for name, history in histories.items()},
            "batch": {name: fitting.batch for name, fitting in plan.fittings.items()},
            "minutes": round(sum(history.seconds for history in histories.values()) / 60, 1),
            "device": histories[SEGMENTER].device,
        }
        return Card(
            plan.structure,
            plan.is_esophagus,
            plan.recipe.stages,
            plan.encoding,
            training={
                "credit": _joined(before.get("credit", ""), plan.credit),
                "rounds": [*before.get("rounds", []), this_round],
                "scans": sorted({*before.get("scans", []), *(case.scan for case in cases)}),
            },
            licence=_joined(earlier.licence if earlier else "", plan.licence),
            labels=(anatomy.ESOPHAGUS,) if plan.is_esophagus else plan.structures,
            description=plan.description,
        )

    def _validated(self, folder: Path) -> Card:
        """With the whole pipeline's Dice on each held-out case, where its label is known."""
        folders = {VALIDATION_DICE: folder, INITIAL_DICE: self._plan.initial}
        models = {key: load_model(each, self._device) for key, each in folders.items() if each}
        card = models[VALIDATION_DICE].card
        seen = card.training["scans"]  # by the initial model, if at all
        cases = [each.case for each in self._cases.held_out if each.scan not in seen]
        scores: dict[str, list[float]] = {key: [] for key in models}
        agreements = []
        for done, case in enumerate(cases, 1):
            ct = case.read_ct()
            reference = self._cases.contour_labels(case, ct)
            priors = priors_of(case, ct, self._plan)
            for key, model in models.items():
                try:
                    result = segment(ct.image, model, priors=priors)
                except (OrganNotFoundError, InputError):  # a failure, never a dropped case
                    scores[key].append(0.0)
                    continue
                _, predicted = upright(result.contour.mask)
                scores[key].append(round(dice(predicted & reference.known, reference.mask), 3))
                if key == VALIDATION_DICE and result.agreement is not None:
                    agreements.append(result.agreement)
            self._progress("Validating", done / len(cases))
        if len(agreements) >= _ENOUGH_TO_CALIBRATE:
            least = _LEEWAY * min(agreements)
        else:
            least = models[INITIAL_DICE].card.least_agreement if self._plan.initial else 0.0
        return replace(card, accuracy=scores, least_agreement=round(least, 2))


def _joined(inherited: str, own: str) -> str:
    return "; ".join(text for text in dict.fromkeys((inherited, own)) if text)
