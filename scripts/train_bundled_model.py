"""Train a bundled model with `esophagus-suite train`. Run it again to resume.

    python scripts/train_bundled_model.py esophagus DATA WORK [--hold-out CASE] [--steps N...]
    python scripts/train_bundled_model.py neck-target DATA WORK

DATA holds the public cases that docs/model.md lists. The last folder written in WORK is the model.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import public_cohorts
from completed_necks import TARGETS

from esophagus_suite.cli.main import main as esophagus_suite
from esophagus_suite.files.output import atomically

ESOPHAGUS_STEPS, ESOPHAGUS_BATCH = (5000, 7000, 6500, 2400), 4  # round 1 is on contours alone
NECK_TARGET_STEPS, NECK_TARGET_BATCH = (6600, 7500, 5000), 2
NECK_ORGANS = "SpinalCord,Brainstem,Esophagus,Larynx,Mandible,LeftParotid,RightParotid"
NECK_TARGET_IS = (
    "An average treated head-and-neck volume, high-dose region and set-up margin included. "
    "It knows neither the tumour's site, side nor stage."
)

type Round = tuple[Path, list[object]]


def _written(folder: Path, write: Callable[[Path, Path], None], data: Path) -> Path:
    if not folder.exists():
        with atomically(folder) as draft:
            write(data, draft)
    return folder


def esophagus_rounds(
    data: Path, work: Path, hold_out: str | None, lengths: Sequence[int]
) -> Iterator[Round]:
    """Each round labels the unlabelled scans for the next."""
    cohorts = _written(work / "esophagus-cohorts", public_cohorts.write_esophagus_cohorts, data)
    folder = work / (f"without-{hold_out}" if hold_out else "esophagus")
    experts = {Path(case).name: data / case for case in public_cohorts.EXPERT_CASES}
    validation = experts.pop(hold_out) if hold_out else data / "chest-validation"
    for number, steps in enumerate(lengths, 1):
        options: list[object] = [*experts.values(), cohorts / "neck", "--validation", validation]
        options += ["--without-organ", cohorts / "heads", "--without-organ", cohorts / "abdomen"]
        options += ["--steps", steps, "--batch", ESOPHAGUS_BATCH, "--seed", number]
        if number > 1:
            options += ["--init", folder / f"round-{number - 1}"]
            options += ["--unlabelled", data / "chest-unlabelled"]
        yield folder / f"round-{number}", options


def neck_target_rounds(data: Path, work: Path) -> Iterator[Round]:
    """Each round fine-tunes the one before, the last on necks with a skull and a chest."""
    cohorts = _written(work / "neck-target-cohorts", public_cohorts.write_neck_target_cohorts, data)
    folder = work / "neck-target"
    necks = data / "neck/train", data / "neck/train", cohorts / "completed"
    for earlier, (steps, cohort) in enumerate(zip(NECK_TARGET_STEPS, necks, strict=True)):
        options: list[object] = [cohort, "--validation", data / "neck/validation"]
        options += ["--without-organ", cohorts / "trunks", "--structure", ",".join(TARGETS)]
        options += ["--encoding", "mi", "--prior-set", NECK_ORGANS, "--optional-priors"]
        options += ["--name", "zNeckTarget^AI", "--description", NECK_TARGET_IS]
        options += ["--steps", steps, "--batch", NECK_TARGET_BATCH, "--seed", earlier]
        if earlier:
            options += ["--init", folder / f"round-{earlier}"]
        yield folder / f"round-{earlier + 1}", options


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["esophagus", "neck-target"])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument(
        "--hold-out",
        choices=[Path(case).name for case in public_cohorts.EXPERT_CASES],
        help="keep this expert case from every round, for benchmarks/accuracy.py",
    )
    parser.add_argument(
        "--steps", type=int, nargs="+", default=ESOPHAGUS_STEPS, help="of each esophagus round"
    )
    options = parser.parse_args()
    data, work = options.data, options.work
    rounds = (
        esophagus_rounds(data, work, options.hold_out, options.steps)
        if options.model == "esophagus"
        else neck_target_rounds(data, work)
    )
    terms = ["--credit", public_cohorts.CREDIT, "--licence", public_cohorts.LICENCE]
    for output, arguments in rounds:
        command = ["train", *map(str, [*arguments, *terms, "-o", output])]
        if not output.exists() and (status := esophagus_suite(command)):
            return status
    return 0


if __name__ == "__main__":
    sys.exit(main())
