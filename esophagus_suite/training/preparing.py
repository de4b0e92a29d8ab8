"""Turning cases into the arrays that the networks are fitted to."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite.errors import InputError, OrganNotFoundError, UnknownStructureError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.output import atomically
from esophagus_suite.files.scans import Scan
from esophagus_suite.geometry.grid import AIR_HU, average_onto, occupied_box
from esophagus_suite.models.stage import LOCALISER, Stage
from esophagus_suite.models.views import box_around, whole_patient
from esophagus_suite.progress import Progress
from esophagus_suite.training.examples import WHOLE_VOXEL, Example, Kind
from esophagus_suite.training.labels import Labels

_CONTEXT_MM = (65.0, 65.0, 60.0)  # room for a shifted, turned and shrunken patch
_SUMMARY = "case.json"


class UnsuitableCaseError(Exception):
    """A sound case that training should not learn from."""


@dataclass(frozen=True)
class Prepared:
    case: Case
    folder: Path
    kind: Kind
    patient: str  # a digest, so that arrays can be moved without names

    def example_file(self, stage_name: str) -> Path:
        return self.folder / f"{stage_name}.npz"


@dataclass(frozen=True)
class Skipped:
    case: Case
    reason: str
    failed: bool


def prepare_cases(
    cases: Sequence[Case],
    label: Callable[[Case, Scan], Labels],
    stages: dict[str, Stage],
    folder: Path,
    progress: Progress,
) -> tuple[list[Prepared], list[Skipped]]:
    """Write each case's arrays below `folder`, except those that an earlier run finished."""
    prepared, skipped = [], []
    for number, case in enumerate(cases):
        progress("Preparing", number / len(cases))
        target = folder / str(number)
        try:
            if not target.exists():
                _write_case(case, label, stages, target)
        except (UnsuitableCaseError, UnknownStructureError, OrganNotFoundError) as error:
            skipped.append(Skipped(case, str(error), failed=False))
        except InputError as error:
            skipped.append(Skipped(case, str(error), failed=True))
        else:
            summary = json.loads((target / _SUMMARY).read_bytes())
            prepared.append(Prepared(case, target, Kind(summary["kind"]), summary["patient"]))
    if cases:
        progress("Preparing", 1)
    return prepared, skipped


def _write_case(
    case: Case, label: Callable[[Case, Scan], Labels], stages: dict[str, Stage], target: Path
) -> None:
    scan = case.read_ct()
    labels = label(case, scan)
    patient = (scan.series and scan.series.header.get("PatientID")) or case.folder.resolve()
    summary = {"kind": labels.kind, "patient": sha256(str(patient).encode()).hexdigest()}
    with atomically(target) as draft:
        draft.mkdir()
        (draft / _SUMMARY).write_text(json.dumps(summary), encoding="utf-8")
        for name, stage in stages.items():
            example = make_example(scan.image, labels, name, stage)
            if not example.known.any():
                raise UnsuitableCaseError("its contour is too short for the network's slices")
            example.save(draft / f"{name}.npz")


def make_example(ct: sitk.Image, labels: Labels, stage_name: str, stage: Stage) -> Example:
    if stage_name == LOCALISER:
        grid, hounsfield = whole_patient(ct, stage)
    else:
        if labels.mask.any():
            points = labels.grid.part(*occupied_box(labels.mask)).corners()
        else:  # a localiser that errs will point near the middle of the body
            points = labels.grid.corners()
            points[:, :2] = points[:, :2].mean(axis=0)
        grid = box_around(points, _CONTEXT_MM, ct, stage)
        hounsfield = average_onto(ct, grid, AIR_HU)
    label, known = (
        average_onto(labels.grid.image(voxels * np.uint8(WHOLE_VOXEL)), grid)
        for voxels in (labels.mask, labels.known)
    )
    return Example(
        labels.kind,
        np.rint(hounsfield).clip(-1024, 3071).astype(np.int16),
        np.rint(label).astype(np.uint8),
        known > WHOLE_VOXEL / 2,
    )
