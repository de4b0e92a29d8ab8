"""Score the neck model on OpenKBP's validation scans, as published and as a planning CT looks.

python benchmarks/neck_accuracy.py DATA [--model MODEL] [--pictures DIR]
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from esophagus_suite.contour import Contour
from esophagus_suite.errors import OrganNotFoundError
from esophagus_suite.files.cohorts import find_cases
from esophagus_suite.files.scans import read_ct
from esophagus_suite.geometry.grid import (
    AIR_HU,
    Grid,
    along_patient_axes,
    cropped,
    mask_on,
    occupied_box,
    resample,
)
from esophagus_suite.metrics.overlap import dice
from esophagus_suite.models.model import Model, load_model
from esophagus_suite.models.pipeline import segment
from esophagus_suite.pictures.contours import overlay_figure
from esophagus_suite.pictures.saving import save_picture
from esophagus_suite.priors.priors import Priors
from esophagus_suite.priors.reading import read_priors

_FIELD_MM, _CHEST_MM, _SKULL_MM = 500, 180, 120
_TISSUE_HU = -300


@dataclass(frozen=True)
class Neck:
    """OpenKBP blanks many scans beyond the target, which shows a model where that ends."""

    body: sitk.Image  # the slices that are not blanked
    below_mm: float  # how far they run past the target
    above_mm: float

    @classmethod
    def of(cls, ct: sitk.Image, target: Contour) -> Self:
        ct = along_patient_axes(ct)
        tissue = sitk.GetArrayViewFromImage(ct) > _TISSUE_HU
        areas_mm2 = tissue.sum(axis=(1, 2)) * np.prod(ct.GetSpacing()[:2])
        kept = (areas_mm2 > 6000) | mask_on(target.mask, Grid.of(ct)).any(axis=(1, 2))
        start, stop = occupied_box(tissue & kept[:, None, None])
        body = ct[:, :, int(start[2]) : int(stop[2])]
        low, high = Grid.of(body).corners()[[0, -1], 2]
        lowest, highest = cropped(target.mask)[0].corners()[[0, -1], 2]
        return cls(body, lowest - low, high - highest)


def _middle(ct: sitk.Image, z_mm: float) -> NDArray[np.float64]:
    """Of the tissue on the nearest slice."""
    grid = Grid.of(ct)
    z = (z_mm - grid.origin[2]) / grid.spacing[2]
    plane = sitk.GetArrayViewFromImage(ct)[int(np.clip(round(z), 0, grid.size[2] - 1))]
    y, x = np.argwhere(plane >= min(_TISSUE_HU, plane.max())).mean(axis=0)
    return grid.to_points([x, y, z])


def as_planning_ct(neck: Neck, head: Neck, chest: sitk.Image) -> sitk.Image:
    """1 mm pixels in a 50 cm field, with a mask, a couch, and other patients' skull and chest."""
    low, high = Grid.of(neck.body).corners()[[0, -1]]
    middle, slice_mm = (low + high)[:2] / 2, neck.body.GetSpacing()[2]
    added = round(_CHEST_MM / slice_mm)
    grid = Grid.spanning(
        [*(middle - _FIELD_MM / 2), low[2] - added * slice_mm],
        [*(middle + _FIELD_MM / 2), high[2] + _SKULL_MM],
        (1, 1, slice_mm),
    )
    voxels = sitk.GetArrayFromImage(resample(neck.body, grid, AIR_HU)).astype(np.int16)
    top = added + neck.body.GetDepth()
    for donor, depth_mm, own_z_mm, slices in (
        (chest, neck.below_mm, low[2], range(added)),
        (head.body, head.above_mm - neck.above_mm, high[2], range(top, len(voxels))),
    ):
        joint = _middle(donor, Grid.of(donor).corners()[-1, 2] - depth_mm)
        part = grid.part([0, 0, slices.start], [*grid.size[:2], slices.stop])
        origin = np.add(part.origin, joint - _middle(neck.body, own_z_mm))
        moved = resample(donor, replace(part, origin=tuple(origin.tolist())), AIR_HU)
        voxels[slices] = sitk.GetArrayViewFromImage(moved)
    _add_equipment(voxels, first_masked=added)
    return grid.image(voxels)


def _add_equipment(voxels: NDArray[np.int16], first_masked: int) -> None:
    rng, back = np.random.default_rng(0), occupied_box(voxels > _TISSUE_HU)[1][1]
    for z, plane in enumerate(voxels):
        body = plane > _TISSUE_HU
        if z >= first_masked:
            outer, inner = (ndimage.maximum_filter(body, size) for size in (11, 7))
            plane[outer & ~inner] = -100
        plane[back + 4 : back + 44, 30:-30] = 200
        plane[back + 7 : back + 41, 33:-33] = -900
        plane += (rng.standard_normal(plane.shape, np.float32) * 15).astype(np.int16)


def draft(ct: sitk.Image, model: Model, priors: Priors | None) -> sitk.Image | None:
    try:
        return segment(ct, model, priors=priors).contour.mask
    except OrganNotFoundError:
        return None


def score(ct: sitk.Image, target: Contour, model: Model, priors: Priors | None) -> float:
    mask, grid = draft(ct, model, priors), Grid.of(ct)
    return dice(mask_on(mask, grid), mask_on(target.mask, grid)) if mask else 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="neck-target")
    parser.add_argument("--pictures", type=Path, metavar="DIR")
    options = parser.parse_args()
    data, model = options.data, load_model(options.model)
    wanted = model.card.prior_encoding.values

    cases = find_cases(data / "neck/validation")
    scans = [case.read_ct() for case in cases]
    targets = [
        each.read_contour(ct, model.card.labels) for each, ct in zip(cases, scans, strict=True)
    ]
    necks = [Neck.of(ct.image, target) for ct, target in zip(scans, targets, strict=True)]
    head = max(necks, key=lambda neck: neck.above_mm)
    chest = along_patient_axes(read_ct(data / "chest-validation/lidc-0001/ct.nii.gz").image)
    rows = []
    for case, ct, target, neck in zip(cases, scans, targets, necks, strict=True):
        priors, planning = read_priors(case.folder, ct, wanted), as_planning_ct(neck, head, chest)
        rows.append(
            {"blanked": min(neck.below_mm, neck.above_mm) < 10}
            | {
                f"{look}, {given}": score(image, target, model, each)
                for look, image in (("as published", ct.image), ("as planning CT", planning))
                for given, each in (("priors", priors), ("none", None))
            }
        )
    table = pd.DataFrame(rows).set_index("blanked")
    print(table.agg(["mean", "min"]).round(3).to_string())
    print(table.groupby("blanked").mean().round(3).to_string())
    print(f"{table.index.to_numpy().sum()} of {len(table)} are blanked")

    pictured = {"planning-ct": (planning, priors), "lidc-0001": (chest, Priors())}
    for name in ("s0002", "s0003", "abdomen"):
        ct = read_ct(data / "totalsegmentator" / name / "ct.nii.gz")
        pictured[name] = ct.image, Priors()
        source = "segmentations" if name == "s0002" else "labels_v2.nii.gz"
        found = read_priors(data / "totalsegmentator" / name / source, ct, wanted, labels="v2")
        pictured[f"{name}-priors"] = ct.image, found
    for name, (image, priors) in pictured.items():
        mask = draft(image, model, priors)
        print(f"{name}: {'contoured' if mask else 'declined'}")
        if mask and options.pictures:
            save_picture(overlay_figure(image, mask, 3, 7), options.pictures / f"{name}.png")


if __name__ == "__main__":
    main()
