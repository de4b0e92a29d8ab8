"""An evaluation as a page, as lines for the terminal, and as JSON."""

import json
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from esophagus_suite.cohort import evaluation_summary as summarise
from esophagus_suite.cohort.evaluation import Evaluation
from esophagus_suite.cohort.evaluation_case import WHOLE, Status
from esophagus_suite.pictures.disagreement import roughness_against_dice_figure
from esophagus_suite.pictures.plots import box_figure
from esophagus_suite.reports.pages import shown, write_page

_NAMES = {
    "dice": "Dice",
    "hd95_mm": "HD95, mm",
    "mean_surface_distance_mm": "Mean surface distance, mm",
    "surface_dice": "Surface Dice at 2 mm",
    "added_path_length_mm": "Added path length, mm",
    "outline_deviation_mm": "Outline deviation",
    "edge_roughness": "Edge roughness",
}


def case_counts(result: Evaluation) -> dict[str, int]:
    whole = result.whole

    def cases(rows: pd.Series) -> int:
        return whole.loc[rows, "case"].nunique()

    return {
        "cases": whole["case"].nunique(),
        "in_summary": result.counted["case"].nunique(),
        "trained_on": cases(whole["trained_on"]),
        "no_prediction": cases(whole["status"] == Status.NO_PREDICTION),
        "left_out": cases(whole["status"] == Status.LEFT_OUT),
        "failed": cases(whole["status"] == Status.FAILED),
    }


def evaluation_fields(result: Evaluation) -> dict[str, object]:
    fields: dict[str, object] = {**case_counts(result), "notes": result.notes}
    for name, table in _tables(result).items():
        fields[name] = json.loads(table.to_json(orient="records"))  # NaN becomes null
    return fields


def evaluation_lines(result: Evaluation) -> dict[str, object]:
    counts, tables = case_counts(result), _tables(result)
    lines: dict[str, object] = {
        key.replace("_", " ").capitalize(): n
        for key, n in counts.items()
        if n or key == "in_summary"
    }
    for row in tables["summary"].to_dict("records"):
        lines[f"Model {row['model']}"] = (
            f"mean Dice {_with_interval(row['mean_dice'], row['mean_dice_ci'], '.3f')}, "
            f"median {row['median_dice']:.3f}; median HD95 {shown(row['median_hd95_mm'], '.1f')} mm"
        )
    for row in tables["differences"].to_dict("records"):
        if row["metric"] == "dice":
            gap = _with_interval(row["mean"], row["interval"], "+.3f")
            lines[f"{row['model']} minus {row['minus']}"] = f"Dice {gap}, p {shown(row['p'], 'p')}"
    return lines


def write_evaluation_report(
    result: Evaluation, path: Path, template: str = "evaluation_report.html", **more: object
) -> None:
    counted, whole = result.counted_whole, result.whole
    tables = {
        name: table.replace({"metric": _NAMES, "measure": _NAMES})
        for name, table in _tables(result).items()
    }
    by_case = counted.set_index(["model", "case"])
    write_page(
        template,
        path,
        result=result,
        counts=case_counts(result),
        several=whole["model"].nunique() > 1,
        boxes=_boxes(summarise.by_patient(counted), "model"),
        groups=[each for name in result.groupings if (each := _by_group(counted, name))],
        scatter=roughness_against_dice_figure(counted),
        worst=[(key[0], by_case.loc[key], source) for key, source in result.pictures.items()],
        problems=whole[whole["status"] != Status.SCORED],
        scored=whole[whole["dice"].notna()],
        **tables,
        **more,
    )


def _with_interval(value: float, interval: object, style: str) -> str:
    return f"{value:{style}}" + (f" ({shown(interval, style)})" if interval else "")


def _tables(result: Evaluation) -> dict[str, pd.DataFrame]:
    whole, counted = result.counted_whole, result.counted
    return {
        "summary": summarise.summary(whole),
        "differences": summarise.differences(whole),
        "regions": summarise.summary(counted[counted["region"] != WHOLE], "region"),
        "failures": summarise.failure_shares(whole),
        "roughness": summarise.roughness_against_dice(whole),
    }


def _boxes(patients: pd.DataFrame, group: str) -> Figure:
    return box_figure(patients["dice"], patients[group], "Dice")


def _by_group(counted: pd.DataFrame, name: str) -> dict[str, object] | None:
    known = counted[counted[name] != ""]
    if known[name].nunique() < 2:
        return None
    models = [
        (model, _boxes(summarise.by_patient(part, name), name), summarise.dice_tests(part, name))
        for model, part in known.groupby("model")
    ]
    return {"name": name, "table": summarise.summary(known, name), "models": models}
