"""The cohorts that the bundled models learn from, cut from the public cases of docs/model.md."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite.geometry.grid import along_patient_axes
from esophagus_suite.geometry.planes import runs

EXPERT_CASES = ("dicom/lctsc-s1-101", "chest/lctsc-s1-102", "chest/lctsc-s3-012")
LICENCE = "Apache-2.0; the training data's credit must be kept"
CREDIT = (
    "Lung CT Segmentation Challenge 2017 (Yang et al.), LIDC-IDRI (Armato et al.), "
    "4D-Lung (Hugo et al.), NSCLC Radiogenomics (Bakr et al.) and ACRIN-FLT-Breast "
    "(Kinahan et al.), from The Cancer Imaging Archive, CC BY 3.0; OpenKBP (Babier et al.), MIT"
)
_ABDOMEN = "abdomen-pelvis/acrin-flt-breast-001"
_SMALLEST_NECK_MM2 = 6000


def whole_slices(ct: sitk.Image) -> range:
    """OpenKBP blanks many scans above and below the target, except inside contoured organs."""
    return max(runs(_areas_mm2(ct > -300) > _SMALLEST_NECK_MM2), key=len, default=range(0))


def write_esophagus_cohorts(data: Path, folder: Path) -> None:
    """`neck`: plausible contours of the upper end. `heads` and `abdomen`: no esophagus."""
    for contour in sorted(data.glob("neck/train/*/structures/Esophagus.nii.gz")):
        case, mask = contour.parents[1], _read(contour)
        whole, areas_mm2 = whole_slices(_read(case / "ct.nii.gz")), _areas_mm2(mask)
        slices, slice_mm = np.flatnonzero(areas_mm2), mask.GetSpacing()[2]
        # Shorter ones may stop below the cricoid; much wider ones take in the trachea.
        if len(slices) * slice_mm < 50 or areas_mm2[slices].mean() > 260:
            continue
        if len(np.intersect1d(slices, whole)) * slice_mm >= 20:
            _write_part(case, slice(whole.start, whole.stop), folder / "neck", ["Esophagus"])
        head = max(int(slices[-1] + 1 + 12 / slice_mm), whole.start)
        if (whole.stop - head) * slice_mm >= 60:
            _write_part(case, slice(head, whole.stop), folder / "heads", [])
    _write_part(data / _ABDOMEN, slice(-15), folder / "abdomen", [])


def write_neck_target_cohorts(data: Path, folder: Path) -> None:
    """`trunks`: scans that begin below any neck target, some with organs that priors bring."""
    for case in [*data.glob("chest/*"), *data.glob("chest-unlabelled/*"), data / _ABDOMEN]:
        slice_mm = _read(case / "ct.nii.gz").GetSpacing()[2]
        drawn = [path.name.partition(".")[0] for path in case.glob("structures/*")]
        _write_part(case, slice(-round(100 / slice_mm)), folder / "trunks", drawn)


def _read(path: Path) -> sitk.Image:
    return along_patient_axes(sitk.ReadImage(path))


def _areas_mm2(mask: sitk.Image) -> np.ndarray:
    x_mm, y_mm, _ = mask.GetSpacing()
    return np.count_nonzero(sitk.GetArrayViewFromImage(mask), axis=(1, 2)) * x_mm * y_mm


def _write_part(case: Path, slices: slice, cohort: Path, structures: list[str]) -> None:
    for name in ["ct.nii.gz", *(f"structures/{each}.nii.gz" for each in structures)]:
        (cohort / case.name / name).parent.mkdir(parents=True, exist_ok=True)
        sitk.WriteImage(_read(case / name)[:, :, slices], cohort / case.name / name)
