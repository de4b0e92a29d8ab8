"""A cohort for `study --by roughness`: real chests, each contoured by four simulated observers.

Usage: python benchmarks/roughened_cohort.py DATA WORK

The observers of WORK/train differ only in how much their hand shakes. They start from the bundled
model's contour of each unlabelled chest. WORK/test holds LCTSC's experts' contours, unchanged.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk
from scipy import ndimage

from esophagus_suite.contour import Contour
from esophagus_suite.files.cohorts import find_cases
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.output import atomically, check_new_folder
from esophagus_suite.files.tables import write_table
from esophagus_suite.geometry.grid import Grid, cropped, mask_on
from esophagus_suite.models.model import load_model
from esophagus_suite.models.pipeline import segment

SHAKES_MM = (0.0, 0.7, 1.4, 2.1)


def roughened(mask: sitk.Image, shake_mm: float, rng: np.random.Generator) -> sitk.Image:
    """Each slice moved by about `shake_mm` each way, and swollen or shrunk by half that."""
    if not shake_mm:
        return mask
    grid, voxels = cropped(mask, margin=12)
    pixel_mm = np.array(grid.spacing[1::-1])
    for plane in voxels:
        if plane.any():
            inside, outside = (
                ndimage.distance_transform_edt(each, pixel_mm) for each in (plane, ~plane)
            )
            move = rng.normal(0, shake_mm, 2) / pixel_mm
            depth = ndimage.shift(inside - outside, move, order=1, mode="nearest")
            plane[:] = depth > min(rng.normal(0, shake_mm / 2), depth.max() / 2)  # never a gap
    return Grid.of(mask).image(mask_on(grid.image(voxels), Grid.of(mask)))


def write_case(ct: sitk.Image, mask: sitk.Image, folder: Path) -> None:
    """Without a model's mark, which would keep the contour out of the study."""
    write_contour(Contour(mask), folder / "structures/Esophagus.nii.gz")
    sitk.WriteImage(ct, folder / "ct.nii.gz")


def main(data: Path, work: Path) -> None:
    check_new_folder(work)
    rng, model, rows = np.random.default_rng(0), load_model(), []
    with atomically(work) as draft:
        for case in find_cases(data / "chest-unlabelled"):
            image = case.read_ct().image
            mask = segment(image, model).contour.mask
            for shake_mm in SHAKES_MM:
                folder = draft / "train" / f"{case.name}-{shake_mm}mm"
                write_case(image, roughened(mask, shake_mm, rng), folder)
                rows.append((folder.name, case.name, f"simulated {shake_mm} mm", "model-labelled"))
        table = pd.DataFrame(rows, columns=["case", "patient", "observer", "labels"])
        write_table(table, draft / "train/cases.csv")
        for case in (*find_cases(data / "dicom"), *find_cases(data / "chest")):
            ct = case.read_ct()
            write_case(ct.image, case.read_contour(ct).mask, draft / "test" / case.name)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
