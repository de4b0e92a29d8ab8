"""Faults that show only against the CT or a second contour."""

from collections.abc import Iterator

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from esophagus_suite.anatomy import FULL_LENGTH_MM, is_full_length
from esophagus_suite.flags import Kind, Level
from esophagus_suite.geometry.grid import Grid, cropped, mask_on, resample
from esophagus_suite.geometry.planes import runs
from esophagus_suite.quality.stack import Finding, Stack, pieces_in_plane

_AIR_HU, _BONE_HU = -600, 300
_LEAST_INTRUSION_MM2 = 30.0  # outlines drawn on a blurred edge overlap by less
_SHORTFALL_MM = 15.0
_DISAGREEING_DICE, _DISAGREEING_MM = 0.3, 9.0


def tissue_findings(stack: Stack, ct: sitk.Image) -> list[Finding]:
    hounsfield = sitk.GetArrayFromImage(resample(ct, stack.grid))
    air = "The contour runs {area:.0f} mm² into lung or airway."
    bone = "The contour runs {area:.0f} mm² into bone or a vessel with contrast."
    return [
        *stack.surplus_findings(Kind.AIR, _intrusion(stack, hounsfield < _AIR_HU), air),
        *stack.surplus_findings(Kind.BONE, _intrusion(stack, hounsfield > _BONE_HU), bone),
    ]


def _intrusion(stack: Stack, tissue: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The contour's part of regions that reach well beyond it, as the lumen's contents do not."""
    pieces = pieces_in_plane(tissue)
    sizes = np.bincount(pieces.ravel())
    foreign = np.bincount(pieces[stack.organ], minlength=len(sizes)) < 0.7 * sizes
    inside = foreign[pieces] & tissue & stack.organ & stack.voxels
    large = inside.sum(axis=(1, 2)) * stack.pixel_mm2 >= _LEAST_INTRUSION_MM2
    return np.asarray(inside & large[:, None, None])


def disagreements(stack: Stack, model_mask: sitk.Image) -> Iterator[Finding]:
    box, _ = cropped(model_mask)
    model_z_mm = box.corners()[:, 2]
    ours, theirs = stack.organ[stack.drawn], mask_on(model_mask, stack.grid)[stack.drawn]
    dice = 2 * (ours & theirs).sum(axis=(1, 2)) / (ours.sum(axis=(1, 2)) + theirs.sum(axis=(1, 2)))
    z_mm = stack.points_mm[stack.drawn, 2]
    both_drawn = (z_mm >= model_z_mm.min()) & (z_mm <= model_z_mm.max())
    for run in runs(both_drawn & (dice < _DISAGREEING_DICE)):
        slices = stack.spanning(run[0], run[-1])
        if (length_mm := len(slices) * stack.slice_mm) >= _DISAGREEING_MM:
            message = (
                f"The model draws the organ elsewhere over {length_mm:g} mm; either may be wrong."
            )
            yield stack.finding(Kind.DISAGREEMENT, Level.NOTE, slices, message)


def end_findings(stack: Stack, scan: Grid | None, model_mask: sitk.Image | None) -> list[Finding]:
    """Where the organ may go on. Always notes: a short contour is often meant."""
    findings = []
    for index, side, outward in ((stack.extent[0], "lower", -1), (stack.extent[-1], "upper", 1)):
        point, message = stack.points_mm[index], None
        if scan is not None and not scan.holds(point + outward * stack.grid.steps[:, 2]):
            message = f"The {side} end is at the edge of the scan; the organ may go on."
        elif model_mask is not None:
            beyond_mm = (outward * (cropped(model_mask)[0].corners()[:, 2] - point[2])).max()
            if beyond_mm > _SHORTFALL_MM:
                message = f"The {side} end stops {beyond_mm:.0f} mm short of the model's."
        if message:
            findings.append(
                stack.finding(Kind.TRUNCATED, Level.NOTE, range(index, index + 1), message)
            )
    if not findings and not is_full_length(stack.length_mm):
        message = (
            f"The contour is {stack.length_mm:.0f} mm long, under the {FULL_LENGTH_MM:.0f} mm that "
            "count as full length. Either end may be short, perhaps on purpose."
        )
        findings.append(stack.finding(Kind.TRUNCATED, Level.NOTE, stack.extent[:1], message))
    return findings
