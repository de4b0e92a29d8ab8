"""Necks that are given another patient's skull and chest, where OpenKBP has blanked their own.

Otherwise a model learns that the target runs to wherever the tissue stops. Some also get raised
arms, which a model that has seen none takes for necks.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from esophagus_suite.files.cohorts import Case
from esophagus_suite.geometry.grid import AIR_HU, Grid, along_patient_axes, average_onto, mask_on
from esophagus_suite.geometry.planes import runs

TARGETS = ("PTV70", "PTV63", "PTV56")
_TISSUE_HU = -300
_SMALLEST_NECK_MM2 = 6000
_APICES_MM2 = 3000  # of lung, about where a target ends
_ROOM_MM = (120, 40, 130)
_WHOLE_SKULL_MM = 70  # above the target
_WITH_ARMS, _ARMS_BEYOND_MM = 0.5, 105  # a share of the necks; from the midline


def areas_mm2(mask: sitk.Image) -> NDArray[np.float64]:
    x_mm, y_mm, _ = mask.GetSpacing()
    return np.count_nonzero(sitk.GetArrayViewFromImage(mask), axis=(1, 2)) * x_mm * y_mm


def whole_slices(ct: sitk.Image) -> range:
    """OpenKBP blanks many scans above and below the target, except inside contoured organs."""
    return max(runs(areas_mm2(ct > _TISSUE_HU) > _SMALLEST_NECK_MM2), key=len, default=range(0))


@dataclass(frozen=True)
class Level:
    """The slice of a scan at which a target ends."""

    ct: sitk.Image
    z: int

    @property
    def middle(self) -> NDArray[np.float64]:
        plane = sitk.GetArrayViewFromImage(self.ct)[self.z]
        y, x = np.argwhere(plane >= min(_TISSUE_HU, plane.max())).mean(axis=0)
        return Grid.of(self.ct).to_points([x, y, self.z])


def write_completed_necks(
    necks: Sequence[Case], chests: Sequence[Case], arms_raised: Case, folder: Path
) -> None:
    rng, ends = np.random.default_rng(0), [_target_ends(case) for case in necks]
    arms, *apices = map(_lung_apices, [arms_raised, *chests])
    skulls = [
        top
        for _, top in ends
        if (whole_slices(top.ct).stop - top.z) * top.ct.GetSpacing()[2] > _WHOLE_SKULL_MM
    ]
    for case, (bottom, top) in zip(necks, ends, strict=True):
        chest, skull = (each[rng.integers(len(each))] for each in (apices, skulls))
        ct = _completed(bottom, top, chest, skull)
        if rng.random() < _WITH_ARMS:
            ct = _with_arms(ct, bottom, arms, rng)
        shutil.copytree(case.folder / "structures", folder / case.name / "structures")
        sitk.WriteImage(ct, folder / case.name / "ct.nii.gz")


def _target_ends(case: Case) -> tuple[Level, Level]:
    scan = case.read_ct()
    ct = along_patient_axes(scan.image)
    target = mask_on(case.read_contour(scan, TARGETS).mask, Grid.of(ct))
    bottom, top = np.flatnonzero(target.any(axis=(1, 2)))[[0, -1]].tolist()
    return Level(ct, bottom), Level(ct, top)


def _lung_apices(case: Case) -> Level:
    ct = along_patient_axes(case.read_ct().image)
    tissue = sitk.GetArrayViewFromImage(ct) > _TISSUE_HU
    lung = ndimage.binary_fill_holes(tissue, axes=(1, 2)) & ~tissue
    return Level(ct, int(np.flatnonzero(areas_mm2(Grid.of(ct).image(lung)) > _APICES_MM2)[-1]))


def _completed(bottom: Level, top: Level, chest: Level, skull: Level) -> sitk.Image:
    room = np.ceil(np.divide(_ROOM_MM, top.ct.GetSpacing())).astype(int).tolist()
    padded, whole = sitk.ConstantPad(top.ct, room, room, AIR_HU), whole_slices(top.ct)
    grid, voxels = Grid.of(padded), sitk.GetArrayFromImage(padded)
    for own, donor, beyond in (
        (bottom, chest, slice(room[2] + min(whole.start, bottom.z))),
        (top, skull, slice(room[2] + max(whole.stop, top.z + 1), None)),
    ):
        moved = replace(grid, origin=tuple((grid.origin + donor.middle - own.middle).tolist()))
        voxels[beyond] = average_onto(donor.ct, moved, AIR_HU)[beyond]
    return grid.image(voxels)


def _with_arms(ct: sitk.Image, bottom: Level, arms: Level, rng: np.random.Generator) -> sitk.Image:
    """Stretched and moved at random, and only where there was air."""
    grid, voxels = Grid.of(ct), sitk.GetArrayFromImage(ct)
    scale = rng.uniform((0.85, 0.6, 0.3), (1.2, 1.2, 0.9))
    shift_mm = rng.uniform((0, -60, 0), (0, 20, 70))
    origin = arms.middle + (grid.origin - bottom.middle) * scale + shift_mm
    moved = Grid(grid.size, tuple((grid.spacing * scale).tolist()), tuple(origin.tolist()))
    across_mm = origin[0] + np.arange(grid.size[0]) * moved.spacing[0] - arms.middle[0]
    free = (voxels < _TISSUE_HU) & (np.abs(across_mm) > _ARMS_BEYOND_MM)
    voxels[free] = np.maximum(voxels, average_onto(arms.ct, moved, AIR_HU))[free]
    return grid.image(voxels)
