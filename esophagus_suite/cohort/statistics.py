"""Tests and intervals for cohorts. All are two-sided, and resampling is seeded."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

SIGNIFICANCE = 0.01
SMALLEST_GROUP = 3
RESAMPLES = 9999

type Interval = tuple[float, float]
"""Covers 95 %."""


@dataclass(frozen=True)
class GroupTests:
    anova_p: float
    pairwise_p: pd.DataFrame
    """Dunn's test with Holm's correction, between the groups that are large enough."""

    @property
    def apart(self) -> list[tuple[str, str]]:
        """The pairs of groups that differ significantly."""
        pairs = combinations(self.pairwise_p.index, 2)
        return [pair for pair in pairs if self.pairwise_p.loc[pair] < SIGNIFICANCE]


@dataclass(frozen=True)
class PairedDifference:
    """The mean of first minus second. One pair has no interval and no p-value."""

    pairs: int
    mean: float
    interval: Interval | None
    p: float | None


def compare_groups(values: pd.Series, groups: pd.Series) -> GroupTests | None:
    """ANOVA and Dunn's test on independent values; None without two groups large enough."""
    from scikit_posthocs import posthoc_dunn

    table = pd.DataFrame({"value": values.astype(float), "group": groups}).dropna()
    table = table[table.groupby("group")["value"].transform("size") >= SMALLEST_GROUP]
    samples = {name: rows["value"] for name, rows in table.groupby("group")}
    if len(samples) < 2:
        return None
    if table["value"].nunique() == 1:
        return GroupTests(1.0, pd.DataFrame(1.0, list(samples), list(samples)))
    pairwise = posthoc_dunn(table, "value", "group", p_adjust="holm")
    return GroupTests(float(stats.f_oneway(*samples.values()).pvalue), pairwise)


def holm(p_values: pd.Series) -> pd.Series:
    """Holm's correction for testing all of these at once; NaN stands for no test."""
    rising = p_values.dropna().sort_values()
    corrected = (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1)
    return corrected.reindex(p_values.index)


def bootstrap_interval(
    values: ArrayLike, statistic: Callable[..., ArrayLike] = np.mean
) -> Interval | None:
    """The percentile interval of a statistic that takes `axis`; None for under five values."""
    sample = np.sort(np.asarray(values, float))  # so that the rows' order plays no part
    if (count := len(sample)) < 5:
        return None
    # Plain percentiles are too narrow on a small sample: widen them as Student's t would.
    level = 2 * stats.norm.cdf(stats.t.ppf(0.975, count - 1) * np.sqrt(count / (count - 1))) - 1
    low, high = stats.bootstrap(
        [sample], statistic, confidence_level=level, batch=500, method="percentile", rng=0
    ).confidence_interval
    return float(low), float(high)


def paired_difference(first: pd.Series, second: pd.Series) -> PairedDifference | None:
    """Student's paired test and its interval, on the index entries that both have."""
    differences = (first - second).dropna().to_numpy(float)
    if not len(differences):
        return None
    mean = float(differences.mean())
    if len(differences) == 1:
        return PairedDifference(1, mean, None, None)
    if np.ptp(differences) < 1e-12:  # no spread for Student's test, so the sign test
        p = 2.0 ** (1 - len(differences)) if mean else 1.0
        return PairedDifference(len(differences), mean, (mean, mean), p)
    test = stats.ttest_1samp(differences, 0)
    low, high = test.confidence_interval()
    return PairedDifference(len(differences), mean, (float(low), float(high)), float(test.pvalue))
