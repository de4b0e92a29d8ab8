"""Reading priors from files and case folders."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import SimpleITK as sitk

from esophagus_suite.dicom.datasets import is_dicom, is_export
from esophagus_suite.dicom.exports import open_drawn
from esophagus_suite.errors import InputError
from esophagus_suite.files.case_folders import find_exports
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.contours import ContourSource, contour_in
from esophagus_suite.files.images import image_stem, read_image
from esophagus_suite.files.label_images import LabelImage
from esophagus_suite.files.scans import Scan
from esophagus_suite.files.survey import ContourFile, ct_among, images_among
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.priors.label_maps import LabelMap, header_table
from esophagus_suite.priors.priors import Candidate, Priors, attach

_OWN_FOLDER = "structures"
_FOLDERS = ("segmentations", "totalsegmentator")
_MAPS = ("labels", "segmentation", "totalsegmentator")  # how their names begin


def read_priors(
    source: Path | Case,
    ct: Scan | None,
    wanted: Iterable[str],
    *,
    labels: str | None = None,
    absent: Iterable[str] = (),
) -> Priors:
    """Read the `wanted` structures from a contour file, a label map, a folder of masks or a case.

    `labels` is TotalSegmentator's version, "v1" or "v2", for a map that does not tell it.
    """
    sources: Iterable[Sequence[Candidate]]
    if isinstance(source, Case):
        folder = None if source.export.shares_folder else source.folder
        sources = _in_case(folder, source.export.contour_files, ct, labels)
    elif not source.exists():
        raise InputError(f"{source} does not exist")
    elif is_export(source):
        sources = _in_case(source, _contour_files(source), ct, labels)
    else:
        sources = [_in_file(source, ct, labels)]
    return attach(sources, ct.image if ct else None, wanted, absent)


def own_grid(source: Path) -> Grid:
    """The grid of a label map, or of the images in a folder."""
    paths = [source] if image_stem(source) else _all_images(source)
    if not paths:
        raise InputError(f"{source} has no grid of its own; give --ct")
    return Grid.of(read_image(ct_among(paths) or paths[0]))


def _contour_files(folder: Path) -> Sequence[ContourFile]:
    exports = find_exports(folder.resolve())
    contoured = [each for each in exports if each.contour_files]
    if not (contoured or _all_images(folder) or any(each.series for each in exports)):
        raise InputError(f"{folder} holds no masks, label map or structure set")
    if len(contoured) > 1:
        raise InputError(f"{folder} holds structure sets of {len(contoured)} scans; give one")
    if contoured and contoured[0].problem:
        raise InputError(contoured[0].problem)
    return contoured[0].contour_files if contoured else ()


def _in_case(
    folder: Path | None, contour_files: Sequence[ContourFile], ct: Scan | None, labels: str | None
) -> Iterator[list[Candidate]]:
    """The clinic's own contours, the approved and latest first; then TotalSegmentator's."""
    inner, images = (_inner_folders(folder), _images_in(folder)) if folder else ({}, {})
    if _OWN_FOLDER in inner:
        yield _masks(_images_in(inner[_OWN_FOLDER]))
    for file in contour_files:
        if file.approval != "REJECTED":
            yield _named(open_drawn(file.file), ct)
    maps = [path for name, path in images.items() if name.lower().startswith(_MAPS)]
    if len(maps) > 1:
        raise InputError(f"{folder} holds {len(maps)} label maps; give the one with the priors")
    yield from (_in_file(path, ct, labels) for path in maps)
    yield from (_masks(_images_in(inner[name])) for name in _FOLDERS if name in inner)
    yield _masks(images)


def _all_images(case: Path) -> list[Path]:
    folders = [case, *_inner_folders(case).values()]
    return [path for folder in folders for path in _images_in(folder).values()]


def _inner_folders(folder: Path) -> dict[str, Path]:
    folders = {path.name.lower(): path for path in sorted(folder.glob("*/"))}
    return {name: path for name, path in folders.items() if name in (_OWN_FOLDER, *_FOLDERS)}


def _images_in(folder: Path) -> dict[str, Path]:
    return images_among(sorted(folder.glob("[!.]*")))


def _in_file(path: Path, ct: Scan | None, labels: str | None) -> list[Candidate]:
    if is_dicom(path):
        return _named(open_drawn(path), ct)
    image = read_image(path)
    if image.HasMetaDataKey("Segment0_Name"):
        return _named(LabelImage(path), None)
    label_map, names = LabelMap(image, str(path)), header_table(path, image)
    if not names and labels is None and len(label_map.ids) <= 1:
        names = dict.fromkeys([0, *label_map.ids], image_stem(path) or path.stem)
    return label_map.candidates(names or label_map.totalsegmentator_names(labels))


def _masks(files: dict[str, Path]) -> list[Candidate]:
    def read(path: Path) -> sitk.Image:
        if len((source := LabelImage(path)).names) > 1:
            raise InputError(f"{path} has several labels, but is named as one structure")
        return source.contour(0).mask

    return [Candidate(name, partial(read, path)) for name, path in files.items()]


def _named(source: ContourSource, ct: Scan | None) -> list[Candidate]:
    def read(index: int) -> sitk.Image:
        # A series alone spares the memory of masks of the whole scan.
        return contour_in(source, index, (ct.series or ct) if ct else None).mask

    return [Candidate(name, partial(read, index)) for index, name in enumerate(source.names)]
