"""The structures of a label map, named by its header or by TotalSegmentator's ids."""

import gzip
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from esophagus_suite.errors import InputError
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.priors.label_ids import NAMES_BY_ID
from esophagus_suite.priors.priors import Candidate

_HIGHEST_ID = 65535
_FEWEST_PAIRS, _SOUND_SHARE = 4, 0.75  # in the public maps, every pair is sound
_TABLE_ROW = re.compile(rb'<Label Key="(\d+)"[^>]*>(?:<!\[CDATA\[)?(.*?)(?:\]\]>)?</Label>')


class UnknownVersionError(InputError):
    """A label map's ids could be those of either version of TotalSegmentator."""


class LabelMap:
    def __init__(self, image: sitk.Image, name: str) -> None:
        self._name, self._grid = name, Grid.of(image)
        voxels = sitk.GetArrayViewFromImage(image)
        whole = voxels.dtype.kind != "f" or all((plane % 1 == 0).all() for plane in voxels)
        if voxels.ndim != 3 or not whole or voxels.min() < 0 or voxels.max() > _HIGHEST_ID:
            raise InputError(f"{name} is not a label map: labels are positive whole numbers")
        self._voxels = voxels.astype(np.min_scalar_type(int(voxels.max())))
        boxes = enumerate(ndimage.find_objects(self._voxels), 1)
        self._boxes = {label: box for label, box in boxes if box}

    @property
    def ids(self) -> list[int]:
        return list(self._boxes)

    def candidates(self, names: Mapping[int, str]) -> list[Candidate]:
        return [Candidate(names[i], partial(self._mask, i)) for i in self.ids if i in names]

    def totalsegmentator_names(self, version: str | None) -> Mapping[int, str]:
        """The names of the ids in `version`, which is needed only where the map cannot tell."""
        possible = [each for each, names in NAMES_BY_ID.items() if set(self.ids) <= set(names)]
        if not possible:
            raise InputError(
                f"{self._name} names no labels, and its ids are not TotalSegmentator's"
            )
        if version is not None and version not in possible:
            raise InputError(f"{self._name} does not hold TotalSegmentator's {version} labels")
        if version is None and len(possible) > 1:
            raise UnknownVersionError(
                f"{self._name} names no labels, and TotalSegmentator's versions number them "
                "differently; give --labels v1 or --labels v2"
            )
        version = version or possible[0]
        pairs = self._pairs_lie_side_by_side(NAMES_BY_ID[version])
        if len(pairs) >= _FEWEST_PAIRS and np.mean(pairs) < _SOUND_SHARE:
            raise InputError(
                f"{self._name} does not hold TotalSegmentator's {version} labels, or is mirrored: "
                "its left and right structures do not lie side by side"
            )
        return NAMES_BY_ID[version]

    def _pairs_lie_side_by_side(self, names: Mapping[int, str]) -> list[bool]:
        centres = {
            names[label]: self._grid.to_points([(each.start + each.stop) / 2 for each in box[::-1]])
            for label, box in self._boxes.items()
        }
        steps = [
            centre - centres[twin]
            for name, centre in centres.items()
            if (twin := name.replace("left", "right")) != name and twin in centres
        ]
        return [bool(step[0] > np.abs(step[1:]).max()) for step in steps]

    def _mask(self, label: int) -> sitk.Image:
        box = self._boxes[label]
        start, stop = zip(*((span.start, span.stop) for span in box[::-1]), strict=True)
        return self._grid.part(start, stop).image(self._voxels[box] == label)


def header_table(path: Path, image: sitk.Image) -> dict[int, str]:
    """The names that TotalSegmentator puts between a NIfTI file's header and its voxels."""
    if not image.HasMetaDataKey("vox_offset"):
        return {}
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        header = file.read(int(float(image.GetMetaData("vox_offset"))))
    return {int(key): name.decode(errors="replace") for key, name in _TABLE_ROW.findall(header)}
