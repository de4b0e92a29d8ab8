"""Time the commands or, on slicer-core, the modules' logic: the median of three runs.

python benchmarks/timings.py DATA
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from esophagus_suite.dicom.exports import DicomExport
from esophagus_suite.files.scans import read_ct

ROOT = Path(__file__).parents[1]
MODULES = ("EsophagusAutoSeg", "EsophagusQC", "AnatomicalPriors")
CHEST, NECK, ABDOMEN = "dicom/lctsc-s1-101", "totalsegmentator/s0003", "totalsegmentator/abdomen"


def report(label: str, work: Callable[[], object]) -> None:
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    print(f"{label:<42}{statistics.median(seconds):6.2f} s")


def command(*arguments: object) -> bytes:
    return subprocess.check_output([sys.executable, "-m", "esophagus_suite", *map(str, arguments)])


def time_commands(case: Path, scratch: Path) -> None:
    (theirs,) = DicomExport(case).files("RTSTRUCT")
    ours, mask = scratch / "rs.dcm", scratch / "m.nrrd"
    results = []
    report(
        "segment, DICOM to RTSTRUCT",
        lambda: results.append(command("segment", case, "-o", ours, "--json")),
    )
    inference = statistics.median(json.loads(each)["inference_s"] for each in results)
    print(f"{'  of which inference':<42}{inference:6.2f} s")
    report(
        "convert, RTSTRUCT to mask", lambda: command("convert", theirs, "--ct", case, "-o", mask)
    )
    report("qc of a mask", lambda: command("qc", mask))
    report("qc with the CT and the model", lambda: command("qc", theirs, "--ct", case))
    report("repair of a mask", lambda: command("repair", mask, "-o", scratch / "r.nrrd"))
    report(
        "compare two RTSTRUCTs, with the CT", lambda: command("compare", ours, theirs, "--ct", case)
    )


def time_priors_and_cohorts(data: Path, scratch: Path) -> None:
    ct, labels = data / ABDOMEN / "ct.nii.gz", data / ABDOMEN / "labels_v2.nii.gz"
    priors = ["priors", ct, "--from", labels, "--encoding", "mi-ts", "-o", scratch / "p.nrrd"]
    report("priors, MI-TS", lambda: command(*priors))
    neck = ["segment", data / NECK / "ct.nii.gz", "--model", "neck-target"]
    neck += ["--priors", data / NECK / "labels_v2.nii.gz", "--labels", "v2"]
    report("segment, neck-target with priors", lambda: command(*neck, "-o", scratch / "n.nrrd"))
    evaluate = ["evaluate", data / "neck/validation", "--model", "neck-target", "-o"]
    report(
        "evaluate, the validation necks", lambda: command(*evaluate, tempfile.mkdtemp(dir=scratch))
    )
    rows = [
        f"{case},{'FM'[case % 2]},{region},{random.Random(4 * case + region).uniform(0.7, 0.9)}"
        for case, region in product(range(400), range(4))
    ]
    (scratch / "scores.csv").write_text("\n".join(["case,sex,region,dice", *rows]), "utf-8")
    report("fairness, 400 cases in 4 regions", lambda: command("fairness", scratch / "scores.csv"))


def time_panels(data: Path) -> None:
    sys.path += [str(ROOT / name) for name in ("Testing", *MODULES)]
    application = import_module("stand_in.application")
    application.install()
    application.Application()._start(*MODULES)
    import slicer

    from esophagus_suite.slicer_bridge import nodes
    from esophagus_suite.slicer_bridge.dicom_volumes import open_folder

    opened = []
    report("Slicer: open the folder", lambda: opened.append(open_folder(data / CHEST)))
    logic = slicer.util.getModuleWidget("EsophagusAutoSeg").logic
    report("Slicer: segment in the worker", lambda: logic.process(opened[-1].volume))
    slicer.util.selectModule("EsophagusQC")
    panel = slicer.util.getModuleWidget("EsophagusQC")
    panel.review(logic.result)
    report("Slicer: refresh the maps and flags", panel.refresh)
    report("Slicer: qc of the segment", panel.logic.assess)
    report("Slicer: compare", lambda: panel.logic.compareWith(logic.result))

    priors = slicer.util.getModuleWidget("AnatomicalPriors").logic
    priors.setVolume(nodes.add_ct(read_ct(data / ABDOMEN / "ct.nii.gz").image, "Abdomen"))
    priors.setChoice("mi-ts")
    report("Slicer: load priors", lambda: priors.load(data / ABDOMEN / "labels_v2.nii.gz"))
    report("Slicer: encode them", priors.channels)
    report("Slicer: body regions", priors.addRegions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    if find_spec("slicer"):
        time_panels(data)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            time_commands(data / CHEST, Path(scratch))
            time_priors_and_cohorts(data, Path(scratch))


if __name__ == "__main__":
    main()
