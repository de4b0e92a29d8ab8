"""Scoring models on a cohort, by case and body region."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import pandas as pd

from esophagus_suite.cohort.batch import Outcome, Result, Work, Workers, model_stamp, run_batch
from esophagus_suite.cohort.evaluation_case import WHOLE, Scoring, Status
from esophagus_suite.cohort.fairness_scores import SEX_BY_SPELLING
from esophagus_suite.cohort.labels import case_labels, observer_labels, without_paths
from esophagus_suite.errors import InputError
from esophagus_suite.files.case_table import OBSERVER_COLUMNS
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.tables import column_key
from esophagus_suite.models.card import read_card
from esophagus_suite.priors.regions import REGIONS
from esophagus_suite.progress import Progress, silent

WORST_SHOWN = 5

_FIGURES = [
    *("dice", "hd95_mm", "mean_surface_distance_mm", "surface_dice", "surface_dice_1mm"),
    *("surface_dice_3mm", "added_path_length_mm", "volume_cc", "reference_volume_cc"),
]
_SHAPES = [
    prefix + name
    for prefix in ("", "reference_")
    for name in ("length_mm", "edge_roughness", "outline_deviation_mm")
]
_OUTCOME = ["model", "region", "status", "reason", "trained_on", "reference"]
_TAKEN = {"case", "label", "patient", "scan", "note", "notes", *_OUTCOME, *_FIGURES, *_SHAPES}

type Row = dict[str, object]


@dataclass(frozen=True)
class Evaluation:
    rows: pd.DataFrame = field(repr=False)
    """A row for each case and model with the region `whole`, and one for each body region."""
    groupings: tuple[str, ...]
    notes: tuple[str, ...] = ()
    pictures: Mapping[tuple[str, str], str] = field(default_factory=dict, repr=False)
    """Of the worst cases, by model and case."""

    @property
    def scores(self) -> pd.DataFrame:
        """The rows that have a score, as the fairness check takes them."""
        return self.rows[self.rows["dice"].notna()].drop(columns=["label", *_SHAPES])

    @property
    def whole(self) -> pd.DataFrame:
        return self.rows[self.rows["region"] == WHOLE]

    @property
    def cases(self) -> pd.DataFrame:
        """A row for each case. What differs for a second model is in columns named `second_`."""
        parts = [part.drop(columns="region") for _, part in self.whole.groupby("model")]
        if len(parts) == 1:
            return parts[0]
        own = ["model", "status", "reason", *_FIGURES[:-1], *_SHAPES[:3]]
        return parts[0].join(parts[1].set_index("case")[own].add_prefix("second_"), on="case")

    @property
    def counted(self) -> pd.DataFrame:
        """The rows of the cases that every model was scored on and none trained on."""
        unfit = self.rows["dice"].isna() | self.rows["trained_on"]
        return self.rows[~unfit.groupby(self.rows["case"]).transform("any")]

    @property
    def counted_whole(self) -> pd.DataFrame:
        return self.counted.loc[lambda rows: rows["region"] == WHOLE]

    @property
    def has_failures(self) -> bool:
        return bool(self.rows["status"].isin([Status.FAILED, Status.NO_PREDICTION]).any())


@dataclass(frozen=True)
class Scorer:
    """Scores models on some of a cohort's cases. `output` keeps the finished ones."""

    cases: Sequence[Case]
    output: Path
    columns: Sequence[str] = ()  # of the cohort's table, to carry over and group by
    names: bool = False
    workers: Workers | None = None
    progress: Progress = silent

    def described(self) -> dict[Case, Row]:
        """Who each case is. Patients are numbered, and observers too unless names are wanted."""
        patients = {
            name: f"P{n}" for n, name in enumerate(dict.fromkeys(c.patient for c in self.cases), 1)
        }
        labels = case_labels(self.cases, names=self.names)
        observers = observer_labels(self.cases, names=self.names)
        own = self._own_columns()
        return {
            case: {
                "case": case.name,
                "label": label,
                "patient": patients[case.patient],
                "sex": SEX_BY_SPELLING.get(case.sex.casefold()) or case.sex,
                "observer": observer,
            }
            | {key: case.columns.get(key, "") for key in own}
            for case, label, observer in zip(self.cases, labels, observers, strict=True)
        }

    def rows(self, name: str, scoring: Scoring, cases: Sequence[Case]) -> list[Row]:
        described, rows = self.described(), []
        learnt = set(read_card(scoring.model).training.get("scans", []))
        for outcome in self.run(scoring.score, f"Scoring {name}", scoring, cases):
            failure: Result = {"status": Status.FAILED, "reason": outcome.error}
            result = dict(outcome.result or failure)
            for key in {"reason", "note"} & set(result):
                result[key] = self.discreet(result[key], outcome.case)
            regions = result.pop("regions", {WHOLE: {}})
            who = described[outcome.case] | {
                "model": name,
                "trained_on": result.get("scan") in learnt,
            }
            rows += [who | result | {"region": region} | each for region, each in regions.items()]
        return rows

    def evaluation(self, rows: list[Row], notes: Sequence[str] = ()) -> Evaluation:
        own = self._own_columns()
        who = ["case", "label", "patient", "sex", "observer", *own]
        table = pd.DataFrame(rows, columns=[*who, *_OUTCOME, *_FIGURES, *_SHAPES])
        table = table.astype(dict.fromkeys(_FIGURES + _SHAPES, float))
        table["model"] = pd.Categorical(table["model"], table["model"].unique())
        table["region"] = pd.Categorical(table["region"], [WHOLE, *REGIONS])
        table["patient"] = _joined(table["patient"], pd.Series([row.get("scan") for row in rows]))
        # A model has half seen a patient's other scans, and two models need the same cases.
        table["trained_on"] = table.groupby("patient")["trained_on"].transform("any")
        remarks = dict.fromkeys(f"{row['label']}: {row['note']}" for row in rows if "note" in row)
        return Evaluation(table, ("reference", "sex", "observer", *own), (*notes, *remarks))

    def run(self, work: Work, task: str, scoring: Scoring, cases: Sequence[Case]) -> list[Outcome]:
        settings = asdict(scoring) | {"weights": model_stamp(scoring.model)}
        # A GPU has not the memory for a worker on every core.
        workers = self.workers or Workers()
        if scoring.device == "cuda" and not workers.count:
            workers = Workers(1, workers.scheduler)
        return run_batch(work, cases, self.output, settings, workers, self.progress, task)

    def discreet(self, message: str, case: Case) -> str:
        return message if self.names or not message else without_paths(message, case)

    def _own_columns(self) -> list[str]:
        always = {"sex", "observer"}
        if not any(case.columns.get("observer") for case in self.cases):
            always.update(OBSERVER_COLUMNS)  # the observers, whose names must not be copied
        keys = [key for key in dict.fromkeys(map(column_key, self.columns)) if key not in always]
        for key in keys:
            if key in _TAKEN:
                raise InputError(f"the results have a column {key} of their own; rename yours")
            if not any(key in case.columns for case in self.cases):
                raise InputError(f"the cohort has no table with a column {key}")
        return keys


def _joined(patients: pd.Series, scans: pd.Series) -> pd.Series:
    """Patients who share a scan are one, as when each observer has a copy of it."""
    for _, holders in scans.groupby(scans):
        if len(same := patients[holders.index].unique()) > 1:
            patients = patients.mask(patients.isin(same), same[0])
    return patients


def evaluate(
    models: Mapping[str, Scoring], scorer: Scorer, notes: Sequence[str] = ()
) -> Evaluation:
    """Score one model or two on all the cases, and picture the worst of each."""
    rows = [row for name, each in models.items() for row in scorer.rows(name, each, scorer.cases)]
    unrecorded = [
        f"{name} does not record its training scans, so any among these are not marked."
        for name, scoring in models.items()
        if not read_card(scoring.model).training.get("scans")
    ]
    result = scorer.evaluation(rows, [*notes, *unrecorded])
    cases, counted, pictures = {case.name: case for case in scorer.cases}, result.counted_whole, {}
    for name, scoring in models.items():
        worst = counted[counted["model"] == name].nsmallest(WORST_SHOWN, "dice")["case"]
        for each in scorer.run(
            scoring.picture, f"Picturing {name}", scoring, [cases[key] for key in worst]
        ):
            pictures[name, each.case.name] = each.result.get("source", "")
    return replace(result, pictures=pictures)
