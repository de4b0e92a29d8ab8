"""Taking the set-up margin off a volume that was learnt from PTVs."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import Grid, box_slices, occupied_box
from esophagus_suite.models.card import Card

_LARGEST_MM = 20


def check_margin(card: Card, margin_mm: float) -> None:
    if not card.includes_margin:
        raise InputError(f"a margin applies only to a model of PTVs, not to {card.structure}")
    if not 0 < margin_mm <= _LARGEST_MM:
        raise InputError(f"the set-up margin must be over 0 and at most {_LARGEST_MM} mm")


def contracted(mask: sitk.Image, margin_mm: float) -> sitk.Image:
    """The voxels whose centres lie deeper than the margin. The end of the scan is no surface."""
    voxels, spacing = sitk.GetArrayFromImage(mask) != 0, np.array(mask.GetSpacing()[::-1])
    start, stop = occupied_box(voxels)
    inside = voxels[box_slices((start - 1).clip(min=0), stop + 1)]
    nearest_outside = ndimage.distance_transform_edt(
        inside, spacing, return_distances=False, return_indices=True
    )
    # As if voxels were cut into millimetres, or thick slices would be contracted too little.
    reach_mm = (spacing - 1).clip(min=0) / 2
    for z, plane in enumerate(inside):
        y, x = np.nonzero(plane)
        steps = np.abs(nearest_outside[:, z, y, x].T - np.column_stack([np.full_like(y, z), y, x]))
        gaps_mm = (steps * spacing - reach_mm).clip(min=0)
        plane[y, x] = np.linalg.norm(gaps_mm, axis=1) > margin_mm
    return Grid.of(mask).image(voxels)
