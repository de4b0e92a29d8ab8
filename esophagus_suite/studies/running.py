"""Training a study's models at equal budgets, and scoring each on patients it never saw."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from esophagus_suite import anatomy
from esophagus_suite.cohort.batch import Result, run_batch
from esophagus_suite.cohort.evaluation import Evaluation, Row, Scorer
from esophagus_suite.cohort.evaluation_case import (
    FULL,
    NoReferenceError,
    Scoring,
    Status,
    extent,
    read_reference,
)
from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.digests import scan_digest
from esophagus_suite.models.card import read_card
from esophagus_suite.models.stage import SEGMENTER
from esophagus_suite.priors.reading import read_priors
from esophagus_suite.quality.assessment import assess
from esophagus_suite.studies.design import Arm, Candidate, Design
from esophagus_suite.training.plan import Plan
from esophagus_suite.training.recipes import Recipe
from esophagus_suite.training.trainer import train

USED = "used"


@dataclass(frozen=True)
class Training:
    """What is the same for every model of a study."""

    recipe: Recipe
    structures: tuple[str, ...] = ()  # by default, the esophagus
    seed: int = 0
    device: str = "cpu"


@dataclass(frozen=True)
class Study:
    design: Design
    evaluation: Evaluation
    models: pd.DataFrame = field(repr=False)  # a row for each arm and fold
    cases: pd.DataFrame = field(repr=False)  # a row for each case, with the part that it played


def run_study(
    scorer: Scorer,
    training: Training,
    designer: Callable[[list[Candidate]], Design],
    reserved: Collection[Case] = (),
    needed_priors: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> Study:
    """Call it again to resume: finished models and scores are kept in the scorer's folder."""
    if len({case.folder for case in scorer.cases if _is_its_folder(case)}) < len(scorer.cases):
        raise InputError("a study needs each case, with its CT, in a folder of its own")
    cases, candidates = _survey(scorer, training, set(reserved), needed_priors)
    design = designer(candidates)
    rows: list[Row] = []
    models = []
    for number, fold in enumerate(design.folds, 1):
        for each in fold.test:
            cases[each.case]["tested_in_fold"] = number
        for name, arm in fold.arms.items():
            title = f"{name}, fold {number}" if len(design.folds) > 1 else name
            folder = _trained(arm, title, training, scorer)
            scoring = Scoring(folder, training.structures, training.device)
            rows += scorer.rows(name, scoring, [each.case for each in fold.test])
            models.append({"model": name, "fold": number} | _budget(arm, folder))
            for each in arm.cases:
                cases[each.case]["trained"] = "; ".join(
                    filter(None, [str(cases[each.case]["trained"]), title])
                )
    table = pd.DataFrame(cases.values()).astype({"tested_in_fold": "Int64"})
    return Study(design, scorer.evaluation(rows, notes), pd.DataFrame(models), table)


def _is_its_folder(case: Case) -> bool:
    """Training is given folders: it would miss a CT outside one, and learn another case inside."""
    series = case.export.series
    has_own_ct = series is None or series.folder.is_relative_to(case.folder)
    return has_own_ct and not case.export.shares_folder


def _survey(
    scorer: Scorer, training: Training, reserved: set[Case], priors: Sequence[str]
) -> tuple[dict[Case, Row], list[Candidate]]:
    work = partial(_survey_case, structures=training.structures, priors=priors)
    settings = {"structures": training.structures, "priors": priors}
    outcomes = run_batch(
        work, scorer.cases, scorer.output, settings, scorer.workers, scorer.progress, "Surveying"
    )
    rows, candidates = scorer.described(), []
    owners: dict[str, str] = {}  # one scan in two folders is one patient
    for outcome in outcomes:
        case, found = outcome.case, outcome.result
        reason = scorer.discreet(outcome.error or found["reason"], case)
        rows[case] |= {
            "status": Status.FAILED if outcome.error else Status.LEFT_OUT if reason else USED,
            "reason": reason,
            "outline_deviation_mm": found.get("roughness_mm"),
            "full_length": found.get("full_length"),
            "tested_in_fold": None,
            "trained": "",
        }
        if not reason:
            candidates.append(
                Candidate(
                    case,
                    owners.setdefault(found["scan"], case.patient),
                    str(rows[case]["observer"]),
                    found["roughness_mm"],
                    found["full_length"],
                    found["full_length"] or training.recipe.use_partial_contours,
                    case in reserved,
                )
            )
    for wanted in {False, bool(reserved)}:
        if not any(each.reserved == wanted for each in candidates):
            first = next(row for case, row in rows.items() if (case in reserved) == wanted)
            purpose = "tested" if wanted else "trained"
            raise InputError(f"no case can be {purpose} on; {first['label']}: {first['reason']}")
    return rows, candidates


def _survey_case(case: Case, structures: tuple[str, ...], priors: Sequence[str]) -> Result:
    ct = case.read_ct()
    try:
        reference = read_reference(case, ct, structures)
    except NoReferenceError as error:
        return {"reason": str(error)}
    if priors and (missing := read_priors(case, ct, priors).missing):
        return {"reason": f"it lacks the priors {', '.join(missing)}; see --optional-priors"}
    return {
        "reason": "",
        "scan": scan_digest(ct.image),
        "roughness_mm": assess(reference).outline_deviation_mm,
        "full_length": extent(reference) == FULL,
    }


def _trained(arm: Arm, title: str, training: Training, scorer: Scorer) -> Path:
    """The model's folder is named after all that it was trained from, so a stale one is not met."""
    plan = Plan(
        cohorts=tuple(each.case.folder for each in arm.cases),
        structures=training.structures or (anatomy.ESOPHAGUS,),
        recipe=replace(training.recipe, validation_share=0),
        seed=training.seed,
        encoding=arm.encoding,
    )
    folder = (scorer.output / "models" / plan.fingerprint()[:12]).resolve()
    if not folder.exists():
        train(
            plan,
            folder,
            training.device,
            lambda task, done: scorer.progress(f"{title}: {task}", done),
        )
    return folder


def _budget(arm: Arm, folder: Path) -> Row:
    """As the model's own card has it."""
    last = read_card(folder).training["rounds"][-1]
    roughness = pd.Series([each.roughness_mm for each in arm.cases], dtype=float)
    return {
        "folder": f"models/{folder.name}",
        "cases": sum(last["cases"].values()),
        "outline_deviation_mm": roughness.median(),
        "steps": last["steps"][SEGMENTER],
    }
