"""Which observers differ in length or roughness, and which only seem to by their scans."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from esophagus_suite.cohort.statistics import (
    SIGNIFICANCE,
    SMALLEST_GROUP,
    GroupTests,
    compare_groups,
)

LENGTH, ROUGHNESS = "length_mm", "outline_deviation_mm"
_UNLIKE_SLICES_P = 0.05

type Pair = tuple[str, str]


@dataclass(frozen=True)
class Comparison:
    tests: GroupTests | None
    apart: list[Pair]  # the one with the greater values first
    confounded: list[Pair]  # differ, but perhaps only as their slices do; their p is withheld

    def as_fields(self) -> dict[str, object]:
        matrix = self.tests.pairwise_p if self.tests else pd.DataFrame()
        return {
            "anova_p": self.tests.anova_p if self.tests else None,
            "pairwise_p": matrix.replace({np.nan: None}).to_dict(),
            "apart": self.apart,
            "confounded": self.confounded,
        }


def one_case_a_patient(table: pd.DataFrame, patients: pd.Series) -> pd.Series:
    """Rows to test: of a patient's human contours, that of the observer with fewest so far."""
    usable = table[
        (table["status"] == "ok") & table["automatic"].eq(False) & (table["observer"] != "")
    ]
    counts, chosen = Counter[str](), []
    for _, observers in sorted(
        usable["observer"].groupby(patients, sort=False), key=lambda each: len(each[1])
    ):
        row, observer = min(observers.items(), key=lambda each: counts[each[1]])
        counts[observer] += 1
        chosen.append(row)
    return pd.Series(table.index.isin(chosen), table.index)


def compare_observers(tested: pd.DataFrame, measure: str) -> Comparison:
    tested = tested.dropna(subset=measure)
    tests = compare_groups(tested[measure], tested["observer"])
    if tests is None:
        return Comparison(None, [], [])
    by_observer = dict(list(tested.groupby("observer")))
    ranks = tested[measure].rank().groupby(tested["observer"]).mean()
    apart, confounded, shown = [], [], tests.pairwise_p.copy()
    for pair in tests.apart:
        first, second = sorted(pair, key=ranks.__getitem__, reverse=True)
        if _beyond_slices(by_observer[first], by_observer[second], measure):
            apart.append((first, second))
        else:
            confounded.append((first, second))
            shown.loc[first, second] = shown.loc[second, first] = np.nan
    return Comparison(GroupTests(tests.anova_p, shown), apart, confounded)


def _beyond_slices(greater: pd.DataFrame, lesser: pd.DataFrame, measure: str) -> bool:
    """Whether a difference stands once the observers' slice thicknesses are allowed for."""
    slices = [each["slice_mm"].round(1) for each in (greater, lesser)]
    if pd.concat(slices).nunique() == 1 or stats.mannwhitneyu(*slices).pvalue >= _UNLIKE_SLICES_P:
        return True
    if measure == LENGTH:  # counted in whole slices
        return bool(greater[measure].median() - lesser[measure].median() > pd.concat(slices).max())
    # Thin slices are often interpolated, which smooths them: compare like with like.
    aligned: tuple[list[float], list[float]] = [], []
    for thickness in set(slices[0]) & set(slices[1]):
        samples = [
            each[measure][mm == thickness]
            for each, mm in zip((greater, lesser), slices, strict=True)
        ]
        for values, sample in zip(aligned, samples, strict=True):
            values.extend(sample - pd.concat(samples).median())
    if min(map(len, aligned)) < SMALLEST_GROUP:
        return False
    return bool(stats.mannwhitneyu(*aligned, alternative="greater").pvalue < SIGNIFICANCE / 2)
