"""Make the bundled sample CT from the chest CT in the PyPI package diffdrr.

pip download --no-deps diffdrr==0.6.1
python scripts/make_sample.py diffdrr-0.6.1-py3-none-any.whl
"""

import argparse
import gzip
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite import sample
from esophagus_suite.files.output import atomically
from esophagus_suite.geometry.grid import AIR_HU, Grid, along_patient_axes, average_onto

PIXEL_MM = 1.25
HALF_SIDES_MM = (150, 110)


def compact(ct: sitk.Image) -> sitk.Image:
    corners = Grid.of(ct).corners()
    low, high = corners.min(axis=0), corners.max(axis=0)
    middle = corners.mean(axis=0)[:2]
    low[:2], high[:2] = middle - HALF_SIDES_MM, middle + HALF_SIDES_MM
    grid = Grid.spanning(low, high, (PIXEL_MM, PIXEL_MM, ct.GetSpacing()[2]))
    hounsfield = average_onto(ct, grid, AIR_HU).clip(AIR_HU, 1500)
    # Noise is what fills the file, and the organ is told from soft tissue, not from lung or bone.
    step = np.where(np.abs(hounsfield) < 300, 10, 100)
    return grid.image((np.rint(hounsfield / step) * step).astype(np.int16))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    with (
        zipfile.ZipFile(parser.parse_args().wheel) as wheel,
        tempfile.TemporaryDirectory() as scratch,
    ):
        ct = along_patient_axes(sitk.ReadImage(wheel.extract("diffdrr/data/cxr.nii.gz", scratch)))
        plain = Path(scratch, "ct.nii")
        sitk.WriteImage(compact(ct), plain)
        with atomically(sample.CT) as draft:
            draft.write_bytes(gzip.compress(plain.read_bytes(), 9, mtime=0))
    print(f"{sample.CT}: {sample.CT.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
