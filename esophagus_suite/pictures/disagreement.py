"""Where a prediction parts from its reference, and how roughness goes with Dice."""

import numpy as np
import pandas as pd
import SimpleITK as sitk
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from esophagus_suite.geometry.grid import AIR_HU, Grid, cropped, is_empty, mask_on, resample

_COLOURS = {"Model": "#ff8c00", "Reference": "#3fd0ff"}
_WINDOW_HU = (-160, 240)
_AROUND_MM = np.array([35, 35, 12])
_AXIAL_VIEWS = 4


def disagreement_figure(
    ct: sitk.Image, prediction: sitk.Image, reference: sitk.Image, partial: bool
) -> Figure:
    """Both contours seen from the side, and the worst axial slice in each quarter of their length.

    The slices beyond a partial reference are not scored, so they are never picked.
    """
    grid = _around([reference] if is_empty(prediction) else [reference, prediction])
    hounsfield = sitk.GetArrayFromImage(resample(ct, grid, AIR_HU))
    drawn, wanted = mask_on(prediction, grid), mask_on(reference, grid)
    scored = np.flatnonzero((wanted if partial else wanted | drawn).any(axis=(1, 2)))
    wrong = (drawn ^ wanted).sum(axis=(1, 2))
    quarters = np.array_split(scored[::-1], min(_AXIAL_VIEWS, len(scored)))

    figure = Figure(figsize=(10.5, 2.7), layout="compressed")
    side, *axial = figure.subplots(1, 1 + len(quarters))
    x_mm, y_mm, z_mm = grid.spacing
    middle = round(np.nonzero(wanted)[2].mean())
    views = [
        (
            side,
            "From the side",
            hounsfield[::-1, :, middle],
            (drawn.any(axis=2)[::-1], wanted.any(axis=2)[::-1]),
            z_mm / y_mm,
        )
    ]
    for axes, quarter in zip(axial, quarters, strict=True):
        z = int(quarter[wrong[quarter].argmax()])
        title = f"z {grid.to_points([0, 0, z])[2]:.0f} mm"
        views.append((axes, title, hounsfield[z], (drawn[z], wanted[z]), y_mm / x_mm))
    for axes, title, plane, masks, aspect in views:
        axes.imshow(plane, "gray", Normalize(*_WINDOW_HU), aspect=aspect, interpolation="bilinear")
        for inside, colour in zip(masks, _COLOURS.values(), strict=True):
            axes.contour(inside, [0.5], colors=[colour], linewidths=1)
        axes.set_title(title, size=9)
        axes.set_axis_off()
    keys = [Line2D([], [], color=colour, label=name) for name, colour in _COLOURS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def roughness_against_dice_figure(scores: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    measures = {"outline_deviation_mm": "outline deviation, mm", "edge_roughness": "edge roughness"}
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (measure, label) in zip(panels, measures.items(), strict=True):
        for model, part in scores.groupby("model"):
            axes.plot(part[measure], part["dice"], ".", alpha=0.7, label=f" {model}")
        axes.set_xlabel(f"The prediction's {label}")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Dice")
    if scores["model"].nunique() > 1:
        for text in figure.legend(handles=panels[0].lines, loc="outside right upper").texts:
            text.set_parse_math(False)
    return figure


def _around(masks: list[sitk.Image]) -> Grid:
    """The first mask's lattice over all of them, and some of their surroundings."""
    boxes = [cropped(mask)[0] for mask in masks]
    indices = boxes[0].to_indices(np.vstack([box.corners() for box in boxes])).round()
    margin = np.ceil(_AROUND_MM / boxes[0].spacing)
    return boxes[0].part(indices.min(axis=0) - margin, indices.max(axis=0) + margin + 1)
