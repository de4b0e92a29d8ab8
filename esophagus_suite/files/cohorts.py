"""A cohort is a folder of cases: DICOM exports, or an image `ct` with a folder `structures`."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import SimpleITK as sitk

from esophagus_suite import anatomy
from esophagus_suite.contour import Contour
from esophagus_suite.dicom.datasets import File, files_in, read_dataset
from esophagus_suite.dicom.exports import DicomExport, open_drawn
from esophagus_suite.dicom.series import Series
from esophagus_suite.errors import InputError, UnknownStructureError
from esophagus_suite.files import case_table
from esophagus_suite.files.case_folders import Export, find_exports
from esophagus_suite.files.case_table import Row, first_of, folded, observer_key
from esophagus_suite.files.contours import contour_in, find_in, open_contours
from esophagus_suite.files.scans import Scan, check_hounsfield_units, read_ct
from esophagus_suite.files.survey import ContourFile, ct_among, images_among, walk
from esophagus_suite.progress import Progress, silent


@dataclass(frozen=True)
class Case:
    """`name`, `patient` and `observer` may name people: keep them out of logs and models."""

    folder: Path  # or a zip
    name: str = ""  # unique in its cohort
    patient: str = field(default="", repr=False)  # the same for two scans of one patient
    sex: str = ""  # as the table, or else DICOM, spells it
    observer: str = field(default="", repr=False)
    columns: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    found: Export | None = field(default=None, compare=False, repr=False)

    @cached_property
    def export(self) -> Export:
        exports = [self.found] if self.found else find_exports(self.folder)
        if len(exports) != 1:
            raise InputError(f"{self.folder} holds {len(exports)} cases, not one")
        return exports[0]

    def files(self) -> list[Path]:
        """All that the case is read from."""
        series, own = self.export.series, self.export.has_images or not self.export.shares_folder
        folders = [self.folder] if own else []
        files = [each.path for each in self.export.contour_files]
        if series and series.slices:
            files += series.slices
        elif series and not (folders and series.folder.is_relative_to(self.folder)):
            folders.append(series.folder)
        files += (path for top in folders for _, paths in walk(top, {}) for path in paths)
        return list(dict.fromkeys(files))

    @property
    def ct_file(self) -> Path | None:
        return ct_among(sorted(self.folder.glob("[!.]*"))) if self.export.has_images else None

    @property
    def has_ct(self) -> bool:
        return bool(self.export.series or self.ct_file)

    def read_series(self) -> Series | None:
        """The DICOM CT's headers, without its pixels; None for a case with no such CT."""
        self._check_sound()
        if not self.export.series or self.ct_file:
            return None
        # Unless a structure set names it, the series that was sampled may be one of several.
        uid = self.export.series.uid
        named = any(uid in each.drawn_on for each in self.export.contour_files)
        return DicomExport(self.folder, self._dicom_files()).series(uid if named else None)

    def read_ct(self) -> Scan:
        if series := self.read_series():
            scan = Scan(series.read_image(), series)
            check_hounsfield_units(scan.image, str(self.folder))
            return scan
        return read_ct(self.ct_file or self.folder)

    def read_contour(self, ct: Scan | Series | None, structures: Sequence[str] = ()) -> Contour:
        """The union of those of `structures` that the case has; by default, its esophagus.

        A union needs a `Scan`, so that its parts share a grid.
        """
        self._check_sound()
        source = self.contour_file(structures)
        for rival in self.export.contour_files:
            if rival != source:
                read_dataset(rival.file)  # one that is cut short may have lost its approval
        parts, missing = [], None
        wanted: Sequence[str | None] = structures
        for structure in wanted or [None]:
            try:
                parts.append(self._read_structure(ct, structure, source))
            except UnknownStructureError as error:
                missing = error
        if missing and not parts:
            raise missing
        union = parts[0]
        for part in parts[1:]:
            automatic = union.automatic or part.automatic
            union = replace(union, mask=sitk.Or(union.mask, part.mask), automatic=automatic)
        return replace(union, notes=(*union.notes, *self._choice(source)))

    def contour_file(self, structures: Sequence[str] = ()) -> ContourFile | None:
        """Of the structure sets that have one of `structures`: the approved, then the latest."""
        files = () if self._masks() else self.export.contour_files
        holding = (each for each in files if _has_any(each.names, structures))
        return next(holding, files[0] if files else None)

    def _check_sound(self) -> None:
        if self.export.problem:
            raise InputError(self.export.problem)

    def _dicom_files(self) -> Iterator[File]:
        for path in self.files():
            yield from files_in(path) if path.suffix.lower() == ".zip" else [path]

    def _masks(self) -> dict[str, Path]:
        inner = self.folder.glob("*/") if self.export.has_images else ()
        folders = [path for path in inner if path.name.lower() == "structures"]
        return images_among(sorted(folders[0].glob("[!.]*"))) if folders else {}

    def _read_structure(
        self, ct: Scan | Series | None, structure: str | None, source: ContourFile | None
    ) -> Contour:
        if masks := self._masks():
            path = list(masks.values())[_find(list(masks), structure)]
            return contour_in(mask := open_contours(path), find_in(mask, None), ct)
        if source is None:
            raise InputError(f"{self.folder} holds no structure set for its CT")
        return contour_in(open_drawn(source.file), _find(source.names, structure), ct)

    def _choice(self, taken: ContourFile | None) -> list[str]:
        files = self.export.contour_files
        if taken is None or len(files) == 1:
            return []
        rivals, approved = files[files.index(taken) + 1 :], taken.approval == "APPROVED"
        if not rivals:
            which = "the only one"
        elif rivals[0].precedence == taken.precedence:
            which = "the first of equal date and status"
        elif rivals[0].precedence[0] == taken.precedence[0]:
            which = "the latest approved one" if approved else "the latest one"
        else:
            which = "the approved one" if approved else "the one not rejected"
        passed_over = " with this structure" if taken != files[0] else ""
        return [f"Of {len(files)} structure sets, {which}{passed_over} was taken."]


@dataclass(frozen=True)
class Cohort:
    folder: Path
    cases: list[Case]
    table: Path | None
    unmatched: list[tuple[int, str]]  # the table's rows that mean no case: line and key


def find_cases(cohort: Path) -> list[Case]:
    return read_cohort(cohort).cases


def read_cohort(folder: Path, table: Path | None = None, progress: Progress = silent) -> Cohort:
    """The cases in a folder tree, joined with `table` or else with the cohort's own."""
    if not (folder.is_dir() or (folder.is_file() and folder.suffix.lower() == ".zip")):
        raise InputError(
            f"{folder} is not a folder" if folder.exists() else f"{folder} does not exist"
        )
    root = folder.resolve()
    if not (exports := find_exports(root, progress)):
        raise InputError(f"{folder} holds no case folders")
    names = _names(exports, root)
    rows: list[Row] = [{} for _ in exports]
    unmatched: list[tuple[int, str]] = []
    if table := table or case_table.table_in(root):
        keys = [
            ([name, *_aliases(export, root)], export.patient.id)
            for name, export in zip(names, exports, strict=True)
        ]
        rows, unmatched = case_table.join_table(table, keys)
    cases = [
        Case(
            export.folder,
            name,
            patient,
            sex=first_of(row, case_table.SEX_COLUMNS) or export.patient.sex,
            observer=first_of(row, case_table.OBSERVER_COLUMNS),
            columns=row,
            found=export,
        )
        for export, name, patient, row in zip(
            exports, names, _patients(exports, rows), rows, strict=True
        )
    ]
    return Cohort(root, _with_observers(cases), table, unmatched)


def safe_name(text: str) -> str:
    """Text as one file or folder name that every system takes."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", text)


def _find(names: Sequence[str], structure: str | None) -> int:
    """Of a person's esophagus and a model's beside it, the person's."""
    drawn = [name if not anatomy.is_marked_automatic(name) else "" for name in names]
    by_hand = structure is None and any(map(anatomy.is_esophagus, drawn))
    return anatomy.find_structure(drawn if by_hand else names, structure)


def _has_any(names: Sequence[str], structures: Sequence[str]) -> bool:
    wanted = {structure.casefold() for structure in structures}
    esophagus = not structures or any(map(anatomy.is_esophagus, structures))
    return any(
        name.casefold() in wanted or (esophagus and anatomy.is_esophagus(name)) for name in names
    )


def _names(exports: list[Export], root: Path) -> list[str]:
    """Folders' names, or their paths where names repeat; patients' IDs in a shared folder."""

    def path(export: Export) -> Path:
        below = export.folder.relative_to(root)
        if export.shares_folder and export.patient.id:
            return below / safe_name(export.patient.id)
        return below if below.name else Path(root.name or "case")

    paths = [path(export) for export in exports]
    distinct = len({each.name.casefold() for each in paths}) == len(set(paths))
    names, seen = [], Counter[str]()
    for each in paths:
        name = each.name if distinct else each.as_posix()
        seen[name.casefold()] += 1
        names.append(name if (count := seen[name.casefold()]) == 1 else f"{name} ({count})")
    return names


def _aliases(export: Export, root: Path) -> list[str]:
    """What else a table may call a case: any folder on the way to its files."""
    below = (export.innermost or export.folder).relative_to(root)
    paths = [each.as_posix() for each in (below, *below.parents[:-1])]
    return [*below.parts, *paths, *([below.stem] if below.suffix.lower() == ".zip" else [])]


def _patients(exports: list[Export], rows: list[Row]) -> list[str]:
    """The table's word, for the unlisted scans of a listed patient too; else the DICOM ID."""
    listed = [folded(first_of(row, case_table.PATIENT_COLUMNS)) for row in rows]
    ids = [folded(export.patient.id) for export in exports]
    by_id = {known: said for known, said in zip(ids, listed, strict=True) if known and said}
    return [
        said or by_id.get(known) or known or str(export.folder)
        for export, known, said in zip(exports, ids, listed, strict=True)
    ]


def _with_observers(cases: list[Case]) -> list[Case]:
    """One spelling for each observer. DICOM's are used only where no table names any."""
    if not any(case.observer for case in cases):
        sources = [case.contour_file() for case in cases]
        cases = [
            replace(case, observer=" ".join(source.observer.replace("^", " ").split()))
            if source
            else case
            for case, source in zip(cases, sources, strict=True)
        ]
    spellings: dict[str, str] = {}
    return [
        replace(
            case,
            observer=spellings.setdefault(observer_key(case.observer), case.observer),
        )
        for case in cases
    ]
