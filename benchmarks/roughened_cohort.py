"""A cohort for `study --by roughness`: real chests, each contoured by four simulated observers.

Usage: python benchmarks/roughened_cohort.py DATA COHORT

The observers differ only in how much their hand shakes. They start from LCTSC's experts' contour,
or on an unlabelled chest from the bundled model's, which the table calls model-labelled.
"""

import sys
from collections.abc import Iterator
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


def chests(data: Path) -> Iterator[tuple[str, sitk.Image, Contour, str]]:
    for case in (*find_cases(data / "dicom"), *find_cases(data / "chest")):
        ct = case.read_ct()
        yield case.name, ct.image, case.read_contour(ct), "LCTSC's experts"
    model = load_model()
    for case in find_cases(data / "chest-unlabelled"):
        image = case.read_ct().image
        yield case.name, image, segment(image, model).contour, "model-labelled"


def main(data: Path, cohort: Path) -> None:
    check_new_folder(cohort)
    rng, rows = np.random.default_rng(0), []
    with atomically(cohort) as draft:
        for patient, ct, contour, labels in chests(data):
            for shake_mm in SHAKES_MM:
                folder = draft / f"{patient}-{shake_mm}mm"
                # Without a model's mark, which would keep it out of the study.
                drawn = Contour(roughened(contour.mask, shake_mm, rng), contour.name)
                write_contour(drawn, folder / f"structures/{drawn.name}.nii.gz")
                sitk.WriteImage(ct, folder / "ct.nii.gz")
                rows.append((folder.name, patient, f"simulated {shake_mm} mm", labels))
        table = pd.DataFrame(rows, columns=["case", "patient", "observer", "labels"])
        write_table(table, draft / "cases.csv")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
