"""A fairness check as a table, a figure and a page, the same in the terminal and in Slicer."""

from pathlib import Path

from matplotlib.figure import Figure

from esophagus_suite.cohort.fairness import Fairness, Gaps
from esophagus_suite.cohort.statistics import Interval
from esophagus_suite.pictures.plots import draw_boxes
from esophagus_suite.reports.pages import shown, write_page

_MOST_COLUMNS = 5


def fairness_rows(result: Fairness) -> list[dict[str, str]]:
    """Each model's and region's figures under their headings. Dice and its gaps are in per cent."""
    rows = [_row(gaps) for gaps in result.groups]
    used = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    return [{heading: row[heading] for heading in used} for row in rows]


def fairness_figure(result: Fairness) -> Figure:
    """Box plots of Dice by group, one for each model and region."""
    table = result.scores.table
    parts = table.groupby(["model", "region"])
    width = max(2.3, 0.8 * table["group"].nunique())
    columns = table["region"].nunique() if table["region"].nunique() > 1 else len(parts)
    columns = max(1, min(columns, _MOST_COLUMNS, int(12 / width)))
    rows = -(-len(parts) // columns)
    figure = Figure(figsize=(1 + width * columns, 3 * rows), layout="constrained")
    for place, (names, part) in enumerate(parts):
        axes = figure.add_subplot(rows, columns, place + 1, sharey=next(iter(figure.axes), None))
        draw_boxes(axes, 100 * part["dice"], part["group"], "" if place % columns else "Dice, %")
        axes.set_title("\n".join(filter(None, map(str, names))), size=10, parse_math=False)
    return figure


def fairness_section(result: Fairness) -> dict[str, object]:
    """What `findings` in fairness_parts.html takes."""
    return {"result": result, "rows": fairness_rows(result), "figure": fairness_figure(result)}


def write_fairness_report(result: Fairness, path: Path) -> None:
    write_page("fairness_report.html", path, fairness=fairness_section(result))


def _row(gaps: Gaps) -> dict[str, str]:
    sides = gaps.first, gaps.second
    distances = [side.median_hd95_mm for side in sides]
    return {
        "Model": gaps.model or "",
        "Region": gaps.region or "",
        "Cases": ", ".join(f"{side.cases} {side.name}" for side in sides),
        "Median Dice, %": ", ".join(_points(side.median_dice) for side in sides),
        "Median HD95, mm": ""
        if distances == [None, None]
        else ", ".join(shown(mm, ".1f") for mm in distances),
        "AGD, points": _gap(gaps.agd, gaps.agd_ci, gaps.agd_p),
        "MGD, points": _gap(gaps.mgd, gaps.mgd_ci, gaps.mgd_p),
        "QD, points": _gap(gaps.qd, gaps.qd_ci, gaps.qd_p),
        "QD without bias": _points(gaps.qd_no_bias),
        "Adjusted p": shown(gaps.adjusted_p, "p"),
        "Verdict": f"{gaps.verdict}: lower for {gaps.lower}" if gaps.lower else str(gaps.verdict),
    }


def _points(fraction: float | None) -> str:
    return shown(None if fraction is None else 100 * fraction, "z.1f")


def _gap(gap: float | None, interval: Interval | None, p: float | None) -> str:
    if interval is None:
        return _points(gap)
    return f"{_points(gap)} ({' to '.join(map(_points, interval))}), p {shown(p, 'p')}"
