"""Time the commands and, on slicer-core, the panels, with a DICOM case: the median of five runs.

    python benchmarks/timings.py CASE

CASE holds a CT series and one structure set with an esophagus.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from esophagus_suite.dicom.exports import DicomExport

ROOT = Path(__file__).parents[1]


def report(label: str, work: Callable[[], object]) -> None:
    seconds = []
    for _ in range(5):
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


def time_panels(case: Path) -> None:
    sys.path += [str(ROOT / name) for name in ("Testing", "EsophagusAutoSeg", "EsophagusQC")]
    application = import_module("stand_in.application")
    application.install()
    application.Application()._start("EsophagusAutoSeg", "EsophagusQC")
    import slicer

    from esophagus_suite.slicer_bridge.dicom_volumes import open_folder

    opened = []
    report("Slicer: open the folder", lambda: opened.append(open_folder(case)))
    logic = slicer.util.getModuleWidget("EsophagusAutoSeg").logic
    report("Slicer: segment in the worker", lambda: logic.process(opened[-1].volume))
    slicer.util.selectModule("EsophagusQC")
    panel = slicer.util.getModuleWidget("EsophagusQC")
    panel.review(logic.result)
    report("Slicer: refresh the maps and flags", panel.refresh)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    case = parser.parse_args().case
    if find_spec("slicer"):
        time_panels(case)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            time_commands(case, Path(scratch))


if __name__ == "__main__":
    main()
