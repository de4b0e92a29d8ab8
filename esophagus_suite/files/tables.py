"""Tables as people and spreadsheets save them."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import dropwhile
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import charset_normalizer
import pandas as pd

from esophagus_suite.errors import InputError
from esophagus_suite.files.output import atomically

LARGEST_MB = 50

type _Rows = Iterable[tuple[int, Sequence[object]]]
"""Each row's cells, after the number that an editor shows beside it."""

_SEPARATORS = ",;\t|"
_FORMULA = r"'*[=+\-@\t\r]"
_NOT_GIVEN = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null"}


def read_table(path: Path, *required: str | tuple[str, ...]) -> pd.DataFrame:
    """A CSV or xlsx file's cells as text, indexed by line, with `column_key`s as columns.

    The header is the first row that names every required column, or one of a tuple of them.
    Nothing is taken for a number here, so that case 007 stays itself: see `numbers`.
    """
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    if path.stat().st_size > LARGEST_MB * 2**20:
        raise InputError(f"{path} is over {LARGEST_MB} MB, too large for a table of cases")
    if path.suffix.lower() in {".xls", ".ods", ".numbers"}:
        raise InputError(f"{path} cannot be read; save it as .xlsx or .csv")
    wanted = [(names,) if isinstance(names, str) else names for names in required]
    is_workbook = path.suffix.lower() in {".xlsx", ".xlsm"}
    sheets = _sheets(path) if is_workbook else [_csv_rows(path, wanted)]
    tables = [table for rows in sheets if (table := list(_from_header(rows, wanted)))]
    if not tables:
        names = ", ".join(" or ".join(names[:2]) for names in wanted)
        raise InputError(f"{path} has no row that names the columns it needs: {names}")
    if len(tables) > 1:
        raise InputError(f"{path} has {len(tables)} sheets with these columns; keep one")
    return _frame(path, tables[0])


def column_key(heading: str) -> str:
    """`Patient ID` is `patient_id`, and `Dice (%)` is `dice_percent`."""
    return "_".join(re.findall(r"[^\W_]+", heading.casefold().replace("%", " percent ")))


def is_given(cells: pd.Series) -> pd.Series:
    """False where a cell is empty or says that there is no value."""
    return ~cells.str.casefold().isin(_NOT_GIVEN)


def numbers(cells: pd.Series, path: Path) -> pd.Series:
    """A column of scores or measures, with either decimal mark; 85 % is 0.85, and no value NaN.

    Not for values that reach the thousands, whose separator would pass for a decimal mark.
    """
    text = cells[is_given(cells)].str.normalize("NFKC")
    text = text.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")
    values = pd.to_numeric(text.str.rstrip("% "), errors="coerce").astype(float)
    if len(unread := values.index[values.isna()]):
        line = unread[0]
        raise InputError(f"{path}, line {line}: {cells.name} {cells[line]!r} is not a number")
    return values.where(~text.str.endswith("%"), values / 100).reindex(cells.index)


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write a CSV file in which no text can become a spreadsheet's formula."""

    def guarded(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell

    safe = frame.rename(columns=guarded)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = pd.Series(map(guarded, safe[name]), safe.index, dtype=object)
    with atomically(path) as draft:
        safe.to_csv(draft, index=False, encoding="utf-8-sig")  # Excel needs the mark


def _csv_rows(path: Path, wanted: list[tuple[str, ...]]) -> _Rows:
    """Split by the separator that gives the earliest header, and then the widest."""
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_path(path, cp_isolation=encodings, threshold=1).best()
    lines = StringIO(str(text or ""), newline=None).readlines()
    headers = {
        separator: header
        for separator in _SEPARATORS
        if (header := next(_from_header(_split(lines, separator, path), wanted), None))
    }
    if not headers:
        return []
    separator = min(headers, key=lambda each: (headers[each][0], -len(headers[each][1])))
    first, _ = headers[separator]
    # A lenient reader runs an unclosed quote on through the rows below. A strict one does not,
    # but it also minds a space after a closing quote.
    trimmed = (re.sub('" +', '"', line) for line in lines[first - 1 :])
    list(_split(trimmed, separator, path, first, strict=True))
    return _split(lines, separator, path)


def _split(
    lines: Iterable[str], separator: str, path: Path, first: int = 1, *, strict: bool = False
) -> _Rows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a quote is not closed at the end of its cell"
        ) from None


def _sheets(path: Path) -> list[_Rows]:
    import openpyxl

    try:
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            shown = [sheet for sheet in book if sheet.sheet_state == "visible"]
            return [list(enumerate(sheet.iter_rows(values_only=True), 1)) for sheet in shown]
    except (BadZipFile, KeyError, ParseError):
        raise InputError(f"{path} is not an Excel workbook, or is damaged or locked") from None


def _from_header(rows: _Rows, wanted: list[tuple[str, ...]]) -> Iterator[tuple[int, list[str]]]:
    def is_title(row: tuple[int, list[str]]) -> bool:
        keys = set(map(column_key, row[1]))
        return not all(keys.intersection(names) for names in wanted)

    texts = ((line, list(map(_text, cells))) for line, cells in rows)
    return dropwhile(is_title, (row for row in texts if any(row[1])))


def _text(cell: object) -> str:
    text = unicodedata.normalize("NFC", "" if cell is None else str(cell))
    text = text.replace("\N{NO-BREAK SPACE}", " ").strip().strip("\u200b\ufeff")
    return re.sub(f"^'(?={_FORMULA})", "", text)


def _frame(path: Path, rows: list[tuple[int, list[str]]]) -> pd.DataFrame:
    (_, header), *body = rows
    keys = [column_key(heading) for heading in header]
    named = {key: place for place, key in enumerate(keys) if key}
    if twice := [key for place, key in enumerate(keys) if key and named[key] != place]:
        raise InputError(f"{path} has two columns called {twice[0]}; keep one")
    last = max(named.values(), default=0)
    cells_by_line = {}
    for line, cells in body:
        if any(cells[last + 1 :]):
            raise InputError(
                f"{path}, line {line}: more cells than the header has names; "
                "name every column, and put quotes around a value that holds the separator"
            )
        padded = cells + [""] * len(header)
        if list(map(column_key, padded[: len(keys)])) != keys:  # joined tables repeat the header
            cells_by_line[line] = [padded[place] for place in named.values()]
    return pd.DataFrame(cells_by_line.values(), list(cells_by_line), list(named), dtype=str)
