"""The library's one type for a structure, whether it was read, segmented or repaired."""

from dataclasses import dataclass, replace

import SimpleITK as sitk

from esophagus_suite import PRODUCT, __version__, anatomy


@dataclass(frozen=True)
class Contour:
    mask: sitk.Image  # 0 and 1
    name: str = anatomy.ESOPHAGUS
    automatic: bool = False  # known to come from a model
    made_by: str = ""
    coded_as_esophagus: bool = False  # by a terminology or a model, whatever its name
    colour: tuple[int, ...] = anatomy.COLOUR
    roi_type: str = ""
    frame_of_reference: str = ""
    notes: tuple[str, ...] = ()  # what a reader of its figures should know

    @property
    def is_esophagus(self) -> bool:
        # A margin grown from a copy of the organ keeps the organ's code.
        coded = self.coded_as_esophagus and not anatomy.names_another_structure(self.name)
        return coded or anatomy.mentions_esophagus(self.name)

    @property
    def provenance(self) -> str:
        """What a file of it says of its origin."""
        return self.made_by or f"{PRODUCT} {__version__}, from a contour made elsewhere, unreviewed"

    def noting(self, *notes: str) -> "Contour":
        return replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes))))

    def renamed(self, name: str) -> "Contour":
        # A PTV that was grown from a copy of a CTV still has the CTV's type.
        both_targets = {self.roi_type, named := anatomy.roi_type(name)} <= {"GTV", "CTV", "PTV"}
        return replace(
            self,
            name=name.strip(),
            coded_as_esophagus=self.is_esophagus,
            roi_type=named if both_targets else self.roi_type,
        )
