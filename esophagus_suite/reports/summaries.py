"""Results as labelled lines of text, the same in the terminal, the report and Slicer."""

from __future__ import annotations

from typing import TYPE_CHECKING

from esophagus_suite import PRODUCT, __version__
from esophagus_suite.contour import Contour
from esophagus_suite.flags import Level
from esophagus_suite.metrics.comparison import Comparison
from esophagus_suite.metrics.dose import DoseFigures

if TYPE_CHECKING:  # `compare` should not wait for the model's and the checks' libraries
    from esophagus_suite.models.pipeline import Segmentation
    from esophagus_suite.quality.assessment import Assessment
    from esophagus_suite.quality.repair import Repair

DISCLAIMER = "Research software, not a medical device. Review every slice before use."
SOFTWARE_ROW = {"Software": f"{PRODUCT} {__version__}"}


def model_line(result: Segmentation) -> str:
    return f"{result.model}, on {result.device} with {result.runtime} in {result.seconds:.1f} s"


def origin_rows(contour: Contour) -> dict[str, str]:
    return {"Made by": contour.made_by} if contour.made_by else {}


def quality_rows(assessment: Assessment) -> dict[str, str]:
    from esophagus_suite.quality.assessment import EXPERT_RANGES

    def figure(key: str, places: int, unit: str = "", remark: str = "") -> str:
        if (value := getattr(assessment, key)) is None:
            return "needs five slices"
        text = f"{value:.{places}f}{unit}{remark}"
        if not assessment.contour.is_esophagus:
            return text
        low, high = EXPERT_RANGES[key]
        return f"{text} (experts: {low:.{places}f} to {high:.{places}f})"

    status = {True: ", full length", False: ", partial", None: ""}[assessment.full_length]
    return {
        "Structure": assessment.contour.name,
        "Length": figure("length_mm", 0, " mm", status),
        "Volume": figure("volume_cc", 1, " cc"),
        "Outline deviation": figure("outline_deviation_mm", 2, " mm"),
        "Edge roughness": figure("edge_roughness", 3),
        "Grid": " x ".join(f"{mm:.3g}" for mm in assessment.maps.grid.spacing) + " mm",
    }


def repair_rows(result: Repair, before: Assessment, after: Assessment) -> dict[str, str]:
    faults = [sum(flag.level == Level.FAULT for flag in each.flags) for each in (before, after)]
    return {
        "Added": f"{result.added_cc:.2f} cc",
        "Removed": f"{result.removed_cc:.2f} cc",
        "Volume": f"{before.volume_cc:.1f} cc before, {after.volume_cc:.1f} cc after",
        "Edge roughness": f"{before.edge_roughness:.3f} before, {after.edge_roughness:.3f} after",
        "Faults": f"{faults[0]} before, {faults[1]} after",
    }


def comparison_rows(result: Comparison) -> dict[str, str]:
    def distance(mm: float | None) -> str:
        return "none: the contour is empty" if mm is None else f"{mm:.2f} mm"

    within = result.surface_dice_1mm, result.surface_dice, result.surface_dice_3mm
    return {
        "Dice": f"{result.dice:.3f}",
        "HD95": distance(result.hd95_mm),
        "Mean surface distance": distance(result.mean_surface_distance_mm),
        "Surface Dice at 1, 2, 3 mm": ", ".join(f"{share:.3f}" for share in within),
        "Added path length": f"{result.added_path_length_mm:.0f} mm",
        "Volume": f"{result.volume_cc:.1f} cc (reference: {result.reference_volume_cc:.1f} cc)",
    } | _dose_rows(result)


def _dose_rows(result: Comparison) -> dict[str, str]:
    if result.reference_dose is None:
        return {}
    own = _dose_texts(result.dose) if result.dose else {}
    return {
        label: f"{own.get(label, 'none')} (reference: {text})"
        for label, text in _dose_texts(result.reference_dose).items()
    }


def _dose_texts(figures: DoseFigures) -> dict[str, str]:
    doses = {"D0.03cc": figures.d0_03cc_gy, "D5cc": figures.d5cc_gy, "Mean dose": figures.mean_gy}
    texts = {label: "not given" if gy is None else f"{gy:.2f} Gy" for label, gy in doses.items()}
    for level, cc in figures.volumes_cc.items():
        share = figures.volumes_percent[level]
        texts[f"V{level}"] = f"{cc:.2f} cc" + ("" if share is None else f", {share:.1f} %")
    return texts
