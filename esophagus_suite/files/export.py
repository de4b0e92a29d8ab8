"""Writing a contour in the format that its file name asks for."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from esophagus_suite import PRODUCT
from esophagus_suite.contour import Contour
from esophagus_suite.dicom.datasets import is_dicom, read_dataset
from esophagus_suite.dicom.new_objects import save
from esophagus_suite.dicom.series import Series
from esophagus_suite.dicom.series_writer import write_series
from esophagus_suite.dicom.structure_set import StructureSet
from esophagus_suite.errors import InputError
from esophagus_suite.files.contours import on_grid, open_contours
from esophagus_suite.files.label_images import is_our_mask, write_label
from esophagus_suite.files.output import atomically, check_new_folder, check_output_file
from esophagus_suite.files.scans import Scan, decoded, series_of
from esophagus_suite.geometry.grid import Grid, is_empty

SUFFIXES = (".dcm", ".seg.dcm", ".nii", ".nii.gz", ".nrrd", ".seg.nrrd")
_LONGEST_NAME = 64  # DICOM's limit


def check_destination(path: Path, inputs: Sequence[Path | None] = ()) -> None:
    """Refuse an output that cannot or must not be written, before any work is spent on it."""
    if not path.name.lower().endswith(SUFFIXES):
        raise InputError(f"cannot tell a format from {path}; end it in {', '.join(SUFFIXES)}")
    check_output_file(path, inputs)
    if not path.exists() or not path.stat().st_size:
        return
    if is_dicom(path):
        _check_replaceable(path, inputs)
    elif _is_dicom_name(path) or not is_our_mask(path):
        raise InputError(f"{path} exists and is not a mask from {PRODUCT}; choose another output")


def _check_replaceable(path: Path, inputs: Sequence[Path | None]) -> None:
    old = read_dataset(path)
    if old.get("Manufacturer") != PRODUCT or old.get("Modality") not in ("RTSTRUCT", "SEG"):
        raise InputError(f"{path} is a DICOM file from elsewhere; choose another output")
    if old.get("ApprovalStatus", "UNAPPROVED") != "UNAPPROVED":
        raise InputError(f"{path} has been reviewed; choose another output")
    # Ours is the last structure. Any before it must still be in the set that they came from.
    *others, last = old.get("StructureSetROISequence") or [None]
    copied = {
        each.ReferencedSOPInstanceUID for each in old.get("PredecessorStructureSetSequence", [])
    }
    files = (each for each in inputs if each and each.is_file() and is_dicom(each))
    kept = not others or any(read_dataset(each).get("SOPInstanceUID") in copied for each in files)
    if not kept or (last and not str(last.get("ROIDescription")).startswith(PRODUCT)):
        raise InputError(f"{path} holds other structures too; choose another output")


def check_name(name: str) -> None:
    fits = 0 < len(name.strip().encode()) <= _LONGEST_NAME
    if not fits or "\\" in name or not name.isprintable():
        raise InputError(
            f"{name!r} cannot name a structure: use 1 to {_LONGEST_NAME} plain characters, "
            "and no backslash"
        )


def check_references(
    path: Path, ct: Scan | Series | None, add_to: Path | None, write_ct: Path | None
) -> None:
    """Refuse a DICOM output that would have no CT series to refer to, or two."""
    kind = "a DICOM SEG" if _is_segmentation_name(path) else "an RTSTRUCT"
    if add_to and (_is_segmentation_name(path) or not _is_dicom_name(path)):
        raise InputError("--add-to needs an RTSTRUCT (.dcm) as the output")
    if not _is_dicom_name(path):
        if write_ct:
            raise InputError(
                "--write-ct needs an RTSTRUCT (.dcm) or a SEG (.seg.dcm) as the output"
            )
    elif ct is None:
        raise InputError(f"{kind} must refer to its CT; give --ct")
    elif write_ct:
        if add_to:
            raise InputError("an existing structure set cannot refer to a new CT series")
        check_new_folder(write_ct)
    elif series_of(ct) is None:
        raise InputError(
            f"{kind} must refer to a DICOM series, and this CT is not one; "
            "add --write-ct DIR to write it as a new series"
        )


def write_contour(
    contour: Contour,
    path: str | PathLike[str],
    ct: Scan | Series | None = None,
    *,
    add_to: Path | None = None,
    write_ct: Path | None = None,
) -> None:
    """Write `contour` on the grid of `ct`.

    An RTSTRUCT is a new one or a copy of `add_to`. It, or a SEG, refers to the CT's DICOM series or
    to a new one that is written to the folder `write_ct`.
    """
    path = Path(path)
    check_destination(path, [add_to])
    check_name(contour.name)
    check_references(path, ct, add_to, write_ct)
    # DICOM takes its geometry from the CT, so a header's rounding is not worth a copy of the mask.
    if ct is not None and not (_is_dicom_name(path) and ct.grid.matches(Grid.of(contour.mask))):
        contour = on_grid(contour, ct.grid)
    if ct is None or not _is_dicom_name(path):
        write_label(contour, path)
    elif is_empty(contour.mask):
        raise InputError(f"the contour {contour.name!r} is empty")
    elif write_ct:
        _write_with_new_series(contour, path, decoded(ct), write_ct)
    else:
        series = series_of(ct)
        assert series is not None
        _write_dicom(contour, path, series, add_to)


def _is_dicom_name(path: Path) -> bool:
    return path.suffix.lower() == ".dcm"


def _is_segmentation_name(path: Path) -> bool:
    return path.name.lower().endswith(".seg.dcm")


def _write_with_new_series(contour: Contour, path: Path, ct: Scan, folder: Path) -> None:
    with atomically(folder) as new_ct:
        series = write_series(ct.image, new_ct)
        inside = path.resolve().is_relative_to(folder.resolve())
        target = new_ct / path.resolve().relative_to(folder.resolve()) if inside else path
        _write_dicom(replace(contour, frame_of_reference=""), target, series)


def _write_dicom(contour: Contour, path: Path, series: Series, add_to: Path | None = None) -> None:
    if not (series.frame_of_reference and series.header.get("StudyInstanceUID")):
        raise InputError("the CT names no frame of reference or study for the output to cite")
    if contour.frame_of_reference not in ("", series.frame_of_reference):
        raise InputError("the contour belongs to another CT: the frames of reference differ")
    # Both writers are slow to import.
    if _is_segmentation_name(path):
        from esophagus_suite.dicom.segmentation_writer import build_segmentation

        dataset = build_segmentation(contour, series)
    else:
        from esophagus_suite.dicom.structure_set_writer import build_structure_set

        dataset = build_structure_set(contour, series, _structure_set(add_to, series))
    with atomically(path) as draft:
        save(dataset, draft)


def _structure_set(add_to: Path | None, series: Series) -> StructureSet | None:
    source = add_to and open_contours(add_to, series)
    if source is None or isinstance(source, StructureSet):
        return source
    raise InputError(f"{add_to} is not a structure set (RTSTRUCT) to add to")
