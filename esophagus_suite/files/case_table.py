"""The cohort's own table, `cases.csv` or `cases.xlsx`, and which case each of its rows means."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from esophagus_suite.errors import InputError

type Row = dict[str, str]

FOLDER_COLUMNS = ("case", "folder", "case_id", "case_name", "folder_name")
PATIENT_COLUMNS = ("patient", "patient_id", "patientid", "mrn")
SEX_COLUMNS = ("sex", "gender", "patient_sex", "patientsex")
OBSERVER_COLUMNS = ("observer", "physician")


def table_in(cohort: Path) -> Path | None:
    names = {f"cases.{suffix}" for suffix in ("csv", "tsv", "xlsx", "xlsm", "xls", "ods")}
    files = sorted(cohort.iterdir()) if cohort.is_dir() else []
    tables = [path for path in files if path.name.lower() in names]
    if len(tables) > 1:
        raise InputError(f"{cohort} holds both {tables[0].name} and {tables[1].name}; keep one")
    return tables[0] if tables else None


def first_of(row: Mapping[str, str], columns: Sequence[str]) -> str:
    return next((row[column] for column in columns if row.get(column)), "")


def folded(text: str) -> str:
    """Without what typing varies: letter case, spacing and the direction of slashes."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\\", "/").casefold().split())


def observer_key(name: str) -> str:
    """The same for `Dr. Li`, `dr li` and DICOM's `Dr^Li`."""
    return folded(re.sub(r"[.,^]", " ", name))


def join_table(
    path: Path, keys: Sequence[tuple[Sequence[str], str]]
) -> tuple[list[Row], list[tuple[int, str]]]:
    """Each case's row, given its folders' names (its own first) and its patient's ID.

    Also the line and key of each row that means no case. A row for a case outweighs one for its
    patient or for a folder above it.
    """
    from esophagus_suite.files.tables import is_given, read_table

    table = read_table(path, (FOLDER_COLUMNS[0], "patient_id", *FOLDER_COLUMNS, *PATIENT_COLUMNS))
    by_name = _Index([(names[0], case) for case, (names, _) in enumerate(keys)])
    by_folder = _Index([(name, case) for case, (names, _) in enumerate(keys) for name in names])
    by_patient = _Index([(patient, case) for case, (_, patient) in enumerate(keys) if patient])

    claims: dict[int, dict[int, tuple[int, Row]]] = defaultdict(dict)
    unmatched = []
    given = table.where(table.apply(is_given), "") if len(table) else table
    for line, cells in zip(given.index, given.to_dict("records"), strict=True):
        row = {str(column): cell for column, cell in cells.items()}
        name, patient = first_of(row, FOLDER_COLUMNS), first_of(row, PATIENT_COLUMNS)
        searches = [(by_name, name), (by_folder, name), (by_patient, name), (by_patient, patient)]
        searches += [(by_folder, patient)]
        if name and patient:  # the patient's other scans have rows of their own
            searches = searches[:3]
        for rank, (index, key) in enumerate(searches):
            if cases := index.find(key, f"{path}, line {line}"):
                for case in cases:
                    earlier, other = claims[case].setdefault(rank, (line, row))
                    if _content(other) != _content(row):
                        raise InputError(f"{path}: lines {earlier} and {line} differ on one case")
                break
        else:
            unmatched.append((line, name or patient))
    if unmatched and not claims:
        raise InputError(f"no row of {path} names a case's folder or its patient ID")
    rows = [
        claims[case][min(claims[case])][1] if case in claims else {} for case in range(len(keys))
    ]
    return rows, unmatched


def _content(row: Row) -> Row:
    return {column: folded(cell) for column, cell in row.items() if column not in FOLDER_COLUMNS}


class _Index:
    """Finds cases by a key as it was typed, or as a spreadsheet left it: 00123 as 123."""

    def __init__(self, entries: Sequence[tuple[str, int]]) -> None:
        self._cases: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for key, case in entries:
            self._cases[self._loose(key)][key].add(case)

    def find(self, key: str, place: str) -> set[int]:
        spellings = self._cases.get(self._loose(key), {}) if key else {}
        if key in spellings:
            return spellings[key]
        if len(spellings) > 1:
            raise InputError(f"{place} could mean several cases; spell it as its folder or ID is")
        return next(iter(spellings.values()), set())

    @staticmethod
    def _loose(key: str) -> str:
        return re.sub(r"^0*(\d+)([.,]0)?$", r"\1", folded(key).strip("/"))
