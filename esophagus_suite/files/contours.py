"""Reading one structure from any contour file."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite import anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.dicom.datasets import is_dicom
from esophagus_suite.dicom.series import Series
from esophagus_suite.dicom.structure_set import Roi, StructureSet, rasterise
from esophagus_suite.errors import InputError, UnknownStructureError
from esophagus_suite.files.label_images import read_label
from esophagus_suite.files.scans import Scan
from esophagus_suite.geometry.grid import Grid, cropped, is_empty, mask_on

_CUT_OFF = "Part of the contour lies outside the CT and was left out."


def read_contour(
    path: str | PathLike[str], ct: Scan | None = None, structure: str | None = None
) -> Contour:
    """Read `structure`, by default the esophagus, from an RTSTRUCT or a label image.

    With `ct`, the mask is on its grid.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the contour's file")
    try:
        if is_dicom(path):
            source = StructureSet(path)
            return from_structure_set(source, anatomy.find_structure(source.names, structure), ct)
        contour = read_label(path, structure)
    except UnknownStructureError as error:
        raise UnknownStructureError(f"{path}: {error}") from None
    return on_grid(contour, ct.grid) if ct else contour


def from_structure_set(source: StructureSet, index: int, ct: Scan | Series | None) -> Contour:
    """One structure on the CT's grid.

    A `Series` needs no pixels, and gives a mask on just the rows and columns around the structure.
    """
    roi = source.roi(index)
    if not roi.polygons:
        raise UnknownStructureError(f"{roi.name!r} has no closed contours")
    series, notes = ct.series if isinstance(ct, Scan) else ct, []
    if series:
        source.check_belongs_to(series, index)
        if source.names_another_series(series):
            notes.append("The contour was drawn on another series in the same frame of reference.")
    grid = ct.grid if ct else source.grid_without_ct(roi)
    mask, cut_off = rasterise(roi, _around(roi, grid) if isinstance(ct, Series) else grid)
    if cut_off and is_empty(mask):
        raise InputError(f"{roi.name!r} in {source.path} lies outside the CT")
    notes += [_CUT_OFF] if cut_off else []
    if ct is None:
        notes.append("Without the CT, the contour was sampled on 1 mm pixels.")
    return Contour(
        mask,
        roi.name,
        automatic=roi.automatic or anatomy.is_marked_automatic(roi.name),
        coded_as_esophagus=roi.coded_as_esophagus,
        colour=roi.colour,
        roi_type=roi.roi_type,
        frame_of_reference=roi.frame_of_reference,
        notes=tuple(notes),
    )


def _around(roi: Roi, grid: Grid) -> Grid:
    indices = grid.to_indices(np.concatenate(roi.polygons))[:, :2]
    start = np.clip(indices.min(axis=0) - 2, 0, np.subtract(grid.size[:2], 1)).astype(int)
    stop = np.clip(indices.max(axis=0) + 4, 1, grid.size[:2]).astype(int)
    return grid.part([*start, 0], [*stop, grid.size[2]])


def on_grid(contour: Contour, grid: Grid) -> Contour:
    """The contour on a CT's grid, with a note of anything that this changed."""
    if Grid.of(contour.mask).matches(grid):
        return replace(contour, mask=grid.image(sitk.GetArrayViewFromImage(contour.mask)))
    voxels, notes = mask_on(contour.mask, grid), list(contour.notes)
    if not is_empty(contour.mask):
        if not voxels.any():
            raise InputError(f"the contour {contour.name!r} lies outside the CT")
        box, _ = cropped(contour.mask)
        corners = grid.to_indices(box.corners())
        if (corners < -0.5).any() or (corners + 0.5 > grid.size).any():
            notes.append(_CUT_OFF)
        if not grid.shares_lattice(box):
            notes.append("The mask was resampled to the CT's grid.")
    return replace(contour, mask=grid.image(voxels), notes=tuple(notes))
