"""Reading an RTDOSE, if it is a whole plan's dose in gray."""

import numpy as np
from numpy.typing import NDArray

from esophagus_suite.dicom.datasets import File, parsing, raw_values
from esophagus_suite.dicom.overlays import Overlay
from esophagus_suite.dicom.pixels import stored_frames
from esophagus_suite.dicom.series import Series, common_plane
from esophagus_suite.dicom.slices import slices_of
from esophagus_suite.errors import InputError

_WHOLE_PLANS = ("PLAN", "MULTI_PLAN")  # a PLAN_OVERVIEW may be of any number of fractions


class Dose(Overlay):
    """With `series`, it must be that CT's."""

    MODALITY, KIND = "RTDOSE", "dose"

    def __init__(self, path: File, series: Series | None = None) -> None:
        super().__init__(path)
        if series:
            self.check_belongs_to(series)
        self.checked_against_ct = series is not None
        with parsing(path):
            self._check_meaning()
            self.is_effective = self.dataset.DoseType == "EFFECTIVE"
            self._plane = common_plane(slices_of(self.dataset, path), str(path))
            self._heights = self._read_heights()
            scaling = float(self.dataset.DoseGridScaling)
            self._gray = stored_frames(self.dataset, path) * np.float32(scaling)
            if not (scaling > 0 and self._gray.min() >= 0 and np.isfinite(self._gray.max())):
                raise InputError(f"{path} is damaged: its doses are not positive numbers")
        if self._heights[1] < 0:
            self._heights, self._gray = self._heights[::-1], self._gray[::-1]

    def at(self, points: NDArray[np.float64]) -> NDArray[np.float32]:
        """Gray at LPS points, interpolated linearly; NaN beyond the edges of the dose's voxels."""
        from scipy.ndimage import map_coordinates  # slow to import

        (x, y, mm), heights = self._plane.to_indices(points).T, self._heights
        low, high = 1.5 * heights[[0, -1]] - 0.5 * heights[[1, -2]]
        z = np.interp(mm, heights, range(len(heights)))
        gray = map_coordinates(self._gray, [z, y, x], np.float32, order=1, mode="nearest")
        columns, rows, _ = self._plane.size
        inside = (np.abs(x - (columns - 1) / 2) <= columns / 2) & (low <= mm) & (mm <= high)
        inside &= np.abs(y - (rows - 1) / 2) <= rows / 2
        return np.where(inside, gray, np.float32("nan"))

    def _check_meaning(self) -> None:
        data = self.dataset
        if "PixelData" not in data:
            raise InputError(f"{self.path} holds no dose grid: it has only DVHs, or is truncated")
        if data.DoseUnits != "GY":
            raise InputError(f"{self.path} is in {data.DoseUnits} units; export the dose in gray")
        if data.DoseType not in ("PHYSICAL", "EFFECTIVE"):
            raise InputError(f"{self.path} is of the type {data.DoseType}, not a plan's dose")
        if data.DoseSummationType not in _WHOLE_PLANS:
            raise InputError(
                f"{self.path} is summed by {data.DoseSummationType}, so it may be part of the "
                "dose; export the whole plan's"
            )

    def _read_heights(self) -> NDArray[np.float64]:
        """Each frame's distance from the first, along the normal."""
        offsets = np.array(raw_values(self.dataset, "GridFrameOffsetVector"), float)
        if len(offsets) < 2:
            raise InputError(f"{self.path} is one plane of dose, not a volume")
        steps = np.diff(offsets)
        # Offsets count from the first frame, or else are the patient's z on axial frames.
        is_z = abs(offsets[0] - self._plane.origin[2]) < 0.01 and self._plane.direction[8] > 0.9999
        if not (
            len(offsets) == self.dataset.NumberOfFrames
            and (abs(offsets[0]) < 0.01 or is_z)
            and ((steps > 0).all() or (steps < 0).all())
        ):
            raise InputError(f"{self.path} does not say where each of its frames lies")
        return np.asarray(offsets - offsets[0])
