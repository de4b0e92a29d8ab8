"""Peak memory of training and running a nodal model with MI-TS priors on a scan of 1.8 m.

python benchmarks/whole_body.py DATA
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from peers.side_by_side import process
from prior_sources import write_whole_body

from esophagus_suite.files.images import read_image
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.models.card import read_card
from esophagus_suite.models.weights import load_network, save_network


def write_case(data: Path, case: Path) -> None:
    """The patient and the target both run the scan's whole length."""
    (case / "structures").mkdir(parents=True)
    write_whole_body(read_image(data / "totalsegmentator/s0004/labels_v2.nii.gz"), case)
    grid = Grid.of(read_image(case / "ct.nii"))
    body = np.zeros(grid.shape, bool)
    body[:, 100:-100, 10:-10] = True
    sitk.WriteImage(grid.image(np.where(body, np.int16(40), np.int16(-1000))), case / "ct.nii")
    sitk.WriteImage(grid.image(body), case / "structures/CTVn.nii.gz")


def make_it_see_target_everywhere(model: Path) -> None:
    """The worst case for memory, and it needs no long training."""
    card = read_card(model)
    for name in card.stages:
        network = load_network(model, name, card)
        network.head.bias = torch.nn.Parameter(torch.tensor([100.0]))
        save_network(network, model, name, card)


def report(*arguments: object) -> None:
    options = ["--labels", "v2", "--device", "cpu"]
    cost = process(sys.executable, "-m", "esophagus_suite", *arguments, *options, repeats=1)
    print(f"{arguments[0]}: {cost.seconds:.0f} s, {cost.megabytes / 1024:.1f} GB")


def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        case, model = Path(scratch, "case"), Path(scratch, "model")
        write_case(data, case)
        learning = ["--structure", "CTVn", "--encoding", "mi-ts", "--optional-priors"]
        report("train", case, "-o", model, *learning, "--steps", 5)
        make_it_see_target_everywhere(model)
        output = Path(scratch, "nodes.nrrd")
        report("segment", case / "ct.nii", "-o", output, "--model", model, "--priors", case)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
