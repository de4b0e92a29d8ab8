"""Score a model's whole pipeline on scans that the bundled model was not trained on.

python benchmarks/accuracy.py DATA [--model MODEL]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite.contour import Contour
from esophagus_suite.errors import OrganNotFoundError
from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.scans import read_ct
from esophagus_suite.geometry.grid import AIR_HU, Grid, average_onto, cropped, is_empty
from esophagus_suite.metrics.comparison import compare
from esophagus_suite.models.model import Model, load_model
from esophagus_suite.models.pipeline import segment

TOTALSEGMENTATOR_ESOPHAGUS = "15"


def attempt(ct: sitk.Image, model: Model) -> Contour:
    try:
        return segment(ct, model).contour
    except OrganNotFoundError:
        return Contour(Grid.of(ct).image(np.zeros(Grid.of(ct).shape, bool)))


def variations(ct: sitk.Image) -> Iterator[tuple[str, sitk.Image]]:
    grid = Grid.of(ct)
    yield "as scanned", ct
    corners = grid.corners()
    thick = Grid.spanning(corners[0], corners[-1], (*grid.spacing[:2], 5.0))
    yield "5 mm slices", thick.image(average_onto(ct, thick, AIR_HU))
    noise = np.random.default_rng(0).normal(0, 40, grid.shape).astype(np.int16)
    yield "40 HU of noise", grid.image(sitk.GetArrayViewFromImage(ct) + noise)
    yield "stored as prone", sitk.DICOMOrient(ct, "RAS")


def print_score(label: str, found: Contour, reference: Contour, *, partial: bool = False) -> None:
    result = compare(found, reference, reference_slices=partial)
    volume = result.volume_cc / result.reference_volume_cc - 1
    line = f"{label:<30} Dice {result.dice:.3f}  HD95 {result.hd95_mm or np.nan:.1f} mm"
    line += f"  volume {volume:+.0%}"
    if result.dice and not partial:
        ours, theirs = (cropped(each.mask)[0].corners()[[0, -1], 2] for each in (found, reference))
        line += "  lower end {:+.0f} mm, upper {:+.0f} mm".format(*(ours - theirs))
    print(line)


def score_necks(data: Path, model: Model) -> None:
    """Clinicians' partial contours on coarse pixels, and the heads above them."""
    scores, heads = [], []
    for path in sorted(data.glob("neck/validation/*/structures/Esophagus.nii.gz")):
        ct, reference = read_ct(path.parents[1] / "ct.nii.gz").image, read_contour(path)
        scores.append(compare(attempt(ct, model), reference, reference_slices=True).dice)
        grid, top = Grid.of(ct), cropped(reference.mask)[0].corners()[-1]
        start = round(grid.to_indices(top)[2] + 20 / grid.spacing[2])
        if start + 2 <= grid.size[2]:
            heads.append(ct[:, :, start:])
    print(f"neck: mean Dice {np.mean(scores):.3f}, lowest {min(scores):.3f}, of {len(scores)}")
    print_declined("heads", heads, model)


def print_declined(label: str, scans: list[sitk.Image], model: Model) -> None:
    declined = sum(is_empty(attempt(ct, model).mask) for ct in scans)
    print(f"{label}: {declined} of {len(scans)} declined")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="esophagus")
    options = parser.parse_args()
    data, model = options.data, load_model(options.model)

    case = data / "chest-validation/lidc-0001"
    reference = read_contour(case / "structures/Esophagus.nii.gz")
    for label, ct in variations(read_ct(case / "ct.nii.gz").image):
        print_score(f"lidc-0001, {label}", attempt(ct, model), reference)
    for name, labels, structure in (
        ("s0002", "segmentations/esophagus.nii.gz", None),
        ("s0003", "labels_v2.nii.gz", TOTALSEGMENTATOR_ESOPHAGUS),
    ):
        case = data / "totalsegmentator" / name
        found = attempt(read_ct(case / "ct.nii.gz").image, model)
        print_score(name, found, read_contour(case / labels, structure=structure), partial=True)
    score_necks(data, model)
    abdomen = read_ct(data / "totalsegmentator/abdomen/ct.nii.gz").image
    print_declined(
        "abdomen and its halves", [abdomen, abdomen[:, :, :56], abdomen[:, :, 56:]], model
    )


if __name__ == "__main__":
    main()
