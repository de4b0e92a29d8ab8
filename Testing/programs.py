"""Other people's programs, as independent judges of our files."""

import shutil
import subprocess

import numpy as np
import pytest
import SimpleITK as sitk
from generated import voxels_of


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def dciodvfy_errors(path):
    report = subprocess.run(
        ["dciodvfy", path], capture_output=True, text=True, errors="replace"
    ).stderr
    assert {"RTStructureSet", "CTImage", "Segmentation"} & set(report.splitlines()), report
    return {line for line in report.splitlines() if line.startswith("Error")}


def plastimatch_masks(structure_set, image, folder, *options):
    """The file of each structure's mask on the grid of `image`, by its name with _ for spaces."""
    sitk.WriteImage(image, folder / "fixed.nrrd")
    options += "--input", structure_set, "--fixed", folder / "fixed.nrrd"
    options += "--output-prefix", folder / "masks", "--prefix-format", "nrrd"
    subprocess.run(["plastimatch", "convert", *options], check=True, capture_output=True)
    return {path.stem.replace(" ", "_"): path for path in (folder / "masks").iterdir()}


def plastimatch_mask(structure_set, ct, folder):
    return (
        voxels_of(sitk.ReadImage(plastimatch_masks(structure_set, ct.image, folder)["Esophagus"]))
        != 0
    )


def plastimatch_dvh(mask, dose, folder):
    """Gray, and the cc that receive them. The mask's slices are split in three."""
    fine = sitk.Expand(mask, [1, 1, 3], sitk.sitkNearestNeighbor)
    sitk.WriteImage(sitk.Cast(fine != 0, sitk.sitkUInt32), folder / "mask.mha")
    (folder / "names.txt").write_text("0|255 0 0|mask\n")
    resample = ["convert", "--input", dose, "--fixed", "mask.mha", "--output-dose-img", "dose.mha"]
    dvh = ["dvh", "--input-ss-img", "mask.mha", "--input-ss-list", "names.txt"]
    dvh += ["--input-dose", "dose.mha", "--output-csv", "dvh.csv", "--normalization", "vox"]
    for command in (resample, [*dvh, "--bin-width", "0.0005", "--num-bins", "30000"]):
        subprocess.run(["plastimatch", *command], cwd=folder, check=True, capture_output=True)
    gray, voxels = np.loadtxt(folder / "dvh.csv", delimiter=",", skiprows=1, usecols=(0, 1)).T
    return gray, voxels * np.prod(fine.GetSpacing()) / 1000
