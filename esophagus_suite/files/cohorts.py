"""A cohort is a folder of cases: DICOM exports, or an image `ct` with a folder `structures`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import SimpleITK as sitk

from esophagus_suite import anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.dicom.datasets import structure_sets_in
from esophagus_suite.errors import InputError, UnknownStructureError
from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.images import image_stem
from esophagus_suite.files.scans import Scan, read_ct


@dataclass(frozen=True)
class Case:
    folder: Path

    def read_ct(self) -> Scan:
        return read_ct(_ct_file(self.folder) or self.folder)

    def read_contour(self, ct: Scan, structures: Sequence[str]) -> Contour:
        """The union of those of `structures` that the case has."""
        parts, missing = [], None
        for structure in structures:
            try:
                parts.append(self._read_structure(ct, structure))
            except UnknownStructureError as error:
                missing = error
        if missing and not parts:
            raise missing
        union = parts[0]
        for part in parts[1:]:
            automatic = union.automatic or part.automatic
            union = replace(union, mask=sitk.Or(union.mask, part.mask), automatic=automatic)
        return union

    def _read_structure(self, ct: Scan, structure: str) -> Contour:
        for folder in self.folder.iterdir():
            if folder.name.lower() == "structures" and (files := _images_in(folder)):
                names = list(files)
                return read_contour(files[names[anatomy.find_structure(names, structure)]], ct)
        structure_sets = [Path(dataset.filename) for dataset in structure_sets_in(self.folder)]
        if len(structure_sets) != 1:
            raise InputError(f"{self.folder} holds {len(structure_sets)} structure sets, not one")
        return read_contour(structure_sets[0], ct, structure)


def find_cases(cohort: Path) -> list[Case]:
    if not cohort.is_dir():
        raise InputError(
            f"{cohort} is not a folder" if cohort.exists() else f"{cohort} does not exist"
        )
    if _ct_file(cohort):
        return [Case(cohort)]
    folders = [path for path in sorted(cohort.iterdir()) if path.is_dir()]
    if cases := [Case(folder) for folder in folders if not folder.name.startswith(".")]:
        return cases
    raise InputError(f"{cohort} holds no case folders")


def _images_in(folder: Path) -> dict[str, Path]:
    return {stem: path for path in sorted(folder.glob("[!.]*")) if (stem := image_stem(path))}


def _ct_file(folder: Path) -> Path | None:
    return next((path for stem, path in _images_in(folder).items() if stem.lower() == "ct"), None)
