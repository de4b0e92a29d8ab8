"""Reading anyone's table of Dice scores for the fairness check."""

from contextlib import suppress
from dataclasses import dataclass
from math import inf
from pathlib import Path

import pandas as pd

from esophagus_suite.errors import InputError
from esophagus_suite.files.case_table import PATIENT_COLUMNS, SEX_COLUMNS
from esophagus_suite.files.tables import column_key, is_given, numbers, read_table

SEX, SEXES = "sex", ("male", "female")

_CASE = ("case", "case_id", "patient", "patient_id", "id")
_DICE = ("dice", "dsc", "dice_score", "dice_percent", "dsc_percent", "dice_score_percent")
_SPELLINGS = {
    "male": "m male man men männlich homme masculin masculino maschio",
    "female": "f w female woman women weiblich femme féminin femenino femmina",
    "": "o u d x ? other unknown diverse divers",
}
SEX_BY_SPELLING = {word: sex for sex, words in _SPELLINGS.items() for word in words.split()}
_YES = {"true", "yes", "1", "wahr", "vrai"}
_MOST_NUMBERED_GROUPS, _MOST_GROUPS = 12, 30


@dataclass(frozen=True)
class Scores:
    by: str
    table: pd.DataFrame
    """A row for each patient, model and region, with its group (a category), dice and hd95_mm."""
    notes: tuple[str, ...] = ()


def read_scores(path: Path, by: str = SEX) -> Scores:
    """Columns case, dice and `by`; optional are model, region, hd95_mm, patient and trained_on."""
    by = column_key(by)
    grouping = tuple(dict.fromkeys([by, *SEX_COLUMNS])) if by in SEX_COLUMNS else (by,)
    cells = read_table(path, _CASE, grouping, _DICE)
    notes = []

    def column(*names: str) -> pd.Series:
        return next((cells[name] for name in names if name in cells), pd.Series("", cells.index))

    def leave_out(rows: pd.Series, reason: str) -> None:
        nonlocal cells
        if len(lines := cells.index[rows]):
            cells = cells.drop(lines)
            notes.append(f"Left out {_counted(lines)} {reason}.")

    leave_out(column("trained_on").str.casefold().isin(_YES), "that the model was trained on")
    leave_out(~is_given(column(*_DICE)), "without a Dice score")
    if SEX in grouping:
        groups = _sexes(column(*grouping), path)
        leave_out(groups.isna(), "whose sex is not given as male or female")
    else:
        groups = _groups(cells[by], column(*_CASE), path)
        leave_out(groups.isna(), f"whose {by} is not given")
    if cells.empty:
        raise InputError(" ".join([f"{path} has no row to compare.", *notes]))

    case, patient = column(*_CASE), column(*PATIENT_COLUMNS)
    table = pd.DataFrame(
        {
            "case": case,
            "patient": patient.where(is_given(patient), case),
            "model": _one_spelling(column("model")),
            "region": _one_spelling(column("region")),
            "group": groups.dropna(),
            "dice": _fractions(column(*_DICE), path),
            "hd95_mm": numbers(column("hd95_mm", "hd95").str.removesuffix("mm"), path),
        }
    )
    _check_cases(table, by, path)
    if table["patient"].nunique() < table["case"].nunique():
        notes.append("A patient's several cases count as one, with their mean score.")
    # An empty prediction has no distance, and is worse than any that has.
    table["hd95_mm"] = table["hd95_mm"].mask(table["hd95_mm"].isna() & (table["dice"] == 0), inf)
    for name in ("model", "region"):
        table[name] = pd.Categorical(table[name], table[name].unique())
    patients = table.groupby(["model", "region", "patient", "group"])[["dice", "hd95_mm"]].mean()
    return Scores(by, patients.reset_index(), tuple(notes))


def _counted(lines: pd.Index) -> str:
    if len(lines) == 1:
        return f"1 row (line {lines[0]})"
    return f"{len(lines)} rows (lines {', '.join(map(str, lines[:5]))}{' ...' * (len(lines) > 5)})"


def _one_spelling(cells: pd.Series) -> pd.Series:
    return cells.groupby(_folded(cells)).transform("first")


def _folded(cells: pd.Series) -> pd.Series:
    return cells.str.normalize("NFKC").str.casefold().str.rstrip(".")


def _sexes(cells: pd.Series, path: Path) -> pd.Series:
    sexes = _folded(cells[is_given(cells)]).map(SEX_BY_SPELLING)
    if len(lines := sexes.index[sexes.isna()]):
        raise InputError(
            f"{path}, line {lines[0]}: cannot tell the sex {cells[lines[0]]!r}; "
            "write M, F, other or unknown"
        )
    return sexes[sexes != ""].astype(pd.CategoricalDtype(list(SEXES))).reindex(cells.index)


def _groups(cells: pd.Series, cases: pd.Series, path: Path) -> pd.Series:
    """A column's values; a measure such as age is cut in two at its median."""
    groups = _one_spelling(cells).where(is_given(cells))
    if groups.nunique() > _MOST_NUMBERED_GROUPS:
        with suppress(InputError):
            values = numbers(cells, path)
            median = values.groupby(cases).first().median()
            halves = {False: f"up to {median:g}", True: f"over {median:g}"}
            groups = (values > median).map(halves).where(values.notna())
    if not 2 <= groups.nunique() <= _MOST_GROUPS:
        raise InputError(
            f"{path}: a comparison takes 2 to {_MOST_GROUPS} groups, "
            f"and {cells.name} has {groups.nunique()}"
        )
    return groups.astype("category")


def _fractions(cells: pd.Series, path: Path) -> pd.Series:
    dice = numbers(cells, path)
    bare = dice[~cells.str.endswith("%")]
    if len(large := bare.index[bare.between(1, 100, inclusive="right")]):
        small = bare.index[bare.between(0, 1, inclusive="right")]
        if len(small) and not str(cells.name).endswith("percent"):
            raise InputError(
                f"{path}: Dice is {cells[small[0]]} on line {small[0]} and {cells[large[0]]} on "
                f"line {large[0]}; use one unit, or call the column 'Dice (%)' if it is per cent"
            )
        dice[bare.index] /= 100
    if len(lines := dice.index[(dice < 0) | (dice > 1)]):
        raise InputError(f"{path}, line {lines[0]}: {cells[lines[0]]} is no Dice score")
    return dice.round(12)  # so that 85.3 % is the very number 0.853, and ties stay ties


def _check_cases(table: pd.DataFrame, by: str, path: Path) -> None:
    first_group = table.groupby("case")["group"].transform("first")
    for fault, rows in {
        "the case has no name": table["case"] == "",
        "the case has another row for this model and region": table.duplicated(
            ["case", "model", "region"]
        ),
        f"the case has another {by} on an earlier line": table["group"] != first_group,
    }.items():
        if rows.any():
            raise InputError(f"{path}, line {rows.idxmax()}: {fault}")
