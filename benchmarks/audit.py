"""How long `audit` takes, and whether it tells simulated observers apart.

    python benchmarks/audit.py DATA WORK [--cases 400 4000]

Each case is the real structure set of one 130-slice planning CT with its esophagus perturbed, and
a link to that CT. Of eight simulated observers, C is rough and F truncates. WORK keeps the cases.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil  # type: ignore[import-untyped]
import pydicom
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from pydicom.uid import generate_uid

OBSERVERS, ROUGH, TRUNCATING = "ABCDEFGH", "C", "F"
_POINTS = Tag("ContourData")


def write_cohort(source: Path, folder: Path, count: int) -> None:
    original = next(source.glob("RTSTRUCT/*.dcm"))
    series = next(path for path in source.iterdir() if path != original.parent)
    rows = ["case,patient,observer"]
    for number in range(count):
        case, observer = folder / f"case{number:04}", OBSERVERS[number % len(OBSERVERS)]
        rows.append(f"{case.name},{number},{observer}")
        case.mkdir(parents=True)
        (case / "CT").symlink_to(series.resolve(), target_is_directory=True)
        perturbed(original, observer, np.random.default_rng(number)).save_as(case / "RS.dcm")
    (folder / "cases.csv").write_text("\n".join(rows), encoding="ascii")


def perturbed(path: Path, observer: str, rng: np.random.Generator) -> pydicom.Dataset:
    """Each slice is shifted at random, by more for some patients, and the ends are trimmed."""
    dataset = pydicom.dcmread(path)
    dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = generate_uid()
    number = next(r.ROINumber for r in dataset.StructureSetROISequence if r.ROIName == "Esophagus")
    roi = next(each for each in dataset.ROIContourSequence if each.ReferencedROINumber == number)
    outlines = [
        (np.array(item.get_item(_POINTS).value.split(b"\\"), float).reshape(-1, 3), item)
        for item in roi.ContourSequence
    ]
    outlines.sort(key=lambda each: each[0][0, 2])
    kept = int(len(outlines) * rng.uniform(*((0.4, 0.7) if observer == TRUNCATING else (0.85, 1))))
    first = rng.integers(len(outlines) - kept + 1)
    error_mm = rng.lognormal(np.log(1.0 if observer == ROUGH else 0.4), 0.4)
    roi.ContourSequence = []
    for points, item in outlines[first : first + kept]:
        points[:, :2] += rng.normal(0, error_mm, 2)
        text = "\\".join(f"{value:.2f}" for value in points.ravel()).encode()
        text += b" " * (len(text) % 2)
        item[_POINTS] = RawDataElement(_POINTS, "DS", len(text), text, 0, True, True)
        roi.ContourSequence.append(item)
    return dataset


def run_audit(cohort: Path, output: Path) -> None:
    shutil.rmtree(output, ignore_errors=True)
    command = [sys.executable, "-m", "esophagus_suite", "audit", cohort, "-o", output]
    start, peaks, seconds = time.perf_counter(), dict[int, int](), dict[int, float]()
    with psutil.Popen([*command, "--names", "--json"], stdout=subprocess.PIPE) as audit:
        while audit.poll() is None:
            try:
                for process in (audit, *audit.children()):
                    peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss)
                    seconds[process.pid] = sum(process.cpu_times()[:2])
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.2)
        summary = json.loads(audit.stdout.read())
    print(
        f"{summary['cases']} cases, {summary['failed']} failed: {time.perf_counter() - start:.1f} s"
        f" ({sum(seconds.values()):.0f} s of CPU, {seconds[audit.pid]:.0f} in the main process);"
        f" main process {peaks.pop(audit.pid) / 1e6:.0f} MB,"
        f" largest worker {max(peaks.values()) / 1e6:.0f} MB,"
        f" report {(output / 'report.html').stat().st_size / 1e6:.1f} MB"
    )
    for measure, comparison in summary["observers"].items():
        print(f"  {measure}:", *(">".join(pair) for pair in comparison["apart"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--cases", type=int, nargs="+", default=[400, 4000])
    options = parser.parse_args()
    for count in options.cases:
        if not ((cohort := options.work / f"cohort-{count}") / "cases.csv").exists():
            shutil.rmtree(cohort, ignore_errors=True)
            write_cohort(options.data / "dicom/lctsc-s1-101", cohort, count)
        run_audit(cohort, options.work / f"audit-{count}")


if __name__ == "__main__":
    main()
