"""What structure sets, segmentations and doses share: each lies on one patient's CT."""

from typing import ClassVar

from esophagus_suite.dicom.datasets import File, parsing, read_dataset
from esophagus_suite.dicom.series import Series, referenced_series
from esophagus_suite.errors import InputError


class Overlay:
    MODALITY: ClassVar[str]
    KIND: ClassVar[str]

    def __init__(self, path: File) -> None:
        self.path = path
        self.dataset = read_dataset(path)
        with parsing(path):
            if (modality := self.dataset.Modality) != self.MODALITY:
                raise InputError(f"{path} is DICOM {modality}, not a {self.KIND} ({self.MODALITY})")
            self.drawn_on = referenced_series(self.dataset)
            self.frame_of_reference = str(self.dataset.get("FrameOfReferenceUID") or "")
            self._patient = self.dataset.get("PatientID") or ""

    def check_belongs_to(self, series: Series, frame_of_reference: str | None = None) -> None:
        """Refuse another patient's CT, or one in another frame than this object or a part of it."""
        frames = self._frames() if frame_of_reference is None else {frame_of_reference}
        if series.frame_of_reference not in frames:
            raise InputError(f"{self.path} belongs to another CT: the frames of reference differ")
        if self._patient != (series.header.get("PatientID") or ""):
            raise InputError(
                f"{self.path} belongs to another patient than the CT: the patient IDs differ"
            )

    def names_another_series(self, series: Series) -> bool:
        return bool(self.drawn_on) and series.uid not in self.drawn_on

    def _frames(self) -> set[str]:
        return {self.frame_of_reference}
