"""Choosing the cases to train on, with a reason for each."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from esophagus_suite.cohort.batch import Outcome, Result, Workers
from esophagus_suite.cohort.measures import UNCONTOURED, measure_cases
from esophagus_suite.errors import InputError
from esophagus_suite.files.case_table import observer_key
from esophagus_suite.files.cohorts import Case
from esophagus_suite.progress import Progress, silent

_MEASURES = ("length_mm", "full_length", "outline_deviation_mm", "edge_roughness", "automatic")


@dataclass(frozen=True)
class Curation:
    """By default, every contour that a person drew. Keep the observers' names out of models."""

    full_length: bool = False
    roughness_quantiles: tuple[float, float] = (0.0, 1.0)
    """Of outline deviation, among the cases that meet the other conditions."""
    without_flags: tuple[str, ...] = ()  # kinds, or "fault" for any fault
    observers: tuple[str, ...] = field(default=(), repr=False)
    without_observers: tuple[str, ...] = field(default=(), repr=False)

    @classmethod
    def from_options(cls, options: Namespace) -> Self:
        """From a parser that `add_curation_options` added to."""
        return cls(
            options.full_length,
            options.roughness_quantiles,
            tuple(options.without_flags),
            tuple(options.observers),
            tuple(options.without_observers),
        )


@dataclass(frozen=True)
class Choice:
    case: Case
    taken: bool
    reason: str
    failed: bool = False  # it could not be read
    measures: Result = field(default_factory=dict, repr=False)


def curate(
    cases: Sequence[Case],
    curation: Curation,
    structures: Sequence[str] = (),
    workers: Workers | None = None,
    progress: Progress = silent,
) -> list[Choice]:
    """Measure the cases and choose among them."""
    _check_observers(cases, curation)
    with TemporaryDirectory(prefix="esophagus-") as scratch:
        outcomes = measure_cases(cases, Path(scratch), structures, None, workers, progress)
    return choose(outcomes, curation)


def choose(outcomes: Sequence[Outcome], curation: Curation) -> list[Choice]:
    """Choose among cases that `measure_cases` has measured; one choice for each, in order."""
    _check_observers([each.case for each in outcomes], curation)
    objections = [each.error or _objection(each, curation) for each in outcomes]
    low, high = curation.roughness_quantiles
    ranked = sorted(
        (each.result["outline_deviation_mm"], index)
        for index, each in enumerate(outcomes)
        if (low, high) != (0, 1) and not objections[index]
    )
    for rank, (deviation_mm, index) in enumerate(ranked):
        # Each case stands at the middle of its share, so adjoining ranges never take one twice.
        if not low <= (quantile := (rank + 0.5) / len(ranked)) < high:
            objections[index] = (
                f"its outline deviation of {deviation_mm:.2f} mm is at quantile {quantile:.2f}, "
                f"outside {low:g} to {high:g}"
            )
    met = "not marked automatic" if curation == Curation() else "meets every condition"
    return [
        Choice(each.case, not objection, objection or met, bool(each.error), each.result)
        for each, objection in zip(outcomes, objections, strict=True)
    ]


def choices_path(model: Path) -> Path:
    """Beside the model and not in it, since folders' names may be patients'."""
    return model.resolve().with_name(f"{model.resolve().name}-cases.csv")


def write_choices(choices: Sequence[Choice], path: Path) -> None:
    import pandas as pd

    from esophagus_suite.files.tables import write_table

    rows = [
        {"case": each.case.name, "taken": each.taken, "reason": each.reason}
        | {key: each.measures.get(key) for key in _MEASURES}
        | {"folder": str(each.case.folder)}
        for each in choices
    ]
    write_table(pd.DataFrame(rows), path)


def _check_observers(cases: Sequence[Case], curation: Curation) -> None:
    """A misspelt name would otherwise leave that observer's contours in, or all of them out."""
    known = {observer_key(case.observer) for case in cases if case.observer}
    for name in (*curation.observers, *curation.without_observers):
        if observer_key(name) not in known:
            raise InputError(f"no case is by the observer {name!r}; `audit --names` lists them")


def _objection(outcome: Outcome, curation: Curation) -> str:
    result, observer = outcome.result, observer_key(outcome.case.observer)
    if UNCONTOURED in result:
        return result[UNCONTOURED]
    if result["automatic"]:
        return "its contour is automatic"
    if curation.observers and observer not in map(observer_key, curation.observers):
        return "by another observer" if observer else "its observer is unknown"
    if observer in map(observer_key, curation.without_observers):
        return "by an observer who is left out"
    if (curation.full_length or curation.without_flags) and result["full_length"] is None:
        raise InputError("only an esophagus can be chosen by its length or its flags")
    if curation.full_length and not result["full_length"]:
        return f"not full length: {result['length_mm']:.0f} mm"
    unwanted = set(curation.without_flags)
    if kinds := {
        each["kind"] for each in result["flags"] if unwanted & {each["kind"], each["level"]}
    }:
        return f"flagged: {', '.join(sorted(kinds))}"
    if curation.roughness_quantiles != (0, 1) and result["outline_deviation_mm"] is None:
        return "too few slices for its roughness to be measured"
    return ""
