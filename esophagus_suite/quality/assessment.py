"""Everything that `qc` says of a contour."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import SimpleITK as sitk

from esophagus_suite.anatomy import is_full_length
from esophagus_suite.contour import Contour
from esophagus_suite.errors import InputError
from esophagus_suite.flags import Flag, Level
from esophagus_suite.geometry.grid import Grid, cropped, is_empty
from esophagus_suite.quality.deviation import outline_deviation_mm
from esophagus_suite.quality.image_checks import disagreements, end_findings, tissue_findings
from esophagus_suite.quality.roughness import RoughnessMaps, roughness_maps
from esophagus_suite.quality.shape_checks import shape_findings
from esophagus_suite.quality.stack import Finding, Stack

# Lowest and highest among 13 contours of the Lung CT Segmentation Challenge 2017.
EXPERT_RANGES = {
    "edge_roughness": (0.090, 0.141),
    "outline_deviation_mm": (0.27, 0.90),
    "length_mm": (150.0, 252.5),
    "volume_cc": (27.4, 60.9),
}


@dataclass(frozen=True)
class Assessment:
    """`full_length` and the flags are for an esophagus only."""

    contour: Contour = field(repr=False)
    maps: RoughnessMaps = field(repr=False)
    outline_deviation_mm: float | None
    length_mm: float
    volume_cc: float
    full_length: bool | None = None
    findings: tuple[Finding, ...] = ()
    held_against_a_model: bool = False

    @property
    def edge_roughness(self) -> float:
        return self.maps.edge_roughness

    @property
    def flags(self) -> tuple[Flag, ...]:
        return tuple(finding.flag for finding in self.findings)

    def as_fields(self) -> dict[str, object]:
        return {
            "structure": self.contour.name,
            "made_by": self.contour.made_by or None,
            "edge_roughness": self.edge_roughness,
            "outline_deviation_mm": self.outline_deviation_mm,
            "length_mm": self.length_mm,
            "full_length": self.full_length,
            "volume_cc": self.volume_cc,
            "spacing_mm": [round(mm, 4) for mm in self.maps.grid.spacing],
            "flags": [flag.as_fields() for flag in self.flags],
            "notes": list(self.contour.notes),
        }


def assess(
    contour: Contour,
    ct: sitk.Image | None = None,
    model_mask: sitk.Image | None = None,
    doubts: Sequence[Flag] = (),
) -> Assessment:
    """Measure a contour and flag its faults, also against a CT and a model's mask if given.

    `doubts` are the flags of the model that drew it, which the shape alone does not show.
    """
    if is_empty(contour.mask):
        raise InputError(f"the contour {contour.name!r} is empty")
    grid, voxels = cropped(contour.mask)
    box = grid.image(voxels)
    maps, volume_cc = roughness_maps(box), float(voxels.sum() * np.prod(grid.spacing) / 1000)
    if not contour.is_esophagus:
        unchecked = f"{contour.name!r} is not named as an esophagus, so no faults were looked for."
        contour = replace(contour, notes=(*contour.notes, unchecked))
        deviation = outline_deviation_mm(voxels, np.array(grid.spacing[1::-1]))
        return Assessment(
            contour, maps, deviation, round(len(voxels) * grid.spacing[2], 2), volume_cc
        )

    stack = Stack(box)
    findings = shape_findings(stack)
    if ct is not None:
        findings += tissue_findings(stack, ct)
    if model_mask is not None:
        findings += disagreements(stack, model_mask)
    findings += end_findings(stack, None if ct is None else Grid.of(ct), model_mask)
    findings += [Finding(flag, slices=range(0)) for flag in doubts]
    findings.sort(key=lambda each: (each.flag.level != Level.FAULT, -each.flag.z_mm))
    deviation = outline_deviation_mm(stack.organ, stack.pixel_mm)
    return Assessment(
        contour,
        maps,
        deviation,
        round(stack.length_mm, 2),
        volume_cc,
        is_full_length(stack.length_mm),
        tuple(findings),
        held_against_a_model=model_mask is not None,
    )
