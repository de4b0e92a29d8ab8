"""What a table of scores comes to. A patient's several scans count once, with their mean."""

from dataclasses import asdict
from math import inf

import numpy as np
import pandas as pd
from scipy import stats

from esophagus_suite.cohort.statistics import (
    GroupTests,
    bootstrap_interval,
    compare_groups,
    holm,
    paired_difference,
)

FAILURE_LIMITS = (0.2, 0.4, 0.5, 0.7)
DISTANCES = ["hd95_mm", "mean_surface_distance_mm"]
METRICS = ["dice", *DISTANCES, "surface_dice", "added_path_length_mm"]


def by_patient(scores: pd.DataFrame, *groups: str) -> pd.DataFrame:
    """An empty prediction has no distance, and counts as further than any that has."""
    filled = scores.fillna(dict.fromkeys(DISTANCES, inf))
    return filled.groupby(["model", *groups, "patient"])[METRICS].mean().reset_index()


def summary(scores: pd.DataFrame, *groups: str) -> pd.DataFrame:
    """A row for each model and group: Dice's mean and median, and the other metrics' medians."""
    rows = []
    for names, part in by_patient(scores, *groups).groupby([*groups, "model"]):
        medians = part[METRICS].median().replace(inf, np.nan)
        rows.append(
            dict(zip([*groups, "model"], names, strict=True))
            | {
                "patients": len(part),
                "mean_dice": part["dice"].mean(),
                "mean_dice_ci": bootstrap_interval(part["dice"]),
                "dice_sd": part["dice"].std(),
                "median_dice_ci": bootstrap_interval(part["dice"], np.median),
            }
            | {f"median_{metric}": value for metric, value in medians.items()}
        )
    return pd.DataFrame(rows)


def differences(scores: pd.DataFrame) -> pd.DataFrame:
    """Each later model minus the first on the same patients, Holm-corrected over the models."""
    table = by_patient(scores).replace(inf, np.nan).set_index("patient")
    models = dict(list(table.groupby("model")))
    first, *others = models or [""]
    rows = []
    for metric in METRICS:
        found = {
            name: paired_difference(models[name][metric], models[first][metric]) for name in others
        }
        rows += [
            {"metric": metric, "model": name, "minus": first} | asdict(each)
            for name, each in found.items()
            if each
        ]
    result = pd.DataFrame(
        rows, columns=["metric", "model", "minus", "pairs", "mean", "interval", "p"]
    )
    return result.assign(p=result["p"].astype(float).groupby(result["metric"]).transform(holm))


def failure_shares(scores: pd.DataFrame) -> pd.DataFrame:
    """Cases under each limit, and Fisher's exact test of each later model against the first.

    No mean may hide a failure, so a patient counts with the worst of their scans.
    """
    worst = scores.groupby(["model", "patient"])["dice"].min()
    rows = []
    for limit in FAILURE_LIMITS:
        counts = (worst < limit).groupby("model").agg(["sum", "size"])
        tallies = [(int(failed), int(size - failed)) for failed, size in counts.to_numpy()]
        tests = [stats.fisher_exact([tallies[0], each]).pvalue for each in tallies[1:]]
        for model, (failed, passed), p in zip(
            counts.index, tallies, [np.nan, *holm(pd.Series(tests, dtype=float))], strict=False
        ):
            interval = stats.binomtest(failed, failed + passed).proportion_ci()
            rows.append(
                {
                    "dice_under": limit,
                    "model": model,
                    "patients": failed,
                    "share": failed / (failed + passed),
                    "share_ci": (float(interval.low), float(interval.high)),
                    "p": p,
                }
            )
    return pd.DataFrame(rows)


def dice_tests(scores: pd.DataFrame, group: str) -> GroupTests | None:
    """Between one model's groups, with a patient who is in several counted in the first."""
    patients = by_patient(scores, group).drop_duplicates("patient")
    return compare_groups(patients["dice"], patients[group])


def roughness_against_dice(scores: pd.DataFrame) -> pd.DataFrame:
    """Spearman's correlation of each prediction's roughness with its Dice."""
    rows = []
    for model, part in scores.groupby("model"):
        for measure in ("outline_deviation_mm", "edge_roughness"):
            pairs = part.dropna(subset=measure).groupby("patient")[[measure, "dice"]].mean()
            if len(pairs) >= 5 and pairs.nunique().min() > 1:
                rho, p = stats.spearmanr(pairs[measure], pairs["dice"])
                rows.append({"model": model, "measure": measure, "rho": rho, "p": p})
    return pd.DataFrame(rows)
