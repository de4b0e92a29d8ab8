"""Plots of a cohort."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_COLOUR = "#2f6690"


def box_figure(values: pd.Series, groups: pd.Series, label: str) -> Figure:
    width = np.clip(1.5 + 0.9 * groups.nunique(), 4, 11)
    figure = Figure(figsize=(width, 3.4), layout="constrained")
    draw_boxes(figure.subplots(), values, groups, label)
    return figure


def draw_boxes(axes: Axes, values: pd.Series, groups: pd.Series, label: str) -> None:
    """A box for each group, sorted or in its categories' order, with every case as a dot."""
    samples = {name: each for name, each in values.dropna().groupby(groups) if len(each)}
    axes.set_ylabel(label)
    axes.spines[["top", "right"]].set_visible(False)
    if not samples:
        return
    places = range(len(samples))
    axes.boxplot(
        list(samples.values()),
        positions=places,
        widths=0.55,
        showfliers=False,
        medianprops={"color": "black", "linewidth": 2},
    )
    rng = np.random.default_rng(0)
    for place, each in enumerate(samples.values()):
        across = place + rng.uniform(-0.18, 0.18, len(each))
        axes.plot(across, each, ".", color=_COLOUR, alpha=0.5, markeredgewidth=0)
    crowded = len(samples) > 2 and max(len(str(name)) for name in samples) > 10
    axes.set_xticks(
        places,
        [f"{name}\nn = {len(each)}" for name, each in samples.items()],
        parse_math=False,  # a name with dollar signs is no formula
        rotation=30 if crowded else 0,
        horizontalalignment="right" if crowded else "center",
    )
