"""Reading structures from any contour file."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import SimpleITK as sitk

from esophagus_suite import anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.dicom.datasets import is_dicom, is_export, locate
from esophagus_suite.dicom.exports import DicomExport, open_drawn
from esophagus_suite.dicom.segmentation import Segmentation
from esophagus_suite.dicom.series import Series
from esophagus_suite.dicom.structure_set import StructureSet
from esophagus_suite.errors import InputError, UnknownStructureError
from esophagus_suite.files.label_images import LabelImage
from esophagus_suite.files.scans import Scan, series_of
from esophagus_suite.geometry.grid import Grid, cropped, is_empty, mask_on

type ContourSource = StructureSet | Segmentation | LabelImage
"""Each has a `path` and the `names` of its structures."""

_CUT_OFF = "Part of the contour lies outside the CT and was left out."
_OTHER_SERIES = "The contour was drawn on another series in the same frame of reference."


def read_contour(
    path: str | PathLike[str], ct: Scan | Series | None = None, structure: str | None = None
) -> Contour:
    """Read `structure`, by default the esophagus, from an RTSTRUCT, a SEG or a label image.

    With `ct`, the mask is on its grid; with a `Series`, it may be on a part of it.
    """
    source = open_contours(Path(path), ct)
    return contour_in(source, find_in(source, structure), ct)


def read_pair(
    paths: tuple[Path, Path], ct: Scan | Series | None, structures: tuple[str | None, str | None]
) -> list[Contour]:
    """Two contours to compare. Without a CT, outlines are sampled on the other's voxels."""
    sources = [open_contours(path, ct) for path in paths]
    indices = list(map(find_in, sources, structures))
    contours = [contour_in(each, index, ct) for each, index in zip(sources, indices, strict=True)]
    outlined = {i: each for i, each in enumerate(sources) if isinstance(each, StructureSet)}
    if ct is None and outlined:
        moved = max(outlined, key=lambda i: contours[i].mask.GetSpacing()[0])  # the coarser
        lattice = Grid.of(contours[1 - moved].mask)
        contours[moved] = from_structure_set(outlined[moved], indices[moved], None, lattice)
    return contours


def open_contours(path: Path, ct: Scan | Series | None = None) -> ContourSource:
    """A contour file, or the only one in a folder or zip that was drawn on `ct`."""
    file = locate(path)
    if is_export(path):
        return DicomExport(path).only_drawn(series_of(ct))
    return open_drawn(file) if file is not path or is_dicom(path) else LabelImage(path)


def find_in(source: ContourSource, structure: str | None) -> int:
    """The index of `structure`, by default the esophagus, among `source.names`."""
    try:
        if isinstance(source, LabelImage):
            return source.find(structure)
        if isinstance(source, Segmentation) and structure is None and len(source.names) == 1:
            return 0
        return anatomy.find_structure(source.names, structure)
    except UnknownStructureError as error:
        raise UnknownStructureError(f"{source.path}: {error}") from None


def contour_in(source: ContourSource, index: int, ct: Scan | Series | None = None) -> Contour:
    """One of a file's structures, on the grid of `ct` if there is one."""
    if isinstance(source, StructureSet):
        return from_structure_set(source, index, ct)
    contour, series = source.contour(index), series_of(ct)
    if series and isinstance(source, Segmentation):
        source.check_belongs_to(series)
        contour = _on_series(on_grid(contour, series.grid), source, series)
    return on_grid(contour, ct.grid).noting(*ct.notes) if ct else contour


def from_structure_set(
    source: StructureSet, index: int, ct: Scan | Series | None, lattice: Grid | None = None
) -> Contour:
    """One structure on the CT's grid; without a CT, on `lattice` or a grid of its own.

    A `Series` needs no pixels, and gives a mask on just the rows and columns around the structure.
    """
    roi, series, notes = source.roi(index), series_of(ct), []
    if not roi.polygons:
        raise UnknownStructureError(f"{roi.name!r} in {source.path} has no closed contours")
    if series:
        source.check_belongs_to(series, roi.frame_of_reference)
        grid = roi.columns_of(series.grid)
    elif ct:
        grid = ct.grid
    else:
        grid = roi.own_grid(source.slice_mm)
        grid = lattice.extended_over(grid) if lattice and _has_planes_of(lattice, grid) else grid
        voxel = " x ".join(f"{mm:.3g}" for mm in grid.spacing)
        notes.append(f"Without the CT, the outlines were sampled on voxels of {voxel} mm.")
    raster = roi.rasterise(grid)
    if raster.cut_off and not raster.voxels.any():
        raise InputError(f"{roi.name!r} in {source.path} lies outside the CT")
    notes += [_CUT_OFF] * raster.cut_off
    if raster.moved_mm > max(grid.spacing) / 4 and not (series and series.uneven):
        notes.append(
            f"Outlines lay up to {raster.moved_mm:.1f} mm off the slices that they went to."
        )
    if roi.open_contours:
        notes.append(f"Open outlines enclose nothing and were left out: {roi.open_contours}.")
    contour = Contour(
        grid.image(raster.voxels),
        roi.name,
        automatic=roi.automatic or anatomy.is_marked_automatic(roi.name),
        made_by=roi.made_by,
        coded_as_esophagus=roi.coded_as_esophagus,
        colour=roi.colour,
        roi_type=roi.roi_type,
        frame_of_reference=roi.frame_of_reference,
        notes=tuple(notes),
    )
    if not series:
        return contour
    contour = _on_series(contour, source, series)
    return on_grid(contour, ct.grid) if isinstance(ct, Scan) else contour


def on_grid(contour: Contour, grid: Grid) -> Contour:
    """The contour on a CT's grid, with a note of anything that this changed."""
    if Grid.of(contour.mask) == grid:
        return contour
    if Grid.of(contour.mask).matches(grid):
        return replace(contour, mask=grid.image(sitk.GetArrayViewFromImage(contour.mask)))
    voxels, notes = mask_on(contour.mask, grid), []
    if not is_empty(contour.mask):
        if not voxels.any():
            raise InputError(f"the contour {contour.name!r} lies outside the CT")
        box, _ = cropped(contour.mask)
        if not grid.holds(box.corners()):
            notes.append(_CUT_OFF)
        if not grid.shares_lattice(box):
            notes.append("The mask was resampled to the CT's grid.")
    return replace(contour, mask=grid.image(voxels)).noting(*notes)


def _has_planes_of(lattice: Grid, axial: Grid) -> bool:
    """Whether a lattice is axial and has a slice in each plane of `axial`, and no other."""
    step = lattice.to_indices(axial.to_points([0, 0, 1])) - lattice.to_indices(axial.origin)
    return abs(abs(lattice.direction[8]) - 1) < 1e-6 and bool(abs(abs(step[2]) - 1) < 0.01)


def _on_series(contour: Contour, source: StructureSet | Segmentation, series: Series) -> Contour:
    if series.uneven:  # what is drawn on a thick slice holds for all the thin ones that replace it
        voxels = sitk.GetArrayViewFromImage(contour.mask)[series.nearest_slices]
        contour = replace(contour, mask=Grid.of(contour.mask).image(voxels))
    return contour.noting(*series.notes, *[_OTHER_SERIES] * source.names_another_series(series))
