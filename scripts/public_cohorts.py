"""The cohorts that the bundled models learn from, cut from the public cases of docs/model.md."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from completed_necks import areas_mm2, whole_slices, write_completed_necks

from esophagus_suite.files.cohorts import Case, find_cases
from esophagus_suite.geometry.grid import along_patient_axes

EXPERT_CASES = ("dicom/lctsc-s1-101", "chest/lctsc-s1-102", "chest/lctsc-s3-012")
LICENCE = "Apache-2.0; the training data's credit must be kept"
CREDIT = (
    "Lung CT Segmentation Challenge 2017 (Yang et al.), LIDC-IDRI (Armato et al.), "
    "4D-Lung (Hugo et al.), NSCLC Radiogenomics (Bakr et al.) and ACRIN-FLT-Breast "
    "(Kinahan et al.), from The Cancer Imaging Archive, CC BY 3.0; OpenKBP (Babier et al.), MIT"
)
_ARMS_RAISED = "chest/lctsc-s1-102"
_ABDOMEN = "abdomen-pelvis/acrin-flt-breast-001"


def write_esophagus_cohorts(data: Path, folder: Path) -> None:
    """`neck`: plausible contours of the upper end. `heads` and `abdomen`: no esophagus."""
    for contour in sorted(data.glob("neck/train/*/structures/Esophagus.nii.gz")):
        case, mask = contour.parents[1], _read(contour)
        whole, drawn_mm2 = whole_slices(_read(case / "ct.nii.gz")), areas_mm2(mask)
        slices, slice_mm = np.flatnonzero(drawn_mm2), mask.GetSpacing()[2]
        # Shorter ones may stop below the cricoid; much wider ones take in the trachea.
        if len(slices) * slice_mm < 50 or drawn_mm2[slices].mean() > 260:
            continue
        if len(np.intersect1d(slices, whole)) * slice_mm >= 20:
            # Cut where the contour stops, so that its upper end is learnt as an end.
            lowest = max(whole.start, int(slices[0]))
            _write_part(case, slice(lowest, whole.stop), folder / "neck", ["Esophagus"])
        head = max(int(slices[-1] + 1 + 12 / slice_mm), whole.start)
        if (whole.stop - head) * slice_mm >= 60:
            _write_part(case, slice(head, whole.stop), folder / "heads", [])
    _write_part(data / _ABDOMEN, slice(-15), folder / "abdomen", [])


def write_neck_target_cohorts(data: Path, folder: Path) -> None:
    """`completed` necks, and `trunks` that begin below any target, some with priors' organs."""
    chests = sorted([*data.glob("chest/*"), *data.glob("chest-unlabelled/*")])
    necks = find_cases(data / "neck/train")
    write_completed_necks(
        necks, list(map(Case, chests)), Case(data / _ARMS_RAISED), folder / "completed"
    )
    for case in [*chests, data / _ABDOMEN]:
        slice_mm = _read(case / "ct.nii.gz").GetSpacing()[2]
        drawn = [path.name.partition(".")[0] for path in case.glob("structures/*")]
        _write_part(case, slice(-round(100 / slice_mm)), folder / "trunks", drawn)


def _read(path: Path) -> sitk.Image:
    return along_patient_axes(sitk.ReadImage(path))


def _write_part(case: Path, slices: slice, cohort: Path, structures: list[str]) -> None:
    for name in ["ct.nii.gz", *(f"structures/{each}.nii.gz" for each in structures)]:
        (cohort / case.name / name).parent.mkdir(parents=True, exist_ok=True)
        sitk.WriteImage(_read(case / name)[:, :, slices], cohort / case.name / name)
