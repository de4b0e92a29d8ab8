"""Roughness maps and overlays, true to scale and in the radiological convention."""

import numpy as np
import SimpleITK as sitk
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray

from esophagus_suite import anatomy
from esophagus_suite.flags import Level
from esophagus_suite.geometry.grid import AIR_HU, Grid, cropped, mask_on, resample
from esophagus_suite.geometry.planes import centres
from esophagus_suite.quality.assessment import Assessment
from esophagus_suite.quality.roughness import MAP_COLOURS, MAP_RANGE

_DIRECTIONS = (("Coronal", "Right", "Left"), ("Sagittal", "Anterior", "Posterior"))
_WINDOW_HU = (-160, 240)
_CONTOUR_COLOUR = tuple(part / 255 for part in anatomy.COLOUR)
_AXIAL_SIDE_MM = 100


def roughness_figure(assessment: Assessment) -> Figure:
    maps, figure = assessment.maps, Figure(figsize=(7, 7), layout="compressed")
    panels = figure.subplots(1, 2, sharey=True)
    corners = maps.grid.corners()[:, :2]
    middle_mm, half_mm = corners.mean(axis=0), max(np.ptp(corners, axis=0).max() / 2, 45)
    colours = LinearSegmentedColormap.from_list("roughness", MAP_COLOURS)
    for axis, (axes, view) in enumerate(zip(panels, (maps.coronal, maps.sagittal), strict=True)):
        picture = axes.imshow(
            view.curvature,
            cmap=colours,
            vmin=MAP_RANGE[0],
            vmax=MAP_RANGE[1],
            origin="lower",
            interpolation="nearest",
            extent=_extent(maps.grid, axis, 2),
        )
        title, left, right = _DIRECTIONS[axis]
        axes.set(title=title, xlabel=f"{left}  ← mm →  {right}", facecolor=MAP_COLOURS[0])
        axes.set_xlim(middle_mm[axis] - half_mm, middle_mm[axis] + half_mm)
        for flag in assessment.flags:
            colour = "red" if flag.level == Level.FAULT else "grey"
            axes.plot(
                1, flag.z_mm, "<", color=colour, clip_on=False, transform=axes.get_yaxis_transform()
            )
    panels[0].set_ylabel("Inferior   ←  z, mm  →   Superior")
    figure.colorbar(picture, ax=panels, shrink=0.6, label="Absolute mean curvature")
    figure.suptitle(f"Edge roughness {assessment.edge_roughness:.3f}")
    return figure


def overlay_figure(ct: sitk.Image, mask: sitk.Image, rows: int = 3, columns: int = 4) -> Figure:
    """A sagittal view that follows the contour, and axial slices from its top to its bottom."""
    box, _ = cropped(mask)
    margin = np.ceil(
        np.array([_AXIAL_SIDE_MM * 0.6, _AXIAL_SIDE_MM * 0.6, 25]) / box.spacing
    ).astype(int)
    grid = box.part(-margin, box.size + margin)
    hounsfield, voxels = sitk.GetArrayFromImage(resample(ct, grid, AIR_HU)), mask_on(mask, grid)
    drawn = np.flatnonzero(voxels.any(axis=(1, 2)))
    middles = centres(voxels[drawn])

    figure = Figure(figsize=(1.9 * (columns + 2), 1.9 * rows), facecolor="black")
    cells = figure.add_gridspec(
        rows, columns + 2, left=0, right=1, top=1, bottom=0, wspace=0.02, hspace=0.02
    )
    slices = np.arange(len(voxels))
    path = slices, slice(None), np.interp(slices, drawn, middles[:, 1]).round().astype(int)
    _draw(
        figure.add_subplot(cells[:, :2]),
        hounsfield[path],
        voxels[path],
        _extent(grid, 1, 2),
        "Curved sagittal",
    )
    for number, place in enumerate(
        np.linspace(len(drawn) - 1, 0, rows * columns).round().astype(int)
    ):
        axes, index = (
            figure.add_subplot(cells[number // columns, 2 + number % columns]),
            drawn[place],
        )
        label = f"z {grid.origin[2] + index * grid.spacing[2]:.0f} mm"
        _draw(axes, hounsfield[index], voxels[index], _extent(grid, 0, 1), label)
        x, y = middles[place, ::-1] * grid.spacing[:2] + grid.origin[:2]
        half = _AXIAL_SIDE_MM / 2
        axes.set(xlim=(x - half, x + half), ylim=(y + half, y - half))
    return figure


def _draw(
    axes: Axes,
    hounsfield: NDArray[np.float32],
    inside: NDArray[np.bool_],
    extent: tuple[float, float, float, float],
    label: str,
) -> None:
    low, high = _WINDOW_HU
    axes.imshow(
        hounsfield,
        cmap="gray",
        vmin=low,
        vmax=high,
        origin="lower",
        extent=extent,
        interpolation="bilinear",
    )
    axes.contour(
        inside, [0.5], colors=[_CONTOUR_COLOUR], linewidths=1, origin="lower", extent=extent
    )
    backing = {"facecolor": "black", "alpha": 0.6, "linewidth": 0, "pad": 1.5}
    axes.text(
        0.03, 0.97, label, color="white", size=8, va="top", bbox=backing, transform=axes.transAxes
    )
    axes.set_axis_off()


def _extent(grid: Grid, across: int, up: int) -> tuple[float, float, float, float]:
    low = np.subtract(grid.origin, np.divide(grid.spacing, 2))
    high = low + np.multiply(grid.size, grid.spacing)
    return low[across], high[across], low[up], high[up]
