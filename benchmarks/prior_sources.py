"""How well TotalSegmentator's two versions agree as priors, and a whole-body scan's memory.

python benchmarks/prior_sources.py ../shared/data
"""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite.files.images import read_image
from esophagus_suite.files.scans import read_ct
from esophagus_suite.geometry.grid import Grid, resample
from esophagus_suite.priors.reading import read_priors
from esophagus_suite.priors.structures import TOTALSEGMENTATOR_SET


def compare_versions(case: Path) -> None:
    ct = read_ct(case / "ct.nii.gz")
    old, new = (
        read_priors(case / f"labels_{version}.nii.gz", ct, TOTALSEGMENTATOR_SET, labels=version)
        for version in ("v1", "v2")
    )
    for name in dict.fromkeys(old.found + new.found):
        a, b = (priors.value_map(ct.grid, {name: 1}) for priors in (old, new))
        print(f"{name}: Dice {2 * (a & b).sum() / (a.sum() + b.sum()):.2f}")


def write_whole_body(labels: sitk.Image, folder: Path) -> None:
    """A real map in the middle of a scan of 1.8 m, and a CT of its shape."""
    size, spacing = (512, 512, 360), (1.0, 1.0, 5.0)
    origin = Grid.of(labels).corners().mean(axis=0) - np.multiply(size, spacing) / 2
    grid = Grid(size, spacing, tuple(origin.tolist()))
    labels = resample(labels, grid, method=sitk.sitkNearestNeighbor)
    sitk.WriteImage(labels, folder / "labels.nii")
    sitk.WriteImage(sitk.Cast(labels > 0, sitk.sitkInt16) * 1040 - 1000, folder / "ct.nii")


def main(data: Path) -> None:
    compare_versions(data / "totalsegmentator/abdomen")
    with tempfile.TemporaryDirectory() as folder:
        write_whole_body(read_image(data / "totalsegmentator/s0004/labels_v2.nii.gz"), Path(folder))
        command = "-m esophagus_suite priors ct.nii --from labels.nii --encoding mi-ts -o out.nrrd"
        subprocess.run([sys.executable, *command.split()], cwd=folder, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss  # in KiB on Linux
    print(f"Peak memory of priors on 512 x 512 x 360 voxels: {peak * 1024 / 1e9:.1f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
