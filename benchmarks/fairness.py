"""How often the fairness verdict finds a planted gap, and how often it cries bias without one.

Usage: python benchmarks/fairness.py [TABLES]
"""

import sys
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from esophagus_suite.cohort.fairness import Verdict, check_fairness
from esophagus_suite.cohort.fairness_scores import SEX, SEXES, Scores

REGIONS = ("HN", "THX", "ABDM", "PELV")


@dataclass(frozen=True)
class Simulation:
    """Dice around 0.84 in four regions. Half of its variance is the patient's, shared by all."""

    cases: tuple[int, int] = (25, 25)
    spread: tuple[float, float] = (0.04, 0.04)
    gap: float = 0.0
    regions_with_gap: int = 1
    failures: float = 0.0  # the share of scores that fall anywhere under 0.5

    def scores(self, seed: int) -> Scores:
        rng, female = np.random.default_rng(seed), np.repeat([0, 1], self.cases)
        shape = len(female), len(REGIONS)
        noise = (rng.normal(size=(len(female), 1)) + rng.normal(size=shape)) / np.sqrt(2)
        dice = 0.84 + noise * np.take(self.spread, female)[:, None]
        dice[:, : self.regions_with_gap] -= self.gap * female[:, None]
        dice = np.where(rng.random(shape) < self.failures, rng.uniform(0, 0.5, shape), dice)
        patient, region = np.indices(shape).reshape(2, -1)
        table = {
            "patient": patient,
            "model": "",
            "region": np.take(REGIONS, region),
            "group": pd.Categorical(np.take(SEXES, female[patient]), SEXES),
            "dice": dice.clip(0, 1).ravel(),
            "hd95_mm": np.nan,
        }
        return Scores(SEX, pd.DataFrame(table))

    def verdicts(self, tables: int, resamples: int = 999) -> Counter[Verdict]:
        return Counter(
            check_fairness(self.scores(seed), resamples).verdict for seed in range(tables)
        )


SIMULATIONS = {
    "Fair": Simulation(),
    "Fair, 5 % outright failures": Simulation(failures=0.05),
    "Fair, 10 and 40 cases with SD 6 and 3": Simulation((10, 40), (0.06, 0.03)),
    "Fair, 6 cases a group": Simulation((6, 6)),
    "5 points in all regions": Simulation(gap=0.05, regions_with_gap=4),
    "5 points in one region": Simulation(gap=0.05),
    "5 points in one region, 5 % outright failures": Simulation(gap=0.05, failures=0.05),
    "5 points in all regions, SD 6": Simulation(spread=(0.06, 0.06), gap=0.05, regions_with_gap=4),
    "5 points in one region, SD 6": Simulation(spread=(0.06, 0.06), gap=0.05),
}


def main(tables: int = 1000) -> None:
    print("| Simulated tables |", " | ".join(each.capitalize() for each in Verdict), "|")
    print("|---" * (1 + len(Verdict)) + "|")
    for name, simulation in SIMULATIONS.items():
        counts = simulation.verdicts(tables)
        shares = (f"{100 * counts[each] / tables:.1f} %" for each in Verdict)
        print(f"| {name} |", " | ".join(shares), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
