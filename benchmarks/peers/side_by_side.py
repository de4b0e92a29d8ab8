"""Time each job beside its peers, on a DICOM case and on the same with ten times the voxels.

    make bench [BENCH='--only compare --size small']

A ratio is the peer's time over ours. Needs Linux, with plastimatch on the path.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from esophagus_suite.contour import Contour
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.export import write_contour
from esophagus_suite.files.scans import Scan
from esophagus_suite.geometry.grid import Grid, mask_on, resample
from esophagus_suite.models.backends import choose_device

JOBS, MEASURE = (Path(__file__).with_name(name) for name in ("jobs.py", "measure.py"))


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float


type Row = tuple[str, Cost, dict[str, Cost]]


def _run(command: list[object]) -> tuple[Cost, list[bytes]]:
    output = subprocess.check_output([sys.executable, MEASURE, *map(str, command)])
    *printed, seconds, megabytes = output.split()
    return Cost(float(seconds), float(megabytes)), printed


def process(*command: object, repeats: int = 5) -> Cost:
    costs = [_run(list(command))[0] for _ in range(repeats)]
    return Cost(statistics.median(each.seconds for each in costs), costs[-1].megabytes)


def ours(*arguments: object) -> Cost:
    return process(sys.executable, "-m", "esophagus_suite", *arguments)


def script(job: str, folder: Path) -> Cost:
    return process(sys.executable, JOBS, job, folder, 1)


def in_process(job: str, folder: Path, repeats: int = 7, calls: int = 1) -> Cost:
    cost, printed = _run([sys.executable, JOBS, job, folder, repeats, calls])
    return Cost(float(printed[-1]), cost.megabytes)


def segmenting(folder: Path) -> Iterator[Row]:
    two = in_process("nnunet_cpu", folder, 1)
    grid = Grid.of(sitk.ReadImage(folder / "mask.nrrd"))
    sides = np.multiply(grid.size, grid.spacing) / 1.5
    patches = int(np.prod(np.ceil((sides - 128).clip(min=0) / (0.8 * 128)) + 1))
    whole = Cost(two.seconds * patches / 2, two.megabytes)
    yield (
        "segment, process",
        ours("segment", folder / "CT", "-o", folder / "ours.dcm", "--device", "cpu"),
        {"nnU-Net, 2 patches": two, f"the same, scaled to the scan's {patches}": whole},
    )


def segmenting_on_a_gpu(folder: Path) -> Iterator[Row]:
    if choose_device("auto") != "cuda":
        print("segment on a GPU: unmeasured, since there is none")
        return
    peers = {"nnU-Net, 2 patches": in_process("nnunet_gpu", folder)}
    yield "segment on a GPU, loaded", in_process("our_segment_gpu", folder), peers


def converting(folder: Path) -> Iterator[Row]:
    ct, mask = folder / "CT", folder / "mask.nrrd"
    to_mask = ["--input", folder / "rs.dcm", "--output-prefix", folder / "plastimatch"]
    to_rtstruct = ["--input-prefix", folder / "structures", "--output-dicom", folder / "written"]
    for job, source, output, options in (
        ("to_mask", folder / "rs.dcm", "ours.nrrd", [*to_mask, "--prefix-format", "nrrd"]),
        ("to_rtstruct", mask, "ours.dcm", to_rtstruct),
    ):
        plastimatch = process("plastimatch", "convert", "--referenced-ct", ct, *options)
        yield (
            f"{job}, in-process",
            in_process(f"our_{job}", folder),
            {"rt-utils": in_process(f"rt_utils_{job}", folder), "plastimatch": plastimatch},
        )
        yield (
            f"{job}, process",
            ours("convert", source, "--ct", ct, "-o", folder / output),
            {"rt-utils": script(f"rt_utils_{job}", folder), "plastimatch": plastimatch},
        )


def comparing(folder: Path) -> Iterator[Row]:
    slow, printed = _run([sys.executable, JOBS, "monai_compare", folder, 1])  # once is enough
    yield (
        "compare, in-process",
        in_process("our_compare", folder),
        {
            "surface-distance": in_process("surface_distance_compare", folder),
            "MONAI": Cost(float(printed[-1]), slow.megabytes),
        },
    )
    yield (
        "compare, process",
        ours("compare", folder / "other.nrrd", folder / "mask.nrrd"),
        {"surface-distance": script("surface_distance_compare", folder), "MONAI": slow},
    )


def training(folder: Path) -> Iterator[Row]:
    # Eight steps at a time, since a loader's workers deliver in bursts.
    own, monai = (in_process(f"{side}_training_step", folder, 5, 8) for side in ("our", "monai"))
    yield "training step", own, {"MONAI": monai}


def helping(_: Path) -> Iterator[Row]:
    yield "--help, process", ours("--help"), {}


COMPARISONS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "segment": segmenting,
    "gpu": segmenting_on_a_gpu,
    "convert": converting,
    "compare": comparing,
    "train": training,
    "help": helping,
}


def write_input(case: Case, refinement: tuple[float, ...], folder: Path) -> None:
    ct = case.read_ct()
    mask, corners = case.read_contour(ct).mask, ct.grid.corners()
    grid = Grid.spanning(corners[0], corners[-1], np.divide(ct.grid.spacing, refinement))
    scan = Scan(resample(ct.image, grid, method=sitk.sitkNearestNeighbor))
    voxels = mask_on(mask, grid)
    write_contour(Contour(grid.image(voxels)), folder / "rs.dcm", scan, write_ct=folder / "CT")
    for name, each in (("mask", voxels), ("other", np.roll(voxels, (1, 2), (0, 1)))):
        sitk.WriteImage(grid.image(each), folder / f"{name}.nrrd", useCompression=True)
    (folder / "structures").mkdir()
    shutil.copy(folder / "mask.nrrd", folder / "structures/Esophagus.nrrd")


def main() -> None:
    sizes = {"small": (1.0, 1.0, 1.0), "large": (2**0.5, 2**0.5, 5.0)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, help="a DICOM CT with a contoured esophagus")
    parser.add_argument("--only", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    parser.add_argument("--size", nargs="+", choices=sizes, default=list(sizes))
    options = parser.parse_args()
    for size in options.size:
        print(f"{size} input")
        with tempfile.TemporaryDirectory() as scratch:
            write_input(Case(options.case), sizes[size], Path(scratch))
            for name in options.only:
                for label, own, peers in COMPARISONS[name](Path(scratch)):
                    print(f"  {label:<42}{own.seconds:8.3f} s{own.megabytes:7.0f} MB", flush=True)
                    for peer, cost in peers.items():
                        figures = f"{cost.seconds:8.3f} s{cost.megabytes:7.0f} MB"
                        print(f"    {peer:<40}{figures}{cost.seconds / own.seconds:7.1f}x")


if __name__ == "__main__":
    main()
