import json
import shutil
import tempfile

import fake_totalsegmentator
import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from generated import TALL, box, contour, noise_ct, voxels_of, write_dicom_ct, write_structure_set
from PySide6 import QtCore
from test_panels import apply, screenshot, segmentations, show

from esophagus_suite.files.scans import read_ct
from esophagus_suite.models.card import model_folder
from esophagus_suite.models.model import load_model
from esophagus_suite.models.pipeline import segment
from esophagus_suite.priors.reading import read_priors
from esophagus_suite.slicer_bridge import dicom_volumes, installer, nodes, process

V1_IDS = {"liver": 5, "kidney_left": 3, "stomach": 6, "vertebrae_T1": 34, "vertebrae_L4": 19}
STARTS = {"liver": 44, "kidney_left": 30, "stomach": 37, "vertebrae_T1": 70, "vertebrae_L4": 15}


def block(name):
    voxels = np.zeros(TALL.shape, bool)
    voxels[STARTS[name] : STARTS[name] + 5, 20:30, 20:30] = True
    return voxels


def rows(panel):
    table = panel.priorTable.table
    return {table.item(i, 0).text(): table.item(i, 2).text() for i in range(table.rowCount)}


def tick(panel, name):
    panel.priorTable.table.item(list(rows(panel)).index(name), 3).setCheckState(QtCore.Qt.Checked)


def model_like_the_esophagus(folder, **fields):
    shutil.copytree(model_folder("esophagus"), folder)
    card = json.loads((folder / "model.json").read_bytes()) | fields
    (folder / "model.json").write_text(json.dumps(card))
    return str(folder)


@pytest.fixture
def panel():
    panel = show("AnatomicalPriors")
    panel.volumeSelector.setCurrentNode(nodes.add_ct(noise_ct(TALL), "CT"))
    panel.choiceCombo.setCurrentText("mi")
    return panel


@pytest.fixture
def attached(panel):
    node = nodes.add_segmentation("Organs", panel.logic.volume)
    for name in STARTS:
        nodes.add_segment(node, contour(block(name), name=name))
    node.GetSegmentation().AddEmptySegment("", "Spleen")
    panel.segmentationSelector.setCurrentNode(node)
    return panel


def test_a_bare_map_asks_for_its_version_and_then_gives_priors_and_regions(panel, tmp_path):
    voxels = sum(block(name).astype(np.uint8) * label for name, label in V1_IDS.items())
    sitk.WriteImage(TALL.image(voxels), tmp_path / "map.nii.gz")
    panel.fileEdit.currentPath = str(tmp_path / "map.nii.gz")
    panel.fileButton.click()
    assert panel.versionCombo.visible
    assert not segmentations()
    panel.versionCombo.setCurrentText("TotalSegmentator v1")
    panel.fileButton.click()
    assert not panel.versionCombo.visible
    assert [rows(panel)[name] for name in ("Liver", "Kidneys")] == ["liver", "missing"]
    assert "only kidney_left" in panel.problem.label.text

    panel.regionsButton.click()
    regions = panel.logic.regionsNode
    abdomen = regions.GetSegmentation().GetSegmentIdBySegmentName("Abdomen")
    inside = slicer.util.arrayFromSegmentBinaryLabelmap(regions, abdomen, panel.logic.volume)
    assert np.flatnonzero(inside.all(axis=(1, 2))).tolist() == list(range(15, 42))
    assert panel.regionFigures.labels.text.count(":") == 4
    screenshot(panel.parent.real, "priors")


def test_each_channel_is_previewed_over_the_ct(attached, wait):
    panel, volume = attached, attached.logic.volume
    layers = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceCompositeNode()
    panel.previewCombo.currentIndex = 1
    shown = slicer.util.arrayFromVolume(
        slicer.mrmlScene.GetNodeByID(layers.GetForegroundVolumeID())
    )
    assert np.array_equal(
        shown, 72 * block("liver") + 145 * block("kidney_left") + 218 * block("stomach")
    )
    assert layers.GetBackgroundVolumeID() == volume.GetID()

    panel.choiceCombo.setCurrentText("crop-z")
    assert not layers.GetForegroundVolumeID()
    corners = []
    for index in (1, 2):
        panel.previewCombo.currentIndex = index
        corners.append(slicer.util.arrayFromVolume(panel.preview.node)[0, 0, 0])
    assert corners[0] != corners[1]
    assert not panel._refreshTimer.active  # which would take the preview away again
    show("EsophagusAutoSeg")
    assert slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode") == [volume]


def test_priors_and_absent_organs_reach_a_model_that_needs_them(attached, tmp_path, monkeypatch):
    monkeypatch.setattr(process, "WORKER_CODE", "import time; time.sleep(100)")
    encoding = {"name": "mi", "values": {"Leber": 100, "spleen": 200}}
    model = model_like_the_esophagus(tmp_path / "model", prior_encoding=encoding)
    attached.choose(attached.logic.volume, model)
    attached.segmentButton.click()
    auto = slicer.util.getModuleWidget("EsophagusAutoSeg")
    assert auto.modelOptions.priorsLabel.text == "Priors: Leber; missing: spleen"
    auto.applyButton.click()
    assert "priors that are missing: spleen" in auto.status.label.text

    auto.modelOptions.priorsButton.click()
    tick(attached, "spleen")
    attached.segmentButton.click()
    auto.applyButton.click()
    handed = auto.jobBar.job.priors
    assert handed.absent == ("spleen",)
    assert np.array_equal(handed.value_map(TALL, encoding["values"]), 100 * block("liver"))


def test_one_patients_priors_are_never_anothers(attached, tmp_path):
    first, node = attached.logic.volume, attached.logic.attached
    tick(attached, "Spleen")
    attached.volumeSelector.setCurrentNode(nodes.add_ct(noise_ct(TALL), "Other"))
    assert set(rows(attached).values()) == {"missing"}
    attached.segmentationSelector.setCurrentNode(node)
    assert "was drawn on 'CT'" in attached.status.label.text
    assert attached.segmentationSelector.currentNode() is None
    attached.volumeSelector.setCurrentNode(first)
    assert rows(attached)["Spleen"] == "declared absent"


def test_another_patients_structure_set_is_refused(panel, scan, tmp_path):
    write_structure_set(tmp_path / "RS.dcm", scan, {"Liver": [box(1.5, 4.5, 1.5, 4.5, 3)]})
    write_dicom_ct(noise_ct(), tmp_path / "other", PatientID="P2")
    panel.fileEdit.currentPath = str(tmp_path / "RS.dcm")
    for folder, state in (("other", "missing"), ("CT", "Liver")):
        panel.volumeSelector.setCurrentNode(dicom_volumes.open_folder(tmp_path / folder).volume)
        panel.fileButton.click()
        assert rows(panel)["Liver"] == state
        assert ("belongs to another" in panel.status.label.text) == (state == "missing")


def test_a_changed_volume_still_refuses_another_patients_structure_set(scan, panel, tmp_path):
    write_structure_set(tmp_path / "RS.dcm", scan, {"Liver": [box(1.5, 4.5, 1.5, 4.5, 3)]})
    write_dicom_ct(noise_ct(), tmp_path / "other", PatientID="P2")
    panel.fileEdit.currentPath = str(tmp_path / "RS.dcm")
    for folder, state in (("other", "missing"), ("CT", "Liver")):
        volume = dicom_volumes.open_folder(tmp_path / folder).volume
        nodes.fill_volume(volume, scan.image[:-2, :, :])
        panel.volumeSelector.setCurrentNode(volume)
        panel.fileButton.click()
        assert rows(panel)["Liver"] == state


def test_priors_survive_a_saved_scene(attached, tmp_path, wait):
    tick(attached, "Spleen")
    attached.previewCombo.currentIndex = 1
    (tmp_path / "scene").mkdir()
    assert slicer.mrmlScene.SaveSceneToSlicerDataBundleDirectory(str(tmp_path / "scene"))
    slicer.mrmlScene.Clear()
    wait(lambda: not rows(attached))
    slicer.mrmlScene.SetURL(str(tmp_path / "scene/scene.mrml"))
    slicer.mrmlScene.Import()
    wait(lambda: rows(attached))
    assert [rows(attached)[name] for name in ("Liver", "Spleen")] == ["liver", "declared absent"]
    assert len(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")) == 1


def test_totalsegmentator_runs_in_the_background(panel, tmp_path, monkeypatch, wait):
    with monkeypatch.context() as patch:
        patch.setattr(installer, "is_in_this_python", lambda: False)
        panel.runButton.click()
    assert "Install the TotalSegmentator extension" in panel.status.label.text
    runs = fake_totalsegmentator.install(tmp_path / "site", monkeypatch)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    panel.runButton.click()
    assert not panel.runButton.enabled
    wait(lambda: panel.runButton.enabled)
    assert rows(panel)["Eyes"] == "eye_left + eye_right", panel.status.label.text
    assert "missing" not in rows(panel).values()
    assert [run["statistics"] for run in runs()] == [False, False]
    assert not list(scratch.iterdir())


def test_a_ctv_needs_the_clinics_margin_and_keeps_its_name(chest, tmp_path, wait):
    fields = {"structure": "zTarget^AI", "labels": ["PTV70"], "description": "An average volume."}
    model = model_like_the_esophagus(tmp_path / "model", tubular=False, **fields)
    auto = show("EsophagusAutoSeg")
    options, auto.nameEdit.text = auto.modelOptions, "Eso draft"
    assert not options.ctvRow.visible
    auto.choose(volume := nodes.add_ct(chest, "CT"), model)
    assert options.description.label.text == "An average volume."
    apply(auto, wait)
    learnt = nodes.contour_of(auto.logic.result, volume)
    assert (learnt.name, learnt.roi_type) == ("zTarget^AI", "CONTROL")

    options.ctvBox.checked = True
    auto.applyButton.click()
    assert auto.status.label.text.startswith("Give your clinic's set-up margin")
    options.marginBox.value = 2
    apply(auto, wait)
    ctv = nodes.contour_of(auto.logic.result, volume)
    assert (ctv.name, ctv.roi_type) == ("CTV^AI", "CTV")
    assert 0 < voxels_of(ctv).sum() < 0.7 * voxels_of(learnt).sum()
    assert "An average volume." in auto.notesLabel.text


def test_the_neck_model_drafts_a_ctv_with_the_attached_priors(data, wait):
    case = data / "neck/validation/kbp-201"
    scan, model = read_ct(case / "ct.nii.gz"), load_model("neck-target", "cpu")
    volume = nodes.add_ct(scan.image, "CT")
    panel = show("AnatomicalPriors")
    panel.choose(volume, "neck-target")
    panel.onLoad(str(case))
    panel.segmentButton.click()
    auto = slicer.util.getModuleWidget("EsophagusAutoSeg")
    auto.modelOptions.ctvBox.checked, auto.modelOptions.marginBox.value = True, 3
    apply(auto, wait)
    ctv = nodes.contour_of(auto.logic.result, volume)
    assert (ctv.name, ctv.roi_type, ctv.automatic) == ("CTV^AI", "CTV", True)
    priors = read_priors(case, scan, model.card.prior_encoding.values)
    expected = segment(scan.image, model, priors=priors, margin_mm=3).contour
    assert np.array_equal(voxels_of(ctv), voxels_of(expected))


def test_fairness_shows_the_verdict_the_table_and_the_plot(panel, tmp_path, wait):
    rng = np.random.default_rng(0)
    lines = [
        f"{case},{sex},{region},{rng.normal(0.8 - 0.1 * (sex + region == 'FHN'), 0.02):.3f}"
        for case, sex in enumerate("MF" * 15)
        for region in ("HN", "THX")
    ]
    (tmp_path / "scores.csv").write_text("\n".join(["case,sex,region,dice", *lines]))
    section = panel.fairness
    section.scoresEdit.currentPath = str(tmp_path / "scores.csv")
    section.checkButton.click()
    wait(lambda: section.checkButton.enabled)
    assert section.status.label.text.startswith("Bias found: Dice is lower for female")
    verdicts = [section.table.item(section.table.rowCount - 1, i).text() for i in range(2)]
    assert [each.startswith("bias found") for each in verdicts] == [True, False]
    assert section.plot.pixmap.width() > 300
    panel.parent.resize(480, 1400)
    screenshot(panel.parent.real, "fairness")

    section.groupEdit.text = "site"
    assert not section.table.visible
    section.checkButton.click()
    wait(lambda: section.checkButton.enabled)
    assert "site" in section.status.label.text
    assert not section.plotArea.visible
