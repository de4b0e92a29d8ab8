"""TotalSegmentator without its networks, which tests must not download.

If TOTALSEGMENTATOR_SOURCE names a folder with the real package, its parser and settings code run.
"""

import json
import os
import sys
import types
from argparse import ArgumentParser
from pathlib import Path

import SimpleITK as sitk

SOURCE = os.environ.get("TOTALSEGMENTATOR_SOURCE")
OTHER_TASKS = {
    "head_glands_cavities": [
        f"{organ}_{side}" for organ in ("eye", "parotid_gland") for side in ("left", "right")
    ],
    "craniofacial_structures": ["mandible", "skull"],
}


def install(folder, monkeypatch):
    """Make it importable here and in child processes. Returns a function that lists its runs."""
    program = folder / "totalsegmentator/bin/TotalSegmentator.py"
    program.parent.mkdir(parents=True)
    program.write_text("from fake_totalsegmentator import main; main()")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(folder), str(Path(__file__).parent)]))
    monkeypatch.setenv("FAKE_RUNS", str(log := folder / "runs.jsonl"))
    return lambda: list(map(json.loads, log.read_text().splitlines()))


def main():
    run = _real_call() if SOURCE else _imitated_call()
    if run["task"] != "total" and (run["roi_subset"] or run["fast"]):
        sys.exit("ValueError: only the task total takes roi_subset and fast")
    ct, folder = sitk.ReadImage(run.pop("input")), Path(run.pop("output"))
    folder.mkdir()
    for index, name in enumerate(run["roi_subset"] or run.pop("classes")):
        mask = sitk.Image(ct.GetSize(), sitk.sitkUInt8)
        mask.CopyInformation(ct)
        if not name.startswith("vertebrae"):
            mask[index, 2, 2] = 1
        sitk.WriteImage(mask, folder / f"{name}.nii.gz")
    with Path(os.environ["FAKE_RUNS"]).open("a") as log:
        print(json.dumps(run), file=log)


def _imitated_call():
    parser = ArgumentParser(allow_abbrev=False)
    parser.add_argument("-i", dest="input")
    parser.add_argument("-o", dest="output")
    parser.add_argument("--task")
    parser.add_argument("--device", choices=["gpu", "cpu"])
    parser.add_argument("--roi_subset", nargs="+")
    parser.add_argument("--fast", action="store_true")
    run = vars(parser.parse_args())
    settings = json.loads(Path(os.environ["TOTALSEG_HOME_DIR"], "config.json").read_text())
    return run | {
        "classes": OTHER_TASKS.get(run["task"]),
        "statistics": settings["send_usage_stats"],
        "weights": os.environ["TOTALSEG_WEIGHTS_PATH"],
    }


def _real_call():
    for name in [name for name in sys.modules if name.startswith("totalsegmentator")]:
        del sys.modules[name]
    sys.path.insert(0, SOURCE)
    calls = []
    # Without `requests` and the real entry point, nothing here can reach the network.
    sys.modules.update({name: types.ModuleType(name) for name in ("requests", "torch")})
    sys.modules["totalsegmentator.python_api"] = types.SimpleNamespace(
        totalsegmentator=lambda *given, **named: calls.append((given, named)),
        validate_device_type_api=str,
    )
    from totalsegmentator import config
    from totalsegmentator.bin import TotalSegmentator
    from totalsegmentator.map_to_binary import class_map

    TotalSegmentator.main()
    ((given, named),) = calls
    config.setup_totalseg()
    return {
        **dict(zip(("input", "output"), map(str, given), strict=False)),
        **{"fast": given[5], "task": given[8], "roi_subset": given[9], "device": named["device"]},
        "classes": list(class_map[given[8]].values()),
        "statistics": config.increase_prediction_counter()["send_usage_stats"],
        "weights": str(config.get_weights_dir()),
    }
