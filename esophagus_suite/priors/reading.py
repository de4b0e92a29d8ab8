"""Reading priors from files and case folders."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import SimpleITK as sitk

from esophagus_suite.dicom.datasets import is_dicom, structure_sets_in
from esophagus_suite.dicom.structure_set import StructureSet
from esophagus_suite.errors import InputError, UnknownStructureError
from esophagus_suite.files.contours import from_structure_set, read_contour
from esophagus_suite.files.images import image_stem, read_image
from esophagus_suite.files.scans import Scan
from esophagus_suite.priors.label_maps import LabelMap, header_table
from esophagus_suite.priors.priors import Candidate, Priors, attach

_FOLDERS = ("structures", "segmentations", "totalsegmentator")
_MAPS = ("totalsegmentator", "labels", "segmentation")


def read_priors(
    source: Path,
    ct: Scan | None,
    wanted: Iterable[str],
    *,
    labels: str | None = None,
    absent: Iterable[str] = (),
) -> Priors:
    """Read the `wanted` structures from a label map, an RTSTRUCT, a folder of masks or a case.

    `labels` is TotalSegmentator's version, "v1" or "v2", for a map that does not tell it.
    """
    if not source.exists():
        raise InputError(f"{source} does not exist")
    sources = _in_folder(source, ct, labels) if source.is_dir() else [_in_file(source, ct, labels)]
    return attach(sources, ct.image if ct else None, wanted, absent)


def _in_folder(folder: Path, ct: Scan | None, labels: str | None) -> Iterator[list[Candidate]]:
    """The clinic's own contours come before TotalSegmentator's."""
    inner = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    if "structures" in inner:
        yield _masks_in(inner["structures"])
    structure_sets = [Path(each.filename) for each in structure_sets_in(folder)]
    maps = [
        path
        for path in sorted(folder.iterdir())
        if (image_stem(path) or "").lower().startswith(_MAPS)
    ]
    for paths, kind in ((structure_sets, "structure sets"), (maps, "label maps")):
        if len(paths) > 1:
            raise InputError(f"{folder} holds {len(paths)} {kind}; give the one with the priors")
        yield from (_in_file(path, ct, labels) for path in paths)
    yield from (_masks_in(inner[name]) for name in _FOLDERS[1:] if name in inner)
    yield _masks_in(folder)


def _masks_in(folder: Path) -> list[Candidate]:
    files = ((image_stem(path), path) for path in sorted(folder.glob("[!.]*")))
    return [Candidate(name, partial(_read_mask, path)) for name, path in files if name]


def _read_mask(path: Path) -> sitk.Image:
    return read_contour(path).mask


def _in_file(path: Path, ct: Scan | None, labels: str | None) -> list[Candidate]:
    if is_dicom(path):
        source = StructureSet(path)
        return [
            Candidate(name, partial(_read_roi, source, index, ct))
            for index, name in enumerate(source.names)
        ]
    image = read_image(path)
    label_map = LabelMap(image, str(path))
    names = header_table(path, image)
    if not names and labels is None and len(label_map.ids) <= 1:
        names = dict.fromkeys(label_map.ids, image_stem(path) or path.stem)
    return label_map.candidates(names or label_map.totalsegmentator_names(labels))


def _read_roi(source: StructureSet, index: int, ct: Scan | None) -> sitk.Image | None:
    try:
        return from_structure_set(source, index, ct).mask
    except UnknownStructureError:  # named, but never drawn
        return None
