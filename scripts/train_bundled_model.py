"""Train the bundled esophagus model with `esophagus-suite train`. Run it again to resume.

    python scripts/train_bundled_model.py DATA build/esophagus

DATA holds the public cases that docs/model.md lists. The last round's folder is the model.
"""

import argparse
import shutil
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite.cli.main import main as esophagus_suite
from esophagus_suite.files.output import atomically

SEGMENTER_STEPS = (5000, 7000, 6500)  # the first round has no unlabelled scans
EXPERT_CASES = ("dicom/lctsc-s1-101", "chest/lctsc-s1-102", "chest/lctsc-s3-012")
LICENCE = "Apache-2.0; the training data's credit must be kept"
CREDIT = (
    "Lung CT Segmentation Challenge 2017 (Yang et al.), LIDC-IDRI (Armato et al.), "
    "4D-Lung (Hugo et al.), NSCLC Radiogenomics (Bakr et al.) and ACRIN-FLT-Breast "
    "(Kinahan et al.), from The Cancer Imaging Archive, CC BY 3.0; OpenKBP (Babier et al.), MIT"
)


def write_slices(ct: Path, slices: slice, case: Path) -> None:
    case.mkdir(parents=True)
    sitk.WriteImage(sitk.ReadImage(ct)[:, :, slices], case / "ct.nii.gz")


def write_extra_cohorts(data: Path, folder: Path) -> None:
    """`neck`: plausible contours of the upper esophagus. `no-organ`: heads and an abdomen."""
    for contour in sorted(data.glob("neck/train/*/structures/Esophagus.nii.gz")):
        case, mask = contour.parents[1], sitk.ReadImage(contour)
        x_mm, y_mm, z_mm = mask.GetSpacing()
        areas_mm2 = np.count_nonzero(sitk.GetArrayViewFromImage(mask), axis=(1, 2)) * x_mm * y_mm
        slices = np.flatnonzero(areas_mm2)
        # Shorter ones may stop below the cricoid; much wider ones take in the trachea.
        if len(slices) * z_mm < 50 or areas_mm2[slices].mean() > 260:
            continue
        shutil.copytree(case, folder / "neck" / case.name, copy_function=shutil.copyfile)
        head = int(slices[-1] + 1 + 12 / z_mm)
        if (len(areas_mm2) - head) * z_mm >= 60:
            write_slices(case / "ct.nii.gz", slice(head, None), folder / "no-organ" / case.name)
    # Cases are drawn evenly, so the one abdomen is repeated to weigh about as much as the heads.
    for copy in range(30):
        abdomen = data / "abdomen-pelvis/acrin-flt-breast-001/ct.nii.gz"
        write_slices(abdomen, slice(0, -15), folder / "no-organ" / f"abdomen-{copy}")


def train_round(number: int, data: Path, work: Path, experts: Path) -> int:
    options = [experts, work / "cohorts/neck", "-o", work / f"round-{number}"]
    options += ["--without-organ", work / "cohorts/no-organ"]
    options += ["--validation", data / "chest-validation"]
    options += ["--steps", SEGMENTER_STEPS[number - 1], "--seed", number]
    options += ["--credit", CREDIT, "--licence", LICENCE]
    if number > 1:
        options += [
            "--init",
            work / f"round-{number - 1}",
            "--unlabelled",
            data / "chest-unlabelled",
        ]
    return esophagus_suite(["train", *map(str, options)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument(
        "--rounds", type=int, default=len(SEGMENTER_STEPS), help="stop after this many"
    )
    options = parser.parse_args()
    cohorts = options.work / "cohorts"
    if not cohorts.exists():
        with atomically(cohorts) as draft:
            write_extra_cohorts(options.data, draft)
            for case in EXPERT_CASES:
                shutil.copytree(
                    options.data / case,
                    draft / "experts" / Path(case).name,
                    copy_function=shutil.copyfile,
                )
    for number in range(1, options.rounds + 1):
        done = (options.work / f"round-{number}").exists()
        if not done and (
            status := train_round(number, options.data, options.work, cohorts / "experts")
        ):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
