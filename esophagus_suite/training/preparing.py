"""Turning cases into the arrays that the networks are fitted to."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite.cohort.labels import case_labels, without_paths
from esophagus_suite.errors import InputError, OrganNotFoundError, UnknownStructureError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.digests import scan_digest
from esophagus_suite.files.output import atomically
from esophagus_suite.files.scans import Scan
from esophagus_suite.geometry.grid import (
    AIR_HU,
    Grid,
    along_patient_axes,
    average_onto,
    occupied_box,
)
from esophagus_suite.models.stage import LOCALISER
from esophagus_suite.models.views import CONTEXT_MM, box_around, whole_patient
from esophagus_suite.priors.priors import Priors
from esophagus_suite.priors.reading import read_priors
from esophagus_suite.progress import Progress
from esophagus_suite.training.examples import WHOLE_VOXEL, Example, Kind
from esophagus_suite.training.labels import Labels
from esophagus_suite.training.plan import Plan
from esophagus_suite.training.recipes import Fitting

_HU_STEP = 8  # well under a scan's noise, and it halves the files
_SUMMARY = "case.json"


class UnsuitableCaseError(Exception):
    """A sound case that training should not learn from."""


@dataclass(frozen=True)
class Prepared:
    case: Case
    folder: Path
    kind: Kind
    scan: str  # a digest of the voxels

    def example_file(self, stage_name: str) -> Path:
        return self.folder / f"{stage_name}.npz"


@dataclass(frozen=True)
class Skipped:
    case: Case
    reason: str
    failed: bool

    def discreetly(self) -> str:
        """For a log, so without a folder's name that could be a patient's."""
        name = self.case.name if case_labels([self.case]) == [self.case.name] else "a case"
        return f"{name}: {without_paths(self.reason, self.case)}"


def prepare_cases(
    cases: Sequence[Case],
    label: Callable[[Case, Scan], Labels],
    plan: Plan,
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
                _write_case(case, label, plan, target)
        except (UnsuitableCaseError, UnknownStructureError, OrganNotFoundError) as error:
            skipped.append(Skipped(case, str(error), failed=False))
        except InputError as error:
            skipped.append(Skipped(case, str(error), failed=True))
        else:
            summary = json.loads((target / _SUMMARY).read_bytes())
            prepared.append(Prepared(case, target, Kind(summary["kind"]), summary["scan"]))
    if cases:
        progress("Preparing", 1)
    return prepared, skipped


def _write_case(
    case: Case, label: Callable[[Case, Scan], Labels], plan: Plan, target: Path
) -> None:
    scan = case.read_ct()
    labels, priors = label(case, scan), priors_of(case, scan, plan)
    summary = {
        "kind": labels.kind,
        "scan": scan_digest(scan.image),
    }
    with atomically(target) as draft:
        draft.mkdir()
        (draft / _SUMMARY).write_text(json.dumps(summary), encoding="utf-8")
        for name, fitting in plan.fittings.items():
            example = make_example(scan.image, labels, name, fitting, priors)
            if not example.known.any():
                raise UnsuitableCaseError("its contour is too short for the network's slices")
            example.save(draft / f"{name}.npz")


def priors_of(case: Case, scan: Scan, plan: Plan) -> Priors:
    if not (wanted := plan.encoding.values):
        return Priors()
    priors = read_priors(case, scan, wanted, labels=plan.prior_labels, absent=plan.absent_priors)
    if priors.missing and not plan.encoding.optional:
        raise UnsuitableCaseError(
            f"it lacks the priors {', '.join(priors.missing)}; --optional-priors would take it"
        )
    return priors


def make_example(
    ct: sitk.Image, labels: Labels, stage_name: str, fitting: Fitting, priors: Priors
) -> Example:
    own_spacing = Grid.of(along_patient_axes(ct[:2, :2, :2])).spacing[::-1]
    z_mm, y_mm, x_mm = map(max, own_spacing, fitting.stage.spacing_zyx_mm)
    stage = replace(fitting.stage, spacing_zyx_mm=(z_mm, y_mm, x_mm))
    if stage_name == LOCALISER:
        grid, hounsfield = whole_patient(ct, stage)
    else:
        if labels.mask.any():
            points = labels.grid.part(*occupied_box(labels.mask)).corners()
        else:  # a localiser that errs will point near the middle of the body
            points = labels.grid.corners()
            points[:, :2] = points[:, :2].mean(axis=0)
        grid = box_around(points, CONTEXT_MM, ct, stage)
        hounsfield = average_onto(ct, grid, AIR_HU)
    label, known = (
        average_onto(labels.grid.image(voxels * np.uint8(WHOLE_VOXEL)), grid)
        for voxels in (labels.mask, labels.known)
    )
    values = fitting.encoding.values
    return Example(
        labels.kind,
        np.array(stage.spacing_zyx_mm),
        (np.rint(hounsfield.clip(-1024, 3071) / _HU_STEP) * _HU_STEP).astype(np.int16),
        np.rint(label).astype(np.uint8),
        known > WHOLE_VOXEL / 2,
        priors.value_map(grid, values) if values else np.empty(0, np.uint8),
    )
