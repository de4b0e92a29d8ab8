import csv
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from generated import contour
from test_training import TINY, phantom, tiny, write_case

from esophagus_suite.cli.train import verdict
from esophagus_suite.files.export import write_contour
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.models.card import read_card
from esophagus_suite.models.network import ResidualUNet
from esophagus_suite.models.stage import SEGMENTER
from esophagus_suite.priors.encoding import ENCODINGS, Encoding
from esophagus_suite.priors.structures import TOTALSEGMENTATOR_SET
from esophagus_suite.training import batches
from esophagus_suite.training.examples import Example, Kind
from esophagus_suite.training.plan import Plan
from esophagus_suite.training.recipes import DEFAULT, RECIPES, TARGET
from esophagus_suite.training.trainer import train


def example_with_priors():
    rng = np.random.default_rng(0)
    hounsfield = rng.integers(-200, 200, (30, 60, 60)).astype(np.int16)
    priors = np.zeros(hounsfield.shape, np.uint8)
    priors[:, :21, :30], priors[:, :21, 30:] = 100, 200
    spacing = np.array(DEFAULT.fittings[SEGMENTER].stage.spacing_zyx_mm)
    return Example(Kind.FULL, spacing, hounsfield, priors, np.ones(priors.shape, bool), priors)


def whole_patches(monkeypatch, example, encoding):
    layers = [example.hounsfield, example.label, example.known, example.priors]
    patches = [torch.tensor(np.stack([layer] * 40)).float() for layer in layers]
    monkeypatch.setattr(batches, "cut_patches", lambda *_: patches)
    fitting = replace(DEFAULT.fittings[SEGMENTER], encoding=encoding, vary_anatomy=False, batch=40)
    return batches.Batches([example], fitting)[0][0][:, 2:]


@pytest.mark.parametrize("name", ENCODINGS[1:])
def test_training_shows_priors_as_inference_does(name, monkeypatch):
    example, encoding = example_with_priors(), Encoding(name, {"Liver": 100, "Spleen": 200})
    expected = encoding.channels(example.priors, example.hounsfield.astype(np.float32))
    shown = whole_patches(monkeypatch, example, encoding)[0]
    np.testing.assert_allclose(shown, expected, rtol=0.05, atol=0.05)


def test_optional_priors_come_all_some_and_none(monkeypatch):
    encoding = Encoding("mi", {"Liver": 100, "Spleen": 200}, optional=True)
    shown = whole_patches(monkeypatch, example_with_priors(), encoding)
    assert {tuple(each.unique().tolist()) for each in shown} == {
        (0,),
        (0, 100),
        (0, 200),
        (0, 100, 200),
    }


def test_a_whole_body_nodal_model_trains_and_runs_with_mi_ts(tmp_path, cli, monkeypatch):
    monkeypatch.setitem(RECIPES, "target", tiny(TARGET))
    grid = Grid((40, 40, 360), (4.0, 4.0, 5.0), (0.0, 0.0, 0.0))
    case, hounsfield = tmp_path / "cohort/a", np.full(grid.shape, -1000, np.int16)
    hounsfield[:, 2:-2, 2:-2] = -80

    def draw(name, box):
        voxels = np.zeros(grid.shape, bool)
        voxels[box] = True
        write_contour(contour(voxels, grid), case / f"structures/{name}.nii.gz")

    for name, heights in (("CTVn_Pelvis", slice(100, 180)), ("CTVn_Thorax", slice(200, 300))):
        draw(name, np.s_[heights, 16:24, 16:24])
        hounsfield[heights, 16:24, 16:24] = 120
    for rank, name in enumerate(TOTALSEGMENTATOR_SET):
        draw(name, np.s_[20 * rank : 20 * rank + 10, 5:10, 5:10])
    sitk.WriteImage(grid.image(hounsfield), case / "ct.nii.gz")

    structures = [
        "--structure",
        "CTVn_Pelvis,CTVn_Thorax",
        "--name",
        "CTVn^AI",
        "--recipe",
        "target",
    ]
    run = cli("train", case.parent, "-o", tmp_path / "model", *structures, "--encoding", "mi-ts")
    assert run.status == 0, run.err
    assert tuple(read_card(tmp_path / "model").prior_encoding.values) == TOTALSEGMENTATOR_SET
    drafting = ["segment", case / "ct.nii.gz", "--model", tmp_path / "model", "--json"]
    refused = cli(*drafting, "-o", tmp_path / "none.nrrd")
    assert (refused.status, "priors that are missing" in refused.err) == (2, True)
    result = cli(*drafting, "-o", tmp_path / "nodes.nrrd", "--priors", case).json
    assert result["volume_cc"] == pytest.approx(180 * 64 * 0.08, rel=0.2)


def test_a_case_that_lacks_a_needed_prior_is_left_out_and_the_record_says_why(tmp_path):
    for name, shift_mm in (("Smith", 0), ("Jones", 2)):
        write_case(tmp_path / "cohort" / name, shift_mm)
    write_contour(phantom(20)[1], tmp_path / "cohort/Smith/structures/Liver.nii.gz")
    plan = Plan(
        (tmp_path / "cohort",), recipe=TINY.scaled(1, None), encoding=Encoding("mi", {"Liver": 255})
    )
    train(plan, tmp_path / "model", "cpu")
    with (tmp_path / "model-cases.csv").open(encoding="utf-8-sig") as file:
        reasons = {row["case"]: row["reason"] for row in csv.DictReader(file)}
    assert "lacks the priors Liver" in reasons["Jones"]
    assert reasons["Smith"] == "not marked automatic"


def test_fine_tuning_is_called_better_only_when_the_cases_show_it():
    before = [0.70, 0.80, 0.75, 0.72]
    assert verdict([0.76, 0.85, 0.79, 0.77], before).startswith("better: Dice +0.050")
    assert verdict([0.80, 0.75, 0.79, 0.70], before).startswith("not shown")
    assert verdict([0.60, 0.71, 0.64, 0.63], before).startswith("worse")
    assert verdict([0.9], [0.1]).startswith("too few")


SHARED_RUN = """
import sys
import torch
from esophagus_suite.cli.main import main
from esophagus_suite.training import fitting, recipes, team, trainer
from test_training import TINY

def spying(network, optimiser, channels, *rest):
    scores = step(network, optimiser, channels, *rest)
    torch.save([channels, list(network.parameters())], f"{sys.argv[1]}/{team.rank()}.pt")
    return scores

step, fitting._step, recipes.RECIPES["paper"] = fitting._step, spying, TINY
sys.exit(main(["train", *sys.argv[2:], "--recipe", "paper", "--steps", "5", "--device", "cpu"]))
"""


def test_two_torchrun_processes_learn_one_model_from_their_own_patches(tmp_path, monkeypatch):
    write_case(tmp_path / "cohort/a")
    (tmp_path / "run.py").write_text(SHARED_RUN)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    loopback += ["--local-addr", "127.0.0.1"]
    arguments = [tmp_path / "run.py", tmp_path, tmp_path / "cohort", "-o", tmp_path / "model"]
    run = subprocess.run([*torchrun, *loopback, *arguments], capture_output=True, text=True)
    assert (run.returncode, run.stdout.count("Validation Dice")) == (0, 1), run.stderr
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert not torch.equal(first[0], second[0])
    torch.testing.assert_close(first[1], second[1], rtol=0, atol=0)
    assert read_card(tmp_path / "model").training["rounds"][0]["steps"][SEGMENTER] == 5


def test_a_network_takes_raw_priors_at_the_size_of_normalised_ones():
    stage, values = TARGET.stages["localiser"], {"Liver": 255}
    raw, normalised = (
        ResidualUNet(stage, Encoding(name, values)).eval() for name in ("mi", "mi-z")
    )
    raw.load_state_dict(normalised.state_dict())
    channels = torch.rand(1, 3, 8, 16, 16)
    brighter = channels * torch.tensor([1, 1, 255]).view(-1, 1, 1, 1)
    torch.testing.assert_close(raw(brighter), normalised(channels))
