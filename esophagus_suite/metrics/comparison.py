"""All the agreement figures of a contour against a reference."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from esophagus_suite.anatomy import is_full_length
from esophagus_suite.contour import Contour
from esophagus_suite.dicom.dose import Dose
from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import Grid, cropped, is_empty, mask_on
from esophagus_suite.limits import LARGEST_PATIENT_MM, check_voxels
from esophagus_suite.metrics.dose import DoseFigures, dose_figures
from esophagus_suite.metrics.overlap import dice
from esophagus_suite.metrics.surfaces import added_path_length, surface_distances


@dataclass(frozen=True)
class Comparison:
    """Distances are None when the contour is empty, which is a failure and has a Dice of 0."""

    dice: float
    volume_cc: float
    reference_volume_cc: float
    added_path_length_mm: float
    hd95_mm: float | None = None
    mean_surface_distance_mm: float | None = None
    surface_dice: float = 0.0  # within 2 mm
    surface_dice_1mm: float = 0.0
    surface_dice_3mm: float = 0.0
    dose: DoseFigures | None = None  # also None for an empty contour
    reference_dose: DoseFigures | None = None
    notes: tuple[str, ...] = ()

    def as_fields(self) -> dict[str, object]:
        doses = {"dose": self.dose, "reference_dose": self.reference_dose}
        fields = {key: value for key, value in vars(self).items() if key not in doses}
        if self.reference_dose:
            fields |= {key: each and each.as_fields() for key, each in doses.items()}
        return fields


def compare(
    contour: Contour,
    reference: Contour,
    *,
    reference_slices: bool = False,
    dose: Dose | None = None,
) -> Comparison:
    """Score on the reference's grid; with `reference_slices`, only on the slices it contours.

    The figures of a `dose` are of each whole contour.
    """
    if is_empty(reference.mask):
        raise InputError(f"the reference {reference.name!r} is empty")
    if len({contour.frame_of_reference, reference.frame_of_reference} - {""}) > 1:
        raise InputError("the two contours belong to different CTs: the frames of reference differ")
    grid, notes = _common_grid(contour, reference)
    drawn, wanted = mask_on(contour.mask, grid), mask_on(reference.mask, grid)
    contoured = wanted.any(axis=(1, 2))
    if reference_slices:
        drawn[~contoured] = False
    elif (
        reference.is_esophagus
        and drawn[~contoured].any()
        and not is_full_length(contoured.sum() * grid.spacing[2])
    ):
        notes.append("The reference is partial; --reference-slices scores only where it is drawn.")

    spacing = np.array(grid.spacing[::-1])
    result = Comparison(
        dice=dice(drawn, wanted),
        volume_cc=float(drawn.sum() * spacing.prod() / 1000),
        reference_volume_cc=float(wanted.sum() * spacing.prod() / 1000),
        added_path_length_mm=added_path_length(drawn, wanted, spacing),
        **(_surface_figures(drawn, wanted, spacing) if drawn.any() else {}),
        notes=tuple(dict.fromkeys([*contour.notes, *reference.notes, *notes])),
    )
    return _with_dose(result, contour, reference, dose) if dose else result


def _with_dose(result: Comparison, contour: Contour, reference: Contour, dose: Dose) -> Comparison:
    own = None if is_empty(contour.mask) else dose_figures(contour, dose)
    wanted = dose_figures(reference, dose, "reference")
    notes = [*result.notes, *(own.notes if own else ()), *wanted.notes]
    if not (dose.checked_against_ct or contour.frame_of_reference or reference.frame_of_reference):
        notes.append("Masks name no CT, so the dose was not checked to be theirs; give --ct.")
    if dose.is_effective:
        notes.append("The dose is biologically weighted, not physical.")
    return replace(result, dose=own, reference_dose=wanted, notes=tuple(notes))


def _common_grid(contour: Contour, reference: Contour) -> tuple[Grid, list[str]]:
    """The reference's lattice over both, so that nothing outside its file's extent is lost."""
    box, _ = cropped(reference.mask)
    if is_empty(contour.mask):
        return box, ["The contour is empty."]
    other, _ = cropped(contour.mask)
    corners = np.vstack([box.corners(), box.extended_over(other).corners()])
    if np.ptp(corners, axis=0).max() > LARGEST_PATIENT_MM:
        raise InputError("the two contours lie too far apart to be of one patient")
    indices = box.to_indices(corners).round().astype(int)
    notes = (
        [] if box.shares_lattice(other) else ["The contour was resampled to the reference's grid."]
    )
    check_voxels(np.ptp(indices, axis=0) + 1, "the space around the two contours")
    return box.part(indices.min(axis=0), indices.max(axis=0) + 1), notes


def _surface_figures(
    drawn: NDArray[np.bool_], wanted: NDArray[np.bool_], spacing: NDArray[np.float64]
) -> dict[str, Any]:
    both = surface_distances(drawn, wanted, spacing)
    mm = np.concatenate([each.mm for each in both])
    areas = np.concatenate([each.areas_mm2 for each in both])

    def share_within(tolerance_mm: float) -> float:
        return float(np.average(mm <= tolerance_mm + 1e-4, weights=areas))  # headers round spacings

    return {
        "hd95_mm": max(each.percentile(0.95) for each in both),
        "mean_surface_distance_mm": float(np.average(mm, weights=areas)),
        "surface_dice": share_within(2),
        "surface_dice_1mm": share_within(1),
        "surface_dice_3mm": share_within(3),
    }
