"""Score the esophagus model's whole pipeline on scans that it was not trained on.

    python benchmarks/accuracy.py DATA [--model MODEL] [--folds WORK] [--pictures DIR]

WORK holds the runs of `scripts/train_bundled_model.py --hold-out`, one for each expert case.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk
from matplotlib.figure import Figure

from esophagus_suite.contour import Contour
from esophagus_suite.errors import OrganNotFoundError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.digests import scan_digest
from esophagus_suite.files.scans import read_ct
from esophagus_suite.flags import Flag
from esophagus_suite.geometry.grid import AIR_HU, Grid, average_onto, cropped, is_empty, mask_on
from esophagus_suite.metrics.comparison import compare
from esophagus_suite.metrics.overlap import dice
from esophagus_suite.models.model import Model, load_model
from esophagus_suite.models.pipeline import segment

TOTALSEGMENTATOR_ESOPHAGUS = "15"
WRONG_BELOW = 0.5  # a slice's Dice


@dataclass
class Draft:
    ct: sitk.Image
    contour: Contour
    flags: list[Flag] = field(default_factory=list)


def attempt(ct: sitk.Image, model: Model) -> Draft:
    if scan_digest(ct) in model.card.training.get("scans", []):
        raise SystemExit(f"{model.name} was trained on a scan that it would be scored on")
    try:
        result = segment(ct, model)
    except OrganNotFoundError:
        return Draft(ct, Contour(Grid.of(ct).image(np.zeros(Grid.of(ct).shape, bool))))
    return Draft(ct, result.contour, result.flags)


def variations(ct: sitk.Image, reference: Contour) -> Iterator[tuple[str, sitk.Image, Contour]]:
    grid = Grid.of(ct)
    yield "as scanned", ct, reference
    corners = grid.corners()
    thick = Grid.spanning(corners.min(axis=0), corners.max(axis=0), (*grid.spacing[:2], 5.0))
    redrawn = thick.image(average_onto(reference.mask * 255, thick) >= 127)
    yield "5 mm slices", thick.image(average_onto(ct, thick, AIR_HU)), Contour(redrawn)
    noise = np.random.default_rng(0).normal(0, 40, grid.shape).astype(np.int16)
    yield "40 HU of noise", grid.image(sitk.GetArrayViewFromImage(ct) + noise), reference
    yield "stored as prone", sitk.DICOMOrient(ct, "RAS"), reference


def scores(draft: Draft, reference: Contour, *, partial: bool = False) -> dict[str, float]:
    result = compare(draft.contour, reference, reference_slices=partial)
    row = {
        "dice": result.dice,
        "hd95_mm": result.hd95_mm or np.nan,
        "volume_%": 100 * (result.volume_cc / result.reference_volume_cc - 1),
    }
    if result.dice:
        ours, theirs = (
            cropped(each.mask)[0].corners()[[0, -1], 2] for each in (draft.contour, reference)
        )
        row["lower_end_mm"], row["upper_end_mm"] = ours - theirs
        if partial:
            del row["lower_end_mm"]
    return row


def slices(draft: Draft, reference: Contour) -> pd.DataFrame:
    """The Dice of every slice that either contours, and whether a flag covers it."""
    grid = Grid.of(draft.ct)
    ours, theirs = mask_on(draft.contour.mask, grid), mask_on(reference.mask, grid)
    rows = []
    for z in np.flatnonzero((ours | theirs).any(axis=(1, 2))).tolist():
        z_mm, reach = grid.to_points([0, 0, z])[2], 1.5  # half of one of the network's slices
        spans = (flag.z_range_mm for flag in draft.flags)
        flagged = any(low - reach <= z_mm <= high + reach for low, high in spans)
        rows.append((z, dice(ours[z], theirs[z]), flagged))
    return pd.DataFrame(rows, columns=["index", "dice", "flagged"])


def draw_worst(draft: Draft, reference: Contour, table: pd.DataFrame, path: Path) -> None:
    grid, voxels = Grid.of(draft.ct), sitk.GetArrayViewFromImage(draft.ct)
    masks = mask_on(draft.contour.mask, grid), mask_on(reference.mask, grid)
    figure, reach = Figure(figsize=(16, 6), layout="constrained"), round(40 / grid.spacing[0])
    worst = table.nsmallest(24, "dice").sort_values("index").to_numpy()
    for axes, (z, score, flagged) in zip(figure.subplots(3, 8).flat, worst, strict=False):
        y, x = np.argwhere(masks[0][z] | masks[1][z]).mean(axis=0)
        axes.imshow(voxels[z], cmap="gray", vmin=-200, vmax=260)
        for mask, colour in zip(masks, ("orange", "cyan"), strict=True):
            axes.contour(mask[z], [0.5], colors=colour, linewidths=0.7)
        axes.set(xlim=(x - reach, x + reach), ylim=(y + reach, y - reach), xticks=[], yticks=[])
        axes.set_title(f"{z}: {score:.2f}" + " flagged" * flagged, fontsize=9)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def score_chests(models: dict[Path, Model], pictures: Path | None) -> None:
    rows, tables = {}, []
    for folder, model in models.items():
        ct = Case(folder).read_ct()
        for label, image, reference in variations(ct.image, Case(folder).read_contour(ct)):
            draft = attempt(image, model)
            rows[label, folder.name] = scores(draft, reference)
            if label == "as scanned":
                tables.append(slices(draft, reference))
                if pictures:
                    draw_worst(draft, reference, tables[-1], pictures / f"{folder.name}.png")
    table = pd.DataFrame(rows).T
    print(table.round(3).sort_index().to_string())
    if len(models) > 1:
        print("Means of the sizes:", table.abs().groupby(level=0).mean().round(3), sep="\n")
    every = pd.concat(tables)
    for is_wrong, part in every.groupby(every["dice"] < WRONG_BELOW):
        kind = f"under Dice {WRONG_BELOW}" if is_wrong else "other"
        print(f"Flagged: {part['flagged'].sum()} of {len(part)} slices, {kind}")


def score_necks(data: Path, model: Model) -> None:
    """Partial references, and the heads above them."""
    for name, labels, structure in (
        ("s0002", "segmentations/esophagus.nii.gz", None),
        ("s0003", "labels_v2.nii.gz", TOTALSEGMENTATOR_ESOPHAGUS),
    ):
        case = data / "totalsegmentator" / name
        draft = attempt(read_ct(case / "ct.nii.gz").image, model)
        row = scores(draft, read_contour(case / labels, structure=structure), partial=True)
        print(name, *(f"{key} {value:.3f}" for key, value in row.items()))
    rows, heads = [], []
    for path in sorted(data.glob("neck/validation/*/structures/Esophagus.nii.gz")):
        ct, reference = read_ct(path.parents[1] / "ct.nii.gz").image, read_contour(path)
        rows.append(scores(attempt(ct, model), reference, partial=True))
        grid, top = Grid.of(ct), cropped(reference.mask)[0].corners()[-1]
        start = round(grid.to_indices(top)[2] + 20 / grid.spacing[2])
        if start + 2 <= grid.size[2]:
            heads.append(ct[:, :, start:])
    print("necks:", pd.DataFrame(rows).describe().round(3), sep="\n")
    print_declined("heads", heads, model)


def print_declined(label: str, scans: list[sitk.Image], model: Model) -> None:
    declined = sum(is_empty(attempt(ct, model).contour.mask) for ct in scans)
    print(f"{label}: {declined} of {len(scans)} declined")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="esophagus")
    parser.add_argument("--folds", type=Path, metavar="WORK", help="score these, not --model")
    parser.add_argument("--pictures", type=Path, metavar="DIR", help="draw the worst slices")
    options = parser.parse_args()
    data = options.data
    if options.folds:
        models = {
            next(data.glob(f"*/{fold.name.removeprefix('without-')}")): load_model(
                max(fold.glob("round-?"))
            )
            for fold in sorted(options.folds.glob("without-*"))
        }
        score_chests(models, options.pictures)
        return
    model = load_model(options.model)
    score_chests({data / "chest-validation/lidc-0001": model}, options.pictures)
    score_necks(data, model)
    abdomen = read_ct(data / "totalsegmentator/abdomen/ct.nii.gz").image
    print_declined(
        "abdomen and its halves", [abdomen, abdomen[:, :, :56], abdomen[:, :, 56:]], model
    )


if __name__ == "__main__":
    main()
