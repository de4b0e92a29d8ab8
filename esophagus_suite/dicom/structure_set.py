"""Reading the structures of an RTSTRUCT."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydicom.dataset import Dataset

from esophagus_suite import PRODUCT, limits
from esophagus_suite.anatomy import COLOUR, is_esophagus_code
from esophagus_suite.dicom.datasets import File, items_of, parsing, raw_values, size_of
from esophagus_suite.dicom.overlays import Overlay
from esophagus_suite.errors import InputError
from esophagus_suite.geometry.planes import runs
from esophagus_suite.geometry.polygon_stacks import SAME_PLANE_MM, PolygonStack

_CLOSED, _EXCLUSIVE = b"CLOSED_PLANAR", b"CLOSEDPLANAR_XOR"
_NOT_CLOSED = (b"POINT", b"OPEN_PLANAR", b"OPEN_NONPLANAR")


@dataclass(frozen=True)
class Roi(PolygonStack):
    frame_of_reference: str
    automatic: bool
    made_by: str
    roi_type: str
    coded_as_esophagus: bool
    colour: tuple[int, ...]
    open_contours: int


class StructureSet(Overlay):
    """An RTSTRUCT file. Only the structures that are asked for have their points parsed."""

    MODALITY, KIND = "RTSTRUCT", "structure set"

    def __init__(self, path: File) -> None:
        if size_of(path) > limits.LARGEST_STRUCTURE_SET_GB * 10**9:
            raise InputError(f"{path} is over {limits.LARGEST_STRUCTURE_SET_GB} GB")
        super().__init__(path)
        with parsing(path):
            # The last required sequence: a file that is cut between two elements lacks it.
            if not (observations := items_of(self.dataset, "RTROIObservationsSequence")):
                raise InputError(f"{path} is truncated or holds no structures")
            self._observations = {int(each.ReferencedROINumber): each for each in observations}
            self._rois = items_of(self.dataset, "StructureSetROISequence")
            self.names = [str(roi.get("ROIName") or "") for roi in self._rois]
            self._numbers = [int(roi.ROINumber) for roi in self._rois]
            self._contours: dict[int, list[Dataset]] = defaultdict(list)
            for each in items_of(self.dataset, "ROIContourSequence"):
                self._contours[int(each.ReferencedROINumber)].append(each)

    def roi(self, index: int) -> Roi:
        roi, name, number = self._rois[index], self.names[index], self._numbers[index]
        items = self._contours.get(number, [])
        if self._numbers.count(number) > 1 or len(items) > 1:
            raise InputError(f"{self.path} is damaged: {name!r} shares its ROI number")
        with parsing(self.path):
            contours = items[0] if items else Dataset()
            drawn = items_of(contours, "ContourSequence")
            kinds = list(map(_kind, drawn))
            closed = [
                each for each, kind in zip(drawn, kinds, strict=True) if kind not in _NOT_CLOSED
            ]
            observation = self._observations.get(number, Dataset())
            description = str(roi.get("ROIDescription") or "")
            return Roi(
                name=name,
                polygons=self._polygons(closed, name),
                exclusive=_EXCLUSIVE in kinds,
                frame_of_reference=_frame_of(roi),
                automatic=roi.get("ROIGenerationAlgorithm") == "AUTOMATIC",
                made_by=description if description.startswith(PRODUCT) else "",
                roi_type=str(observation.get("RTROIInterpretedType") or ""),
                coded_as_esophagus=any(
                    is_esophagus_code(code.get("CodeValue"))
                    for code in observation.get("RTROIIdentificationCodeSequence") or []
                ),
                colour=_colour(contours),
                open_contours=sum(kind.startswith(b"OPEN") for kind in kinds),
            )

    @cached_property
    def slice_mm(self) -> float:
        """The CT's slice spacing, as the planes of all the structures tell it."""
        with parsing(self.path):
            heights = np.sort(
                [
                    float(first[2])
                    for items in self._contours.values()
                    for each in items_of(items[0], "ContourSequence")
                    if _kind(each) not in _NOT_CLOSED
                    and (first := raw_values(each, "ContourData", 3))
                ]
            )
        gaps = np.diff(heights[np.abs(heights) < limits.FURTHEST_MM])
        if not (gaps := gaps[gaps > SAME_PLANE_MM]).size:
            raise InputError(f"the slice spacing of {self.path} cannot be told; give --ct")
        strides = np.rint(gaps / np.quantile(gaps, 0.25, method="lower"))
        slice_mm = float(np.mean(gaps[strides == 1]))
        # One wide step is a gap in the contours; a run of them is a change of slice spacing.
        if any(len(run) >= 4 for run in runs(np.abs(gaps - slice_mm) > SAME_PLANE_MM)):
            raise InputError(
                f"the contours in {self.path} lie on unevenly spaced slices; give --ct"
            )
        return slice_mm

    def _frames(self) -> set[str]:
        with parsing(self.path):
            return set(map(_frame_of, self._rois))

    def _polygons(self, contours: list[Dataset], name: str) -> tuple[NDArray[np.float64], ...]:
        stated = [list(map(int, raw_values(each, "NumberOfContourPoints"))) for each in contours]
        if sum(map(sum, stated)) > limits.MOST_CONTOUR_POINTS:
            raise InputError(
                f"{name!r} in {self.path} has more than {limits.MOST_CONTOUR_POINTS:,} points"
            )
        polygons = []
        for contour, count in zip(contours, stated, strict=True):
            numbers = raw_values(contour, "ContourData", 3 * sum(count) + 1)
            if [len(numbers) / 3] != count:
                raise InputError(
                    f"{self.path} is damaged: a contour of {name!r} does not have the number of "
                    "points that it states"
                )
            offset = np.array(raw_values(contour, "ContourOffsetVector") or [b"0"] * 3, float)
            polygons.append(np.array(numbers, float).reshape(-1, 3) + offset.reshape(3))
        if not all((np.abs(each) < limits.FURTHEST_MM).all() for each in polygons):
            raise InputError(f"{self.path} is damaged: {name!r} has points that are in no patient")
        return tuple(each for each in polygons if len(each) >= 3)


def _frame_of(roi: Dataset) -> str:
    return str(roi.get("ReferencedFrameOfReferenceUID") or "")


def _kind(contour: Dataset) -> bytes:
    (kind,) = raw_values(contour, "ContourGeometricType")
    if kind not in (_CLOSED, _EXCLUSIVE, *_NOT_CLOSED):
        raise ValueError("not a kind of contour")  # skipping it would leave a slice out
    return kind


def _colour(contours: Dataset) -> tuple[int, ...]:
    parts = raw_values(contours, "ROIDisplayColor")
    sound = len(parts) == 3 and all(each.strip().isdigit() and int(each) < 256 for each in parts)
    return tuple(map(int, parts)) if sound else COLOUR
