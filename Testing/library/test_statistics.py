from itertools import combinations
from math import erfc, sqrt

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from esophagus_suite.cohort.statistics import bootstrap_interval, compare_groups, paired_difference


def test_group_tests_equal_the_textbook_formulae():
    rng = np.random.default_rng(1)
    groups = pd.Series(np.repeat(list("CAB"), [20, 25, 30]))
    values = pd.Series(rng.normal(size=75) + 1.5 * (groups == "C")).round(1)
    tests = compare_groups(values, groups)

    means, sizes = values.groupby(groups).transform("mean"), groups.value_counts()
    ratio = (((means - values.mean()) ** 2).sum() / 2) / (((values - means) ** 2).sum() / 72)
    assert tests.anova_p == pytest.approx(stats.f.sf(ratio, 2, 72))

    ranks = values.rank()
    raw = {}
    for a, b in combinations("ABC", 2):
        gap = ranks[groups == a].mean() - ranks[groups == b].mean()
        raw[a, b] = erfc(abs(gap) / sqrt(2 * ranks.var() * (1 / sizes[a] + 1 / sizes[b])))
    holm = 0
    for place, pair in enumerate(sorted(raw, key=raw.get)):
        holm = min(1, max(holm, (3 - place) * raw[pair]))
        assert tests.pairwise_p.loc[pair] == pytest.approx(holm)
    assert tests.apart == [("A", "C"), ("B", "C")]


def test_small_groups_and_missing_values_take_no_part():
    values = pd.Series([1, 2, 3, 4, 5, 6, 7, 8, None, 9])
    groups = pd.Series([*"AAABBBCCC", None])
    assert list(compare_groups(values, groups).pairwise_p) == ["A", "B"]
    assert compare_groups(values[:5], groups[:5]) is None
    assert compare_groups(values * 0, groups).apart == []


def test_a_mean_s_bootstrap_interval_is_near_student_s():
    values = np.random.default_rng(2).normal(size=12)
    half = 2.201 * stats.sem(values)
    expected = values.mean() - half, values.mean() + half
    assert bootstrap_interval(values) == pytest.approx(expected, abs=0.1 * half)
    assert bootstrap_interval(values[::-1]) == bootstrap_interval(values)
    assert bootstrap_interval([1, 2, 3, 4]) is None


def test_differences_are_paired_by_case_and_not_by_position():
    first = pd.Series({"a": 0.9, "b": 0.5, "c": 0.7, "alone": 0.1})
    second = pd.Series({"c": 0.6, "b": 0.45, "a": 0.75})
    result = paired_difference(first, second)
    assert (result.pairs, result.mean) == (3, pytest.approx(0.1))
    assert result.p == pytest.approx(stats.ttest_rel([0.9, 0.5, 0.7], [0.75, 0.45, 0.6]).pvalue)
    half = 4.3027 * 0.05 / sqrt(3)
    assert result.interval == pytest.approx((0.1 - half, 0.1 + half), abs=1e-4)
    assert paired_difference(first, first).p == 1
