"""How well `qc` finds, and `repair` mends, faults planted in expert contours.

    python benchmarks/planted_faults.py DATA [--tuning]

The thresholds were fixed on the tuning half; without the option, the other half is scored.
"""

import argparse
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from esophagus_suite.contour import Contour
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.contours import read_contour
from esophagus_suite.flags import Kind, Level
from esophagus_suite.geometry.grid import Grid, cropped
from esophagus_suite.metrics.overlap import dice
from esophagus_suite.quality.assessment import assess
from esophagus_suite.quality.repair import REPAIRABLE, of_kinds, repair

type Plane = NDArray[np.bool_]

TUNING = ("s1-102", "s1-104", "s1-202", "s1-204", "s2-102", "s2-104")
HELD_OUT = ("s1-101", "s1-201", "s1-203", "s2-101", "s2-103", "s2-201", "s3-012")
PLANTED = (Kind.GAP, Kind.JUMP, Kind.SPIKE, Kind.COLLAPSE, Kind.ISLAND, Kind.HOLE, Kind.ZIGZAG)
FAULTS_AT_ONCE = 3
SLICES_APART = 12


@dataclass
class Tally:
    found: dict[Kind, list[bool]] = field(default_factory=lambda: defaultdict(list))
    repaired_dice: dict[Kind, list[float]] = field(default_factory=lambda: defaultdict(list))
    clean: list[bool] = field(default_factory=list)
    unflagged_slices_changed: int = 0


def expert_contour(data: Path, name: str) -> Contour:
    folder = next(data.glob(f"*/lctsc-{name}"))
    if (folder / "structures").exists():
        return read_contour(folder / "structures/Esophagus.nii.gz")
    return Case(folder).read_contour(Case(folder).read_ct(), ["Esophagus"])


def moved(plane: Plane, shift: NDArray[np.float64], area_ratio: float = 1) -> Plane:
    centre, zoom = np.array(ndimage.center_of_mass(plane)), area_ratio**-0.5
    offset = centre - zoom * (centre + shift)
    return np.asarray(
        ndimage.affine_transform(plane * 1.0, np.eye(2) * zoom, offset, order=1) > 0.5
    )


def disc(plane: Plane, centre: NDArray[np.float64], area_pixels: float) -> Plane:
    rows, columns = np.ogrid[: plane.shape[0], : plane.shape[1]]
    return np.asarray((rows - centre[0]) ** 2 + (columns - centre[1]) ** 2 <= area_pixels / np.pi)


def plant(
    voxels: Plane, kind: Kind, first: int, pixel_mm: float, rng: np.random.Generator
) -> range:
    """Damage `voxels` in place with the smallest fault of a kind, and say where."""
    angle = rng.uniform(0, 2 * np.pi)
    one_mm = np.array([np.sin(angle), np.cos(angle)]) / pixel_mm
    slices = range(first, first + (6 if kind == Kind.ZIGZAG else rng.choice([1, 1, 1, 2, 3])))
    for index in slices:
        plane = voxels[index]
        depth = ndimage.distance_transform_edt(plane)
        centre = np.array(np.unravel_index(depth.argmax(), depth.shape), float)
        match kind:
            case Kind.GAP:
                plane[:] = False
            case Kind.JUMP:
                plane[:] = moved(plane, 6 * one_mm)
            case Kind.ZIGZAG:
                plane[:] = moved(plane, 2 * (-1) ** index * one_mm)
            case Kind.SPIKE | Kind.COLLAPSE:
                plane[:] = moved(plane, 0 * one_mm, 2 if kind == Kind.SPIKE else 0.5)
            case Kind.ISLAND:
                plane |= disc(plane, centre + 28 * one_mm, 15 / pixel_mm**2)
            case Kind.HOLE:
                plane &= ~(disc(plane, centre, 15 / pixel_mm**2) & (depth > 1.5))
    return slices


def trial(grid: Grid, truth: Plane, rng: np.random.Generator, tally: Tally) -> None:
    drawn = np.flatnonzero(truth.any(axis=(1, 2)))
    starts = np.zeros(FAULTS_AT_ONCE, int)
    while np.diff(starts).min() < SLICES_APART:
        starts = np.sort(rng.choice(drawn[1:-6], FAULTS_AT_ONCE))
    voxels, kinds = truth.copy(), [PLANTED[i] for i in rng.choice(len(PLANTED), FAULTS_AT_ONCE)]
    planted = [
        (kind, plant(voxels, kind, first, grid.spacing[0], rng))
        for kind, first in zip(kinds, starts, strict=True)
    ]

    assessment = assess(Contour(grid.image(voxels)))
    repaired = (
        sitk.GetArrayFromImage(repair(assessment, of_kinds(assessment, REPAIRABLE)).contour.mask)
        != 0
    )
    faults = [flag for flag in assessment.flags if flag.level == Level.FAULT]
    for kind, slices in planted:
        places = [round(grid.to_indices(flag.point_mm)[2]) for flag in faults if flag.kind == kind]
        tally.found[kind].append(any(slices.start - 1 <= place <= slices.stop for place in places))
        tally.repaired_dice[kind].append(dice(repaired[slices], truth[slices]))
    z_mm = grid.origin[2] + grid.spacing[2] * np.flatnonzero((repaired != voxels).any(axis=(1, 2)))
    ranges = [flag.z_range_mm for flag in assessment.flags]
    tally.unflagged_slices_changed += sum(
        not any(low - 0.1 < z < high + 0.1 for low, high in ranges) for z in z_mm
    )


def measure(data: Path, names: tuple[str, ...], trials: int) -> Tally:
    tally, rng = Tally(), np.random.default_rng(0)
    for name in names:
        contour = expert_contour(data, name)
        tally.clean.append(all(flag.level != Level.FAULT for flag in assess(contour).flags))
        grid, truth = cropped(contour.mask, margin=32)
        for _ in range(trials):
            trial(grid, truth, rng, tally)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--trials", type=int, default=40, help="for each contour")
    options = parser.parse_args()
    tally = measure(options.data, TUNING if options.tuning else HELD_OUT, options.trials)
    print(f"{'kind':<10}{'planted':>8}{'found':>8}{'Dice after repair':>19}{'0.85 or more':>14}")
    rows = {str(kind): (tally.found[kind], tally.repaired_dice[kind]) for kind in PLANTED}
    rows["all"] = (
        [x for found, _ in rows.values() for x in found],
        [x for _, each in rows.values() for x in each],
    )
    for label, (found, scores) in rows.items():
        good = np.mean(np.array(scores) >= 0.85)
        print(
            f"{label:<10}{len(found):>8}{np.mean(found):>8.1%}{np.mean(scores):>19.3f}{good:>14.1%}"
        )
    print(f"Untouched contours without a fault: {sum(tally.clean)} of {len(tally.clean)}")
    print(f"Unflagged slices that repair changed: {tally.unflagged_slices_changed}")


if __name__ == "__main__":
    main()
