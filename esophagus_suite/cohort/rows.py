"""A measured case as a row of `cases.csv`."""

from pathlib import Path

from esophagus_suite.cohort.batch import Outcome
from esophagus_suite.cohort.labels import without_paths
from esophagus_suite.cohort.measures import UNCONTOURED
from esophagus_suite.flags import Level

_AS_IN_QC = (
    "structure",
    "edge_roughness",
    "outline_deviation_mm",
    "length_mm",
    "full_length",
    "volume_cc",
)
MEASURES = (*_AS_IN_QC, "pixel_mm", "slice_mm", "faults", "flags", "notes")


def case_row(outcome: Outcome, root: Path, *, names: bool = False) -> dict[str, object]:
    """`case`, `folder` and `status`, with the `reason` for a failure or else the `MEASURES`."""
    case, result = outcome.case, outcome.result
    row = {"case": case.name, "folder": case.folder.relative_to(root).as_posix()}
    if reason := outcome.error or result.get(UNCONTOURED):
        reason = reason if names else without_paths(reason, case)
        return {**row, "status": "failed", "reason": reason}
    flags, (*pixel_mm, slice_mm) = result["flags"], result["spacing_mm"]
    checked = result["full_length"] is not None  # only an esophagus is
    return {
        **row,
        **{key: result[key] for key in _AS_IN_QC},
        "status": "ok",
        "pixel_mm": max(pixel_mm),
        "slice_mm": slice_mm,
        "faults": sum(flag["level"] == Level.FAULT for flag in flags) if checked else None,
        "flags": "; ".join(
            f"{flag['kind']} ({flag['level']}) at {flag['z_mm']:g} mm" for flag in flags
        ),
        "notes": " ".join(result["notes"]),
    }
