"""The library's one type for a structure, whether it was read, segmented or repaired."""

from dataclasses import dataclass

import SimpleITK as sitk

from esophagus_suite import anatomy


@dataclass(frozen=True)
class Contour:
    mask: sitk.Image  # 0 and 1
    name: str = anatomy.ESOPHAGUS
    automatic: bool = False  # known to come from a model
    made_by: str = ""
    roi_type: str = ""
    frame_of_reference: str = ""
    notes: tuple[str, ...] = ()  # what a reader of its figures should know

    @property
    def is_esophagus(self) -> bool:
        return anatomy.is_esophagus(self.name)
