"""The dose that a contour receives."""

from dataclasses import dataclass, field
from itertools import product

import numpy as np
from numpy.typing import NDArray

from esophagus_suite import anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.dicom.dose import Dose
from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import Grid, cropped

LEVELS_GY = (35, 50, 60, 70)
_SAMPLE_MM = 1.0
_MOST_SAMPLES = 8_000_000  # for a large structure, whose voxels are samples enough


@dataclass(frozen=True)
class DoseFigures:
    """A figure is None where it would not be true of the whole structure; `notes` say why."""

    d0_03cc_gy: float | None
    d5cc_gy: float | None
    mean_gy: float | None
    volumes_cc: dict[int, float]  # that receive at least each of `LEVELS_GY`
    volumes_percent: dict[int, float | None]
    outside_grid_cc: float
    notes: tuple[str, ...] = field(default=(), compare=False)

    def as_fields(self) -> dict[str, float | None]:
        return {
            "d0.03cc_gy": self.d0_03cc_gy,
            "d5cc_gy": self.d5cc_gy,
            "mean_gy": self.mean_gy,
            **{f"v{level}_cc": cc for level, cc in self.volumes_cc.items()},
            **{f"v{level}_percent": share for level, share in self.volumes_percent.items()},
            "outside_grid_cc": self.outside_grid_cc,
        }


def dose_figures(contour: Contour, dose: Dose, role: str = "contour") -> DoseFigures:
    """Of a contour that is not empty. Notes call it by its `role`."""
    if contour.frame_of_reference not in ("", dose.frame_of_reference):
        raise InputError(f"{dose.path} belongs to another CT: the frames of reference differ")
    grid, voxels = cropped(contour.mask)
    samples, sample_cc = _samples(grid, voxels, dose)
    gray = np.sort(samples[~np.isnan(samples)])[::-1]
    if not gray.size:
        raise InputError(f"the {role} {contour.name!r} lies outside the dose grid of {dose.path}")
    outside_cc = (samples.size - gray.size) * sample_cc

    reasons, drawn = [], voxels.any(axis=(1, 2))
    if outside_cc:
        reasons.append(
            f"{outside_cc:.2f} cc of the {role} lie outside the dose grid, so its other figures "
            "are lower bounds"
        )
    if anatomy.is_marked_partial(contour.name) or (
        contour.is_esophagus and not anatomy.is_full_length(drawn.sum() * grid.spacing[2])
    ):
        reasons.append(f"The {role} is only part of the organ")
    elif contour.is_esophagus and not drawn.all():
        reasons.append(f"The {role} has gaps")
    notes = [f"{reason}; no mean or percentage is given." for reason in reasons]
    if not drawn.all():
        notes.append(f"Slices that the {role} skips are not interpolated, and count for no dose.")

    def hottest(cc: float) -> float | None:
        count = int(np.ceil(cc / sample_cc))
        return float(gray[count - 1]) if count <= gray.size else None

    counts = {level: np.count_nonzero(gray >= level) for level in LEVELS_GY}
    return DoseFigures(
        d0_03cc_gy=hottest(0.03),
        d5cc_gy=hottest(5),
        mean_gy=None if reasons else float(gray.mean(dtype=float)),
        volumes_cc={level: float(count * sample_cc) for level, count in counts.items()},
        volumes_percent={
            level: None if reasons else float(100 * count / gray.size)
            for level, count in counts.items()
        },
        outside_grid_cc=outside_cc,
        notes=tuple(notes),
    )


def _samples(
    grid: Grid, voxels: NDArray[np.bool_], dose: Dose
) -> tuple[NDArray[np.float32], float]:
    """The dose in equal parts of each voxel, and the volume of a part."""
    parts = np.ceil(np.array(grid.spacing) / _SAMPLE_MM - 0.25).clip(1).astype(int)
    while parts.max() > 1 and np.count_nonzero(voxels) * parts.prod() > _MOST_SAMPLES:
        parts[parts.argmax()] -= 1
    offsets = np.array(list(product(*((np.arange(count) + 0.5) / count - 0.5 for count in parts))))
    samples = []
    for z in np.flatnonzero(voxels.any(axis=(1, 2))):
        centres = np.insert(np.argwhere(voxels[z])[:, ::-1], 2, z, axis=1)
        samples.append(dose.at(grid.to_points((centres[:, None] + offsets).reshape(-1, 3))))
    return np.concatenate(samples), float(np.prod(grid.spacing) / parts.prod() / 1000)
