"""Which cases each model of a study is trained and tested on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.priors.encoding import Encoding

_PARTS_OF_ONE_SPLIT = 5
_FEWEST_ALONE = 3  # training cases in every fold, for an observer to have a model of their own


@dataclass(frozen=True)
class Candidate:
    """A case with a reference that every model of the study can use."""

    case: Case
    patient: str
    observer: str  # as the report names them
    roughness_mm: float | None
    full_length: bool
    learnable: bool = True
    reserved: bool = False  # it is from a cohort given for testing


@dataclass(frozen=True)
class Arm:
    cases: list[Candidate]
    encoding: Encoding = field(default_factory=Encoding)


@dataclass(frozen=True)
class Fold:
    arms: dict[str, Arm]  # the first is the one that the others are compared with
    test: list[Candidate]


@dataclass(frozen=True)
class Design:
    folds: list[Fold]
    description: str

    def __post_init__(self) -> None:
        for fold in self.folds:
            if not fold.test or not all(arm.cases for arm in fold.arms.values()):
                raise InputError(
                    "too few patients: every fold needs some to test on, and some for each model"
                )


@dataclass(frozen=True)
class Splitting:
    """One fold tests on a fifth of the patients, or on the reserved ones; more take turns."""

    folds: int = 1
    seed: int = 0

    def split(
        self, candidates: Sequence[Candidate], never_trained: Sequence[Candidate] = ()
    ) -> list[tuple[list[Candidate], list[Candidate]]]:
        """Each fold's cases to train and to test on. No patient is tested twice."""
        reserved = [each for each in candidates if each.reserved]
        kept_out = list(dict.fromkeys(each.patient for each in (*reserved, *never_trained)))
        strata = {each.patient: (each.observer, each.case.sex[:1].upper()) for each in candidates}
        free = [patient for patient in strata if patient not in kept_out]
        # Dealt out in turn, so that every fold has its share of each observer and sex.
        shuffled = np.random.default_rng(self.seed).permutation(free).tolist()
        dealt = sorted(shuffled, key=strata.__getitem__)
        parts = self.folds if self.folds > 1 else _PARTS_OF_ONE_SPLIT
        splits = []
        for fold in range(self.folds):
            tested = {*([] if reserved else dealt[fold::parts]), *kept_out[fold :: self.folds]}
            learnt = set(free) - tested
            splits.append(
                (
                    [each for each in candidates if each.patient in learnt and each.learnable],
                    [each for each in candidates if each.patient in tested],
                )
            )
        return splits


def by_encoding(
    candidates: Sequence[Candidate], splitting: Splitting, encodings: Sequence[Encoding]
) -> Design:
    folds = [
        Fold({each.name: Arm(training, each) for each in encodings}, test)
        for training, test in splitting.split(candidates)
    ]
    sets: dict[str, list[str]] = {}
    for each in encodings:
        sets.setdefault(", ".join(each.values), []).append(each.name)
    priors = "".join(f" Priors of {', '.join(names)}: {key}." for key, names in sets.items() if key)
    return Design(folds, f"Every encoding is trained on the same cases.{priors}")


def by_roughness(candidates: Sequence[Candidate], splitting: Splitting) -> Design:
    """Without folds or reserved cases, the test is on the patients of neither quartile."""

    def quartiles(pool: Sequence[Candidate]) -> dict[str, Arm]:
        full = [each for each in pool if each.full_length and each.roughness_mm is not None]
        ranked = sorted(full, key=lambda each: each.roughness_mm or 0)
        if not (size := len(ranked) // 4):
            raise InputError(
                f"a quartile needs 4 full-length contours to train on, not {len(full)}"
            )
        return {"smoothest quartile": Arm(ranked[:size]), "roughest quartile": Arm(ranked[-size:])}

    if splitting.folds > 1 or any(each.reserved for each in candidates):
        folds = [Fold(quartiles(training), test) for training, test in splitting.split(candidates)]
    else:
        arms = quartiles(candidates)
        learnt = {each.patient for arm in arms.values() for each in arm.cases}
        folds = [Fold(arms, [each for each in candidates if each.patient not in learnt])]
    return Design(folds, "The quartiles are of the full-length contours, by outline deviation.")


def by_observer(
    candidates: Sequence[Candidate], splitting: Splitting, held_out: str | None = None
) -> Design:
    """No model learns from `held_out`: by default who has fewest cases, but never the roughest."""
    roughness = _roughness_by_observer([each for each in candidates if not each.reserved])
    if len(roughness) < 3:
        raise InputError(
            f"this study needs 3 observers, not {len(roughness)}; name them in the cohort's table"
        )
    ranked = sorted(roughness, key=roughness.__getitem__)
    counts = Counter(each.observer for each in candidates)
    held_out = held_out or min(ranked[:-1], key=counts.__getitem__)
    ranked = [observer for observer in ranked if observer != held_out]
    splits = splitting.split(candidates, [each for each in candidates if each.observer == held_out])

    teams = {
        "all observers": ranked,
        f"all but the roughest ({ranked[-1]})": ranked[:-1],
        f"the two smoothest ({', '.join(ranked[:2])})": ranked[:2],
    }
    for observer in sorted(ranked):
        own = [sum(each.observer == observer for each in training) for training, _ in splits]
        if min(own) >= _FEWEST_ALONE:
            teams[f"{observer} alone"] = [observer]
    distinct: dict[frozenset[str], str] = {}
    for name, team in teams.items():
        distinct.setdefault(frozenset(team), name)
    folds = [
        Fold(
            {
                name: Arm([each for each in training if each.observer in team])
                for team, name in distinct.items()
            },
            test,
        )
        for training, test in splits
    ]
    medians = ", ".join(f"{name} {mm:.2f} mm" for name, mm in sorted(roughness.items()))
    return Design(folds, f"No model is trained on {held_out}. Median outline deviation: {medians}.")


def _roughness_by_observer(candidates: Sequence[Candidate]) -> Mapping[str, float]:
    values: dict[str, list[float]] = {}
    for each in candidates:
        if each.observer and each.roughness_mm is not None:
            values.setdefault(each.observer, []).append(each.roughness_mm)
    return {observer: median(own) for observer, own in values.items()}
