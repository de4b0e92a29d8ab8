"""What runs in a worker process. It imports no Slicer."""

import io
import pickle
import sys
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

import SimpleITK as sitk

from esophagus_suite.cli.console import progress_bars
from esophagus_suite.cli.parser import build_parser
from esophagus_suite.errors import InputError, OrganNotFoundError
from esophagus_suite.files.scans import Scan
from esophagus_suite.models.fallback import segment_with_fallback
from esophagus_suite.models.pipeline import Segmentation
from esophagus_suite.priors.priors import Priors
from esophagus_suite.priors.reading import read_priors
from esophagus_suite.priors.totalsegmentator import run_totalsegmentator

REQUEST, RESULT = "request.pickle", "result.pickle"


@dataclass(frozen=True)
class CommandResult:
    status: int  # 1 if some cases of a batch failed
    output: str


@dataclass(frozen=True)
class FairnessView:
    lines: list[str]  # the verdict, then the notes
    rows: list[dict[str, str]]
    plot_png: bytes


class _WatchedLog(io.TextIOWrapper):
    """Someone is watching, so progress bars are drawn as often as on a terminal."""

    def isatty(self) -> bool:
        return True


def main(folder_name: str) -> None:
    sys.stderr = _WatchedLog(sys.stderr.buffer, "utf-8", "replace", line_buffering=True)
    folder = Path(folder_name)
    with (folder / REQUEST).open("rb") as request:
        work, arguments = pickle.load(request)
    try:
        answer = work(*arguments)
    except (InputError, OSError) as error:
        answer = InputError(str(error))
    except OrganNotFoundError as error:
        answer = OrganNotFoundError(str(error))
    (folder / RESULT).write_bytes(pickle.dumps(answer))


def segment(
    ct: sitk.Image, model: str, device: str, priors: Priors | None, margin_mm: float | None
) -> Segmentation:
    with progress_bars() as progress:
        return segment_with_fallback(
            ct, model, device, progress, priors=priors, margin_mm=margin_mm
        )


def find_priors(ct: sitk.Image, wanted: Sequence[str], fast: bool) -> Priors:
    with tempfile.TemporaryDirectory() as scratch, progress_bars() as progress:
        run_totalsegmentator(ct, wanted, Path(scratch, "masks"), fast=fast, progress=progress)
        return read_priors(Path(scratch, "masks"), Scan(ct), wanted)


def check_fairness(scores: Path, by: str) -> FairnessView:
    # These need packages that Slicer has only once the check has been asked for.
    from esophagus_suite.cohort import fairness, fairness_scores
    from esophagus_suite.reports.fairness_report import fairness_figure, fairness_rows

    result, picture = fairness.check_fairness(fairness_scores.read_scores(scores, by)), io.BytesIO()
    fairness_figure(result).savefig(picture, format="png", dpi=80)
    lines = [result.summary, *result.scores.notes]
    return FairnessView(lines, fairness_rows(result), picture.getvalue())


def run_command(arguments: Sequence[str]) -> CommandResult:
    options = build_parser().parse_args(arguments)
    with redirect_stdout(io.StringIO()) as output:
        status = import_module(f"esophagus_suite.cli.{options.command}").run(options)
    return CommandResult(status, output.getvalue())
