"""Brioso et al.'s gaps in Dice between groups of patients, with intervals, tests and a verdict."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from esophagus_suite.cohort.fairness_scores import Scores
from esophagus_suite.cohort.statistics import RESAMPLES, Interval

FALSE_ALARMS = 0.05
"""The share of fair tables, with all their models and regions, that may be called biased."""
GAP_THAT_MATTERS = 0.05
FEWEST_TO_FIND, FEWEST_TO_CLEAR = 5, 10  # the bootstrap's interval is too narrow for fewer
THE_REST = "the rest"

_BATCH = 500
_ROUNDING = 1e-9

type _Floats = NDArray[np.float64]


class Verdict(StrEnum):
    BIAS = "bias found"
    TOO_FEW = "too few cases to tell"
    NO_GAP = f"no gap of {100 * GAP_THAT_MATTERS:.0f} points or more"


@dataclass(frozen=True)
class Side:
    name: str
    cases: int
    median_dice: float | None
    median_hd95_mm: float | None


@dataclass(frozen=True)
class Gaps:
    """One model in one region: first minus second, as fractions. None where it cannot be had."""

    model: str | None
    region: str | None
    first: Side
    second: Side
    verdict: Verdict = Verdict.TOO_FEW
    lower: str | None = None  # the side that scores lower, where bias is found
    adjusted_p: float | None = None  # allows for every other row of the table
    agd: float | None = None
    agd_ci: Interval | None = None
    agd_p: float | None = None
    mgd: float | None = None
    mgd_ci: Interval | None = None
    mgd_p: float | None = None
    qd: float | None = None
    qd_ci: Interval | None = None
    qd_p: float | None = None
    qd_no_bias: float | None = None

    @property
    def place(self) -> str:
        return ", ".join(filter(None, (self.model, self.region)))


@dataclass(frozen=True)
class Fairness:
    scores: Scores = field(repr=False)
    groups: tuple[Gaps, ...]

    @property
    def verdict(self) -> Verdict:
        """The gravest of the rows'."""
        return min((gaps.verdict for gaps in self.groups), key=list(Verdict).index)

    @property
    def summary(self) -> str:
        """The verdict as a sentence, with the rows that decide it."""
        rows = [gaps for gaps in self.groups if gaps.verdict == self.verdict]
        details = []
        if self.verdict == Verdict.BIAS:
            details = [
                f"Dice is lower for {row.lower} than for "
                f"{row.first.name if row.lower == row.second.name else row.second.name}"
                + (f" ({row.place})" if row.place else "")
                for row in rows
            ]
        elif len(rows) < len(self.groups):
            details = [
                f"{len(rows)} of {len(self.groups)} rows",
                f"the others show {Verdict.NO_GAP}",
            ]
        return ": ".join(filter(None, (self.verdict.capitalize(), "; ".join(details)))) + "."

    def as_fields(self) -> dict[str, object]:
        return {
            "by": self.scores.by,
            "verdict": self.verdict,
            "summary": self.summary,
            "groups": [asdict(gaps) for gaps in self.groups],
            "notes": list(self.scores.notes),
        }


def check_fairness(scores: Scores, resamples: int = RESAMPLES) -> Fairness:
    """Compare two groups with each other, or each of more with the rest."""
    names = list(scores.table["group"].cat.categories)
    pairs = [names] if len(names) == 2 else [[name, THE_REST] for name in names]
    rows: list[Gaps] = []
    tested = {}
    for (model, region), part in scores.table.groupby(["model", "region"]):
        for first, second in pairs:
            one, other = part[part["group"] == first], part[part["group"] != first]
            if min(len(one), len(other)) >= FEWEST_TO_FIND:
                tested[len(rows)] = first, part.set_index(["patient", "group"])["dice"]
            sides = _side(first, one), _side(second, other)
            measures = _measures(one["dice"].to_numpy(), other["dice"].to_numpy(), resamples)
            rows.append(Gaps(str(model) or None, str(region) or None, *sides, **measures))
    for row, (score, p) in zip(tested, _joint_test(list(tested.values()), resamples), strict=True):
        rows[row] = _judged(rows[row], score, p)
    return Fairness(scores, tuple(rows))


def _side(name: str, rows: pd.DataFrame) -> Side:
    dice, hd95_mm = (float(rows[column].median()) for column in ("dice", "hd95_mm"))
    return Side(name, len(rows), *(each if isfinite(each) else None for each in (dice, hd95_mm)))


def _judged(gaps: Gaps, score: float, p: float) -> Gaps:
    gaps = replace(gaps, adjusted_p=p)
    if p < FALSE_ALARMS:
        lower = gaps.second if score > 0 else gaps.first
        return replace(gaps, verdict=Verdict.BIAS, lower=lower.name)
    narrow = gaps.agd_ci and max(map(abs, gaps.agd_ci)) < GAP_THAT_MATTERS
    enough = min(gaps.first.cases, gaps.second.cases) >= FEWEST_TO_CLEAR
    return replace(gaps, verdict=Verdict.NO_GAP) if narrow and enough else gaps


def _gaps(first: _Floats, second: _Floats) -> _Floats:
    """AGD, MGD and QD along the last axis, stacked along a new first one."""
    (low, median, high), (other_low, other_median, other_high) = (
        np.percentile(each, [25, 50, 75], axis=-1) for each in (first, second)
    )
    quartiles = np.maximum(high - other_low, other_high - low)
    return np.stack([first.mean(-1) - second.mean(-1), median - other_median, quartiles])


def _measures(first: _Floats, second: _Floats, resamples: int) -> dict[str, Any]:
    """The three gaps, each with its bootstrap interval and its own permutation test."""
    if not len(first) or not len(second):
        return {}
    names, observed = ("agd", "mgd", "qd"), _gaps(first, second)
    measures: dict[str, Any] = dict(zip(names, observed.tolist(), strict=True))
    if min(len(first), len(second)) < 2:
        return measures
    rng = np.random.default_rng(0)
    redrawn = np.hstack(
        [
            _gaps(rng.choice(first, (size, len(first))), rng.choice(second, (size, len(second))))
            for size in _batches(resamples)
        ]
    )
    shuffled = _shuffled_gaps(first, second, resamples)
    for name, gap, spread, by_chance in zip(names, observed, redrawn, shuffled, strict=True):
        measures[f"{name}_ci"] = tuple(np.percentile(spread, [2.5, 97.5]).tolist())
        measures[f"{name}_p"] = _share_as_large(by_chance, gap)
    # Levelled first, or a real gap would widen the very value that it is held against.
    *_, unbiased = _shuffled_gaps(first - np.median(first), second - np.median(second), _BATCH)
    return measures | {"qd_no_bias": float(np.median(unbiased))}


def _shuffled_gaps(first: _Floats, second: _Floats, resamples: int) -> _Floats:
    shuffles = _shuffles(np.concatenate([first, second]), resamples)
    return np.hstack([_gaps(*np.hsplit(batch, [len(first)])) for batch in shuffles])


def _joint_test(rows: list[tuple[str, pd.Series]], resamples: int) -> list[tuple[float, float]]:
    """Each row's score, and how often the largest score of all rows is as large by chance.

    This is Westfall and Young's test. Patients change group with all their scores, so it allows
    for how much the regions repeat each other. A score is Welch's t, of the Dice or of its ranks,
    whichever is larger: a few outright failures would blind the first alone.
    """
    if not rows:
        return []
    dice = pd.concat([scores for _, scores in rows], axis=1, ignore_index=True).sort_index()
    groups = pd.CategoricalIndex(dice.index.get_level_values("group"))
    firsts = groups.categories.get_indexer(pd.Index([first for first, _ in rows]))
    values = np.stack([(each - each.mean()).fillna(0) for each in (dice, dice.rank(pct=True))])
    present = dice.notna().to_numpy(float)

    def scores(labels: NDArray[Any]) -> _Floats:
        result = np.empty((len(labels), len(rows)))
        for first in np.unique(firsts):
            own = firsts == first
            of_dice, of_ranks = _welch(labels == first, values[..., own], present[:, own])
            result[:, own] = np.where(abs(of_dice) >= abs(of_ranks), of_dice, of_ranks)
        return result

    shuffles = _shuffles(groups.codes, resamples)
    largest = np.concatenate([abs(scores(batch)).max(axis=1) for batch in shuffles])
    return [(each, _share_as_large(largest, each)) for each in scores(groups.codes[None])[0]]


def _welch(chosen: NDArray[np.bool_], values: _Floats, present: _Floats) -> _Floats:
    """For each way to choose patients, and each column of their values, those against the rest."""
    means, errors = [], []
    for members in (chosen.astype(float), 1.0 - chosen):
        count = np.maximum(members @ present, 2)
        means.append(members @ values / count)
        errors.append((members @ values**2 / count - means[-1] ** 2) / (count - 1))
    return (means[0] - means[1]) / np.sqrt(np.maximum(errors[0] + errors[1], 1e-12))


def _batches(resamples: int) -> list[int]:
    return [min(_BATCH, resamples - done) for done in range(0, resamples, _BATCH)]


def _shuffles(values: NDArray[Any], resamples: int) -> Iterator[NDArray[Any]]:
    rng = np.random.default_rng(0)
    for size in _batches(resamples):
        yield rng.permuted(np.tile(values, (size, 1)), axis=1)


def _share_as_large(by_chance: _Floats, observed: float) -> float:
    return float((1 + (abs(by_chance) >= abs(observed) - _ROUNDING).sum()) / (1 + len(by_chance)))
