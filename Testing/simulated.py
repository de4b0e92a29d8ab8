"""Cohorts drawn by simulated observers."""

import numpy as np
from generated import contour, tube
from scipy.interpolate import interp1d

from esophagus_suite.files.export import write_contour
from esophagus_suite.geometry.grid import Grid


def drawn(rng, error_mm=0.5, length_mm=215.0, slice_mm=3.0, drawn_every_mm=None):
    """An organ of any calibre, with an independent error on each slice that is drawn."""
    count = round(240 / slice_mm)
    grid = Grid((48, 48, count), (1.0, 1.0, slice_mm), (0.0, 0.0, 0.0))
    by_hand = np.arange(0, 250, drawn_every_mm or slice_mm)
    errors = rng.normal(0, error_mm * rng.lognormal(0, 0.2), len(by_hand))
    shift_mm = interp1d(by_hand, errors)(np.arange(count) * slice_mm)
    slices = slice(2, 2 + round(length_mm * rng.uniform(0.9, 1.05) / slice_mm))
    return contour(tube(grid, rng.uniform(5, 9), slices, shift_mm - 4), grid)


def add_case(cohort, name, drawing):
    write_contour(drawing, cohort / name / "structures" / f"{drawing.name}.nrrd")


def observed_cohort(folder, habits, patients=12):
    """`habits` gives each observer's arguments to `drawn`."""
    rng, rows = np.random.default_rng(0), ["case,observer"]
    for number, observer in enumerate(list(habits) * patients):
        add_case(folder, f"case{number:03}", drawn(rng, **habits[observer]))
        rows.append(f"case{number:03},{observer}")
    (folder / "cases.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
    return folder
