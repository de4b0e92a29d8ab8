import csv
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from generated import TALL, contour, tube, voxels_of, write_dicom_ct
from torch import nn

from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.export import write_contour
from esophagus_suite.metrics.comparison import compare
from esophagus_suite.models.backends import torch_backend
from esophagus_suite.models.card import BUNDLED
from esophagus_suite.models.model import load_model
from esophagus_suite.models.pipeline import segment
from esophagus_suite.models.stage import SEGMENTER
from esophagus_suite.priors.priors import Priors
from esophagus_suite.training import fitting, labels
from esophagus_suite.training.batches import Batches
from esophagus_suite.training.examples import Kind
from esophagus_suite.training.plan import Plan
from esophagus_suite.training.preparing import Prepared, make_example
from esophagus_suite.training.recipes import DEFAULT, PAPER
from esophagus_suite.training.selection import split_by_patient
from esophagus_suite.training.trainer import train

BODY = TALL.part([-24, -24, 0], [88, 88, 80])


def tiny(recipe):
    fittings = {
        name: replace(
            each,
            stage=replace(each.stage, features=(8, 8), strides_zyx=((1, 2, 2),) * 2),
            patch_zyx=(4, 24, 24),
            batch=4,
            steps=200,
            learning_rate=0.02,
            vary_anatomy=False,
        )
        for name, each in recipe.fittings.items()
    }
    return replace(recipe, fittings=fittings)


TINY = tiny(DEFAULT)


class InterruptedRunError(Exception):
    pass


def phantom(shift_mm=0.0, slices=slice(5, 75)):
    organ = np.pad(tube(shift_mm=shift_mm, slices=slices), [(0, 0), (24, 24), (24, 24)])
    hounsfield = np.where(organ, 120, -80).astype(np.int16)
    hounsfield[:, :4] = -1000
    return BODY.image(hounsfield), contour(organ, BODY)


def write_case(folder, shift_mm=0.0, name="Oesophagus", **changes):
    ct, drawn = phantom(shift_mm)
    write_contour(replace(drawn, **changes), folder / f"structures/{name}.nii.gz")
    sitk.WriteImage(ct, folder / "ct.nii.gz")


def example(contoured):
    ct, whole = phantom()
    voxels = voxels_of(whole)
    voxels[~np.isin(np.arange(80), contoured)] = 0
    found = labels.from_contour(contour(voxels, BODY))
    return make_example(ct, found, SEGMENTER, DEFAULT.fittings[SEGMENTER], Priors())


def test_an_interrupted_run_resumes_and_its_model_finds_the_organ(tmp_path):
    write_case(tmp_path / "cohort/Smith", -3)
    write_case(tmp_path / "cohort/automatic", automatic=True)
    write_case(tmp_path / "cohort/heart", name="Heart")
    write_case(tmp_path / "cohort/damaged")
    (tmp_path / "cohort/damaged/ct.nii.gz").write_bytes(b"x")
    write_case(tmp_path / "held/a", 4)
    write_dicom_ct(phantom(2)[0], tmp_path / "unlabelled/a")
    plan = Plan(
        (tmp_path / "cohort",),
        recipe=TINY,
        unlabelled=(tmp_path / "unlabelled",),
        validation=(tmp_path / "held",),
    )

    def stop_in_the_second_round(task, fraction):
        if "self-trained segmenter" in task:
            raise InterruptedRunError

    with pytest.raises(InterruptedRunError):
        train(plan, tmp_path / "model", "cpu", stop_in_the_second_round)
    assert not (tmp_path / "model").exists()
    with pytest.raises(InputError, match="unfinished run with other options"):
        train(replace(plan, seed=1), tmp_path / "model", "cpu")
    tasks = set()
    outcome = train(plan, tmp_path / "model", "cpu", lambda task, _: tasks.add(task))

    assert {task for task in tasks if "Fitting" in task} == {"Fitting the self-trained segmenter"}
    assert {each.case.folder.name: each.failed for each in outcome.skipped} == {
        "automatic": False,
        "damaged": True,
        "heart": False,
    }
    assert [each["cases"] for each in outcome.card.training["rounds"]] == [
        {"full": 1},
        {"full": 1, "model_labelled": 1},
    ]
    assert outcome.card.accuracy["validation_dice"][0] > 0.85
    ct, truth = phantom(-6)
    assert compare(segment(ct, load_model(tmp_path / "model", "cpu")).contour, truth).dice > 0.85
    assert (
        len(list(csv.DictReader((tmp_path / "model/learning_curve.csv").read_text().splitlines())))
        > 100
    )
    assert not (tmp_path / "model.training").exists()
    for path in (tmp_path / "model").iterdir():
        assert not any(
            text.encode() in path.read_bytes() for text in ("Smith", str(tmp_path), sys.prefix)
        )


def test_a_model_of_another_structure_keeps_all_its_parts(tmp_path):
    ct, left = phantom(-20, slice(20, 40))
    other_ct, right = phantom(20, slice(20, 40))
    write_contour(left, tmp_path / "cohort/a/structures/Node_L.nrrd")
    write_contour(right, tmp_path / "cohort/a/structures/Node_R.nrrd")
    sitk.WriteImage(sitk.Maximum(ct, other_ct), tmp_path / "cohort/a/CT.nrrd")
    train(Plan((tmp_path / "cohort",), ("Node_L", "Node_R"), TINY), tmp_path / "model", "cpu")
    result = segment(sitk.Maximum(ct, other_ct), load_model(tmp_path / "model", "cpu")).contour
    assert (result.name, result.is_esophagus) == ("Node_L+Node_R", False)
    assert compare(result, replace(left, mask=left.mask | right.mask)).dice > 0.8


def test_fine_tuning_on_few_cases_keeps_the_rule_for_declining(tmp_path):
    ct, node = phantom()
    write_contour(node, tmp_path / "cohort/a/structures/Node.nrrd")
    sitk.WriteImage(ct, tmp_path / "cohort/a/CT.nrrd")
    plan = Plan((tmp_path / "cohort",), ("Node",), TINY.scaled(2, None))
    first = train(plan, tmp_path / "first", "cpu").card
    assert first.least_agreement == 0
    replace(first, least_agreement=0.7).write(tmp_path / "first")
    tuned = train(replace(plan, initial=tmp_path / "first"), tmp_path / "tuned", "cpu").card
    assert tuned.least_agreement == 0.7


def test_the_command_keeps_to_its_time_and_never_replaces_a_model(tmp_path, cli):
    write_case(tmp_path / "cohort/a")
    arguments = [
        "train",
        tmp_path / "cohort",
        "-o",
        tmp_path / "model",
        "--structure",
        "esophagus",
        "--init",
        "esophagus",
        "--max-minutes",
        0.02,
    ]
    run = cli(*arguments)
    assert (run.status, "not measured" in run.out, "100%" in run.err) == (0, True, True)
    assert load_model(tmp_path / "model").card.training["rounds"][-1]["steps"][SEGMENTER] < 1000
    assert load_model(tmp_path / "model").card.training["credit"].startswith("Lung CT")
    assert "already exists" in cli(*arguments).err
    wrong = cli("train", tmp_path / "cohort", "-o", tmp_path / "other", "--structure", "Liver")
    assert (wrong.status, "the structures are: 'Oesophagus'" in wrong.err) == (2, True)
    assert not list(tmp_path.glob("other*"))


def test_resuming_gives_the_weights_of_an_unbroken_run(tmp_path, monkeypatch):
    example(range(80)).save(tmp_path / "a.npz")
    settings = replace(TINY.fittings[SEGMENTER], steps=8, vary_anatomy=True)
    monkeypatch.setattr(fitting, "_CHECKPOINT_EVERY_S", 0)

    def stop_halfway(task, fraction):
        if fraction >= 0.5:
            raise InterruptedRunError

    unbroken, _ = fitting.fit([tmp_path / "a.npz"], tmp_path / "first", settings)
    with pytest.raises(InterruptedRunError):
        fitting.fit([tmp_path / "a.npz"], tmp_path / "second", settings, progress=stop_halfway)
    fractions = []
    resumed, _ = fitting.fit(
        [tmp_path / "a.npz"],
        tmp_path / "second",
        settings,
        progress=lambda _, done: fractions.append(done),
    )
    assert fractions == [5 / 8, 6 / 8, 7 / 8, 1]
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict())


@pytest.mark.parametrize("recipe", [DEFAULT, PAPER], ids=lambda recipe: recipe.name)
def test_each_recipe_fits_with_a_small_checkpoint(recipe, tmp_path):
    example(range(80)).save(tmp_path / "a.npz")
    settings = replace(recipe.fittings[SEGMENTER], steps=1, patch_zyx=(16, 32, 32))
    network, _ = fitting.fit([tmp_path / "a.npz"], tmp_path / "checkpoint", settings)
    assert any(
        isinstance(layer, nn.BatchNorm3d) and layer.running_mean.any()
        for layer in network.modules()
    )
    assert (tmp_path / "checkpoint").stat().st_size < 16e6


def test_fitting_needs_no_imaging_library():
    blocked = ["SimpleITK", "pydicom", "onnxruntime", "contourpy", "skimage", "matplotlib"]
    code = f"import sys; sys.modules.update(dict.fromkeys({blocked})); "
    code += "import esophagus_suite.training.fitting"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_partial_contour_teaches_nothing_beyond_its_slices():
    partial, full = example(range(30, 45)), example([index for index in range(80) if index != 40])
    assert (partial.kind, full.kind) == (Kind.PARTIAL, Kind.FULL)
    assert np.array_equal(partial.known_slices, partial.organ_slices)
    assert np.flatnonzero(~full.known.any(axis=(1, 2))).tolist() == [40]

    batches = Batches([partial], replace(DEFAULT.fittings[SEGMENTER], vary_anatomy=False), seed=0)
    channels, label, weight = map(
        torch.cat, zip(*(batches[step] for step in range(6)), strict=True)
    )
    uncontoured = (channels[:, :1] > 0.3) & (label < 0.5)
    assert uncontoured.sum() > 1000
    assert not weight[uncontoured].any()
    logits = torch.zeros_like(label, requires_grad=True)
    fitting.masked_loss(logits, label, weight)[0].backward()
    assert torch.equal(logits.grad != 0, weight != 0)


def test_only_a_contour_that_runs_off_the_bottom_teaches_where_its_other_end_is():
    in_a_neck, from_the_top = (
        labels.from_contour(contour(tube(slices=each))) for each in (slice(20), slice(60, None))
    )
    assert in_a_neck.kind == from_the_top.kind == Kind.PARTIAL
    assert in_a_neck.known.all()
    assert np.array_equal(from_the_top.known[:, 0, 0], from_the_top.mask.any(axis=(1, 2)))


def test_skipped_slices_are_interpolated_and_a_far_speck_makes_no_contour_whole():
    sparse, whole = example(range(5, 75, 2)), example(range(5, 74))
    assert sparse.label.mean() == pytest.approx(whole.label.mean(), rel=0.02)
    voxels = tube(slices=slice(5, 30))
    voxels[70, 30, 30] = True
    found = labels.from_contour(contour(voxels))
    assert found.kind == Kind.PARTIAL
    assert np.flatnonzero(found.known[:, 0, 0]).tolist() == list(range(5, 30))


def test_bending_and_widening_keep_the_label_on_the_organ(monkeypatch):
    monkeypatch.setattr("esophagus_suite.training.batches.paint", lambda values, *_: values)
    batches = Batches([example(range(80))], DEFAULT.fittings[SEGMENTER], seed=0)
    for channels, label, _ in (batches[step] for step in range(4)):
        hounsfield = (channels[:, :1] + 1) * 230 - 200
        assert ((hounsfield.clamp(min=-80) + 80) / 200 - label).abs().max() < 0.025


def test_two_scans_of_a_patient_stay_on_one_side():
    cases = [
        Prepared(Case(Path(str(number)), patient=f"patient {number // 2}"), Path(), Kind.FULL, "")
        for number in range(20)
    ]
    training, held_out = split_by_patient(cases, 0.2, seed=0)
    assert (len(training), len(held_out)) == (16, 4)
    assert not {each.case.patient for each in training} & {each.case.patient for each in held_out}


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
        ),
    ],
)
def test_torch_gives_the_mask_of_onnx_runtime(chest, model, chest_result, device):
    backends = {
        name: torch_backend(BUNDLED / "esophagus", name, model.card, device)
        for name in model.card.stages
    }
    result = segment(chest, replace(model, backends=backends))
    assert compare(result.contour, chest_result.contour).dice >= 0.998
