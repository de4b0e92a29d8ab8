"""Running TotalSegmentator for just the structures that are needed."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

import SimpleITK as sitk

from esophagus_suite.errors import InputError
from esophagus_suite.files.output import atomically, check_new_folder
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.priors.label_ids import NAMES_BY_ID
from esophagus_suite.priors.names import organ_named
from esophagus_suite.progress import Progress, silent

_TOTAL = "total"
# Only tasks that need no licence.
TASKS = {
    _TOTAL: tuple(NAMES_BY_ID["v2"].values()),
    "head_glands_cavities": tuple(
        f"{organ}_{side}"
        for organ in ("eye", "eye_lens", "optic_nerve", "parotid_gland", "submandibular_gland")
        for side in ("left", "right")
    ),
    "craniofacial_structures": ("mandible",),
}
_SETTINGS = {
    "totalseg_id": "",
    "send_usage_stats": False,
    "prediction_counter": 0,
    "statistics_disclaimer_shown": True,
}


def classes_for(wanted: Iterable[str]) -> dict[str, list[str]]:
    """The tasks to run, each with those of its classes that make up the wanted structures."""
    members = [member for name in wanted for member in organ_named(name).members]
    organs = {each for member in members for each in (member, *member.parts)}
    chosen = {
        task: [name for name in classes if organ_named(name) in organs]
        for task, classes in TASKS.items()
    }
    return {task: classes for task, classes in chosen.items() if classes}


def run_totalsegmentator(
    ct: sitk.Image,
    wanted: Iterable[str],
    folder: Path,
    *,
    fast: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> None:
    """Write a mask for each class to the new `folder`. A task's first run downloads its weights."""
    check_new_folder(folder)
    if not (tasks := classes_for(wanted)):
        raise InputError("TotalSegmentator's free tasks give none of the structures")
    program = _program()
    with tempfile.TemporaryDirectory(prefix="esophagus-") as name, atomically(folder) as draft:
        scratch = Path(name)
        draft.mkdir()
        # A new image, so that no header text goes with it into the masks.
        sitk.WriteImage(Grid.of(ct).image(sitk.GetArrayViewFromImage(ct)), scratch / "ct.nii")
        environment = _private_settings(scratch)
        for done, (task, classes) in enumerate(tasks.items()):
            progress("TotalSegmentator", done / len(tasks))
            options = ["--task", task, "--device", "cpu" if device == "cpu" else "gpu"]
            if task == _TOTAL:  # the others take neither option
                options += ["--fast"] * fast + ["--roi_subset", *classes]
            _run([*program, "-i", scratch / "ct.nii", "-o", scratch / task, *options], environment)
            for file in (f"{each}.nii.gz" for each in classes):
                if not (scratch / task / file).is_file():
                    raise InputError(f"TotalSegmentator wrote no {file}; version 2 is needed")
                shutil.copyfile(scratch / task / file, draft / file)
        progress("TotalSegmentator", 1)


def is_in_this_python() -> bool:
    # Both, since a mere folder of that name, such as a case's, imports too.
    return all(map(find_spec, ("totalsegmentator", "totalsegmentator.bin")))


def _program() -> list[str]:
    if is_in_this_python():
        return [sys.executable, "-m", "totalsegmentator.bin.TotalSegmentator"]
    if command := shutil.which("TotalSegmentator"):
        return [command]
    raise InputError("TotalSegmentator is not installed: pip install TotalSegmentator")


def _private_settings(scratch: Path) -> dict[str, str]:
    """An environment with settings of our own, usage statistics off, and the user's weights."""
    (scratch / "config.json").write_text(json.dumps(_SETTINGS), encoding="ascii")
    home = Path(os.environ.get("TOTALSEG_HOME_DIR") or Path.home() / ".totalsegmentator")
    return {
        "TOTALSEG_WEIGHTS_PATH": str(home / "nnunet/results"),
        **os.environ,
        "TOTALSEG_HOME_DIR": str(scratch),
    }


def _run(command: list[str | Path], environment: dict[str, str]) -> None:
    done = subprocess.run(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    if done.returncode:
        last_words = done.stdout.strip().rpartition("\n")[2]
        raise InputError(f"TotalSegmentator stopped with status {done.returncode}. {last_words}")
