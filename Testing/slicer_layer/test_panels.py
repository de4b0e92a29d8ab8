import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
import slicer
from generated import TALL, contour, noise_ct, tube, voxels_of, write_dicom_ct
from PySide6 import QtCore, QtGui, QtTest, QtWidgets

from esophagus_suite.files.contours import read_contour
from esophagus_suite.files.scans import read_ct
from esophagus_suite.flags import Kind
from esophagus_suite.slicer_bridge import dicom_volumes, nodes, process
from EsophagusQCLib.MapLayout import LAYOUT_ID, VIEW_NAMES

WORKER_WITH_A_CHILD = """
import pathlib, subprocess, sys, time
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(100)"])
pathlib.Path({pid_file!r}).write_text(str(child.pid))
time.sleep(100)
"""


def show(name):
    slicer.util.selectModule(name)
    return slicer.util.getModuleWidget(name)


def screenshot(widget, name):
    """Set SCREENSHOTS to a folder to look at the panels."""
    if folder := os.environ.get("SCREENSHOTS"):
        QtTest.QTest.qWait(100)
        widget.grab().save(f"{folder}/{name}.png")


def open_folder(panel, folder):
    panel.folderEdit.currentPath = str(folder)
    panel.openButton.click()
    return panel.logic.volume


def apply(panel, wait):
    panel.applyButton.click()
    assert panel.jobBar.widget.visible, panel.status.label.text
    assert not panel.applyButton.enabled
    wait(lambda: panel.applyButton.enabled)


def click_flag(flag_table, row):
    table = flag_table.table.real
    QtTest.QTest.mouseClick(
        table.viewport(),
        QtCore.Qt.LeftButton,
        pos=table.visualItemRect(table.item(row, 2)).center(),
    )


def axial_z():
    return (
        slicer.app.layoutManager()
        .sliceWidget("Red")
        .mrmlSliceNode()
        .GetSliceToRAS()
        .GetElement(2, 3)
    )


def segmentations():
    return slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def export_through_dialog(button, fill):
    """Fills in the modal dialog and returns its texts."""
    texts = []

    def answer():
        dialog = QtWidgets.QApplication.activeModalWidget()
        try:
            form = dialog.layout()
            rows = {
                form.itemAt(row, form.ItemRole.LabelRole).widget().text(): form.itemAt(
                    row, form.ItemRole.FieldRole
                ).widget()
                for row in range(form.rowCount())
                if form.itemAt(row, form.ItemRole.LabelRole)
            }
            for label, text in fill.items():
                if isinstance(rows[label], QtWidgets.QComboBox):
                    rows[label].setCurrentIndex(
                        rows[label].findText(text, QtCore.Qt.MatchStartsWith)
                    )
                else:
                    (rows[label].findChild(QtWidgets.QLineEdit) or rows[label]).setText(text)
            screenshot(dialog, "export")
            next(
                each
                for each in dialog.findChildren(QtWidgets.QPushButton)
                if each.text() == "Export"
            ).click()
            texts.extend(label.text() for label in dialog.findChildren(QtWidgets.QLabel))
        finally:
            if dialog.isVisible():
                dialog.reject()

    QtCore.QTimer.singleShot(0, answer)
    button.click()
    return "\n".join(texts)


@pytest.fixture
def tube_in_qc():
    volume = nodes.add_ct(
        TALL.image(np.where(tube(radius_mm=20), 30, -1000).astype(np.int16)), "CT"
    )
    voxels = tube()
    voxels[30], voxels[50, 5:9, 5:9] = False, True
    node = nodes.add_segmentation("Clinic", volume)
    nodes.add_segment(node, contour(tube(radius_mm=15), name="Heart"))
    nodes.add_segment(node, contour(voxels, name="Oesophagus"))
    panel = show("EsophagusQC")
    panel.segmentSelector.setCurrentNode(node)
    return panel


def test_from_a_dicom_folder_to_an_exported_structure_set(export_folder, tmp_path, wait):
    auto = show("EsophagusAutoSeg")
    assert not auto.applyButton.enabled
    volume = open_folder(auto, export_folder)
    assert "Müller Jörg (ID P1)" in auto.patientLabel.text
    assert "Planning" in auto.patientLabel.text
    auto.colourButton.color = QtGui.QColor(250, 120, 10)
    apply(auto, wait)
    assert "full length" in auto.figures.values.text
    assert "on cpu" in auto.figures.values.text
    screenshot(auto.parent.real, "autoseg")

    auto.reviewButton.click()
    qc, result = slicer.util.getModuleWidget("EsophagusQC"), auto.logic.result
    assert slicer.app.layoutManager().layout == LAYOUT_ID
    assert qc.logic.segment == result
    qc.editButton.click()
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    assert editor.segmentID == result.id
    assert (
        editor.mrmlSegmentEditorNode().GetOverwriteMode()
        == slicer.vtkMRMLSegmentEditorNode.OverwriteNone
    )

    edited = slicer.util.arrayFromSegmentBinaryLabelmap(result.node, result.id, volume)
    middle = int(np.flatnonzero(edited.any(axis=(1, 2))).mean())
    edited[middle], edited[middle + 9, 60:63, 60:63] = 0, 1
    slicer.util.updateSegmentBinaryLabelmapFromArray(edited, result.node, result.id, volume)
    wait(lambda: {Kind.GAP, Kind.ISLAND} <= {flag.kind for flag in qc.assessment.flags})
    show("EsophagusQC")
    screenshot(qc.parent.real, "qc")
    qc.repairButton.click()
    assert "Removed" in qc.repairFigures.labels.text
    screenshot(qc.parent.real, "qc-repaired")

    choices = {"Format:": "Copy", "Folder:": str(tmp_path), "File name:": "out"}
    assert "Müller Jörg (ID P1)" in export_through_dialog(qc.exportButton, choices)
    exported = voxels_of(read_contour(tmp_path / "out.dcm", read_ct(export_folder)))
    assert exported[middle].sum() > 20
    assert np.array_equal(np.delete(exported, middle, 0), np.delete(edited, middle, 0))
    written = pydicom.dcmread(tmp_path / "out.dcm")
    assert [roi.ROIName for roi in written.StructureSetROISequence] == [
        "SpinalCord",
        "Iso",
        "Esophagus",
    ]
    assert written.StructureSetROISequence[-1].ROIGenerationAlgorithm == "AUTOMATIC"

    show("EsophagusAutoSeg")
    assert "already exists" in export_through_dialog(auto.exportButton, {"File name:": "out"})
    export_through_dialog(auto.exportButton, {"File name:": "draft"})
    assert pydicom.dcmread(tmp_path / "draft.dcm").ROIContourSequence[0].ROIDisplayColor == [
        250,
        120,
        10,
    ]


def test_result_and_settings_survive_a_saved_scene(app, tmp_path, wait):
    auto = show("EsophagusAutoSeg")
    app._samples[0]["customDownloader"](None)
    auto.volumeSelector.setCurrentNode(slicer.util.getNode("EsophagusChestCT"))
    auto.nameEdit.text = "Eso draft"
    auto.deviceCombo.setCurrentText("GPU (CUDA)")
    apply(auto, wait)
    assert "so the CPU did the work" in auto.notesLabel.text
    figures = auto.figures.values.text
    assert figures.startswith("Eso draft\n")
    auto.reviewButton.click()
    (tmp_path / "scene").mkdir()
    assert slicer.mrmlScene.SaveSceneToSlicerDataBundleDirectory(str(tmp_path / "scene"))
    assert not list((tmp_path / "scene").rglob("*oughness*"))

    show("EsophagusAutoSeg")
    slicer.mrmlScene.Clear()
    wait(lambda: not auto.resultBox.visible)
    assert auto.deviceCombo.currentText == "Automatic"
    slicer.mrmlScene.SetURL(str(tmp_path / "scene/scene.mrml"))
    slicer.mrmlScene.Import()
    wait(lambda: auto.resultBox.visible)
    assert auto.figures.values.text == figures
    assert auto.deviceCombo.currentText == "GPU (CUDA)"
    assert show("EsophagusQC").assessment.full_length
    del app._panels["EsophagusAutoSeg"]
    auto.cleanup()
    assert show("EsophagusAutoSeg").nameEdit.text == "Eso draft"


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="needs /proc to see processes")
@pytest.mark.parametrize("ending", ["cancel", "close the scene", "another volume"])
def test_ending_a_run_kills_the_worker_and_its_children(ending, tmp_path, monkeypatch, wait):
    pid_file = tmp_path / "pid"
    monkeypatch.setattr(process, "WORKER_CODE", WORKER_WITH_A_CHILD.format(pid_file=str(pid_file)))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    auto = show("EsophagusAutoSeg")
    auto.volumeSelector.setCurrentNode(nodes.add_ct(noise_ct(), "CT"))
    auto.applyButton.click()
    wait(lambda: pid_file.exists() and pid_file.read_text())
    status = Path("/proc", pid_file.read_text(), "status")
    assert status.exists()
    if ending == "cancel":
        auto.jobBar.cancel_button.click()
        assert auto.applyButton.enabled
    elif ending == "close the scene":
        slicer.mrmlScene.Clear()
    else:
        auto.volumeSelector.setCurrentNode(nodes.add_ct(noise_ct(), "Other"))

    def dead():
        try:
            return "zombie" in status.read_text()
        except OSError:
            return True

    wait(dead)
    assert not auto.jobBar.widget.visible
    assert not segmentations()
    assert not list(tmp_path.glob("esophagus-*"))


def test_a_crashing_worker_leaves_the_scene_as_it_was(monkeypatch, wait):
    monkeypatch.setattr(
        process, "WORKER_CODE", "import os; print('<b>last words', flush=True); os._exit(9)"
    )
    auto = show("EsophagusAutoSeg")
    auto.volumeSelector.setCurrentNode(nodes.add_ct(noise_ct(), "CT"))
    before = slicer.mrmlScene.GetNumberOfNodes()
    apply(auto, wait)
    assert auto.status.label.text == "The worker process stopped with status 9. <b>last words"
    assert auto.status.label.textFormat == QtCore.Qt.PlainText
    assert slicer.mrmlScene.GetNumberOfNodes() == before


def test_a_wrong_model_folder_is_a_message(tmp_path):
    auto = show("EsophagusAutoSeg")
    auto.volumeSelector.setCurrentNode(nodes.add_ct(noise_ct(), "CT"))
    auto.modelCombo.setCurrentText("From a folder…")
    auto.modelEdit.currentPath = str(tmp_path)
    assert "is not a model" in auto.modelOptions.description.label.text
    auto.applyButton.click()
    assert "is not a model" in auto.status.label.text


def test_two_patients_are_kept_apart(export_folder, chest, tmp_path, wait):
    write_dicom_ct(chest, tmp_path / "second", PatientID="P2", PatientName="Second")
    auto = show("EsophagusAutoSeg")
    first = open_folder(auto, export_folder)
    apply(auto, wait)
    result = auto.logic.result
    add_to_wrong = {
        "Format:": "Copy",
        "Add to:": str(export_folder / "RS.dcm"),
        "Folder:": str(tmp_path),
    }

    second = open_folder(auto, tmp_path / "second")
    assert "Second (ID P2)" in auto.patientLabel.text
    assert not auto.resultBox.visible
    assert not any(node.GetDisplayVisibility() for node in segmentations())
    apply(auto, wait)
    assert "belongs to another CT" in export_through_dialog(auto.exportButton, add_to_wrong)
    assert not list(tmp_path.glob("*.dcm"))

    qc = show("EsophagusQC")
    qc.segmentSelector.setCurrentNode(result.node)
    assert qc.volumeSelector.currentNode() is first
    assert result.node.GetDisplayVisibility()
    qc.volumeSelector.setCurrentNode(second)
    wait(lambda: not qc.exportButton.enabled)
    assert "was drawn on 'P1 CT'" in qc.problem.label.text


def test_deleting_the_ct_does_not_hand_its_contour_to_another_patient(scan, tmp_path, wait):
    write_dicom_ct(noise_ct(), tmp_path / "second", PatientID="P2")
    first, second = (dicom_volumes.open_folder(tmp_path / name).volume for name in ("CT", "second"))
    qc = show("EsophagusQC")
    qc.review(
        nodes.add_segment(
            nodes.add_segmentation("S", first),
            contour(voxels_of(scan.image) > 0, scan.grid, "Body"),
        )
    )
    assert qc.exportButton.enabled
    slicer.mrmlScene.RemoveNode(first)
    wait(lambda: not qc.exportButton.enabled)
    assert qc.volumeSelector.currentNode() is None
    qc.volumeSelector.setCurrentNode(second)
    wait(lambda: "drawn on another series" in qc.problem.label.text)
    assert not qc.exportButton.enabled


def test_loading_another_scene_keeps_the_choices(tube_in_qc):
    chosen = tube_in_qc.logic.segment
    slicer.mrmlScene.SetLoadFromXMLString(True)
    slicer.mrmlScene.SetSceneXMLString('<MRML><Text id="vtkMRMLTextNode1" name="T"></Text></MRML>')
    assert slicer.mrmlScene.Import()
    assert tube_in_qc.logic.segment == chosen
    assert tube_in_qc.logic.volume is chosen.drawn_on


def test_a_folder_of_several_series_offers_the_choice(tmp_path):
    for phase in ("0 %", "50 %"):
        write_dicom_ct(noise_ct(), tmp_path / "4D" / phase, SeriesDescription=phase)
    auto = show("EsophagusAutoSeg")
    assert open_folder(auto, tmp_path / "4D") is None
    assert auto.seriesCombo.visible
    auto.seriesCombo.currentIndex = 1
    auto.openButton.click()
    assert "Series 50 %" in auto.patientLabel.text
    shutil.rmtree(tmp_path / "4D")
    auto.refresh()
    assert "cannot be read" in auto.patientLabel.text


def test_clicks_on_flags_and_maps_go_to_the_slice(tube_in_qc):
    qc = tube_in_qc
    assert [flag.kind for flag in qc.assessment.flags] == [Kind.ISLAND, Kind.GAP]
    click_flag(qc.flagTable, 1)
    assert axial_z() == pytest.approx(90)

    for name, z_mm in zip(VIEW_NAMES, (60, 180), strict=True):
        widget = slicer.app.layoutManager().sliceWidget(name)
        logic, to_ras = (
            widget.sliceLogic(),
            slicer.util.arrayFromVTKMatrix(widget.mrmlSliceNode().GetXYToRAS()),
        )
        shown, bounds = logic.GetBackgroundLayer().GetVolumeNode(), [0.0] * 6
        shown.GetRASBounds(bounds)
        assert bounds[5] - bounds[4] == pytest.approx(76 * 3)
        assert slicer.util.arrayFromVolume(shown).sum() > 50
        x, y, off_plane, _ = np.linalg.solve(
            to_ras, [np.mean(bounds[:2]), np.mean(bounds[2:4]), z_mm, 1]
        )
        assert abs(off_plane) < 0.5
        widget.sliceView().interactor().SetEventPosition(round(x), round(y))
        widget.sliceView().interactor().InvokeEvent("LeftButtonPressEvent")
        assert axial_z() == pytest.approx(z_mm)
        assert np.array_equal(
            to_ras, slicer.util.arrayFromVTKMatrix(widget.mrmlSliceNode().GetXYToRAS())
        )


def test_repair_removes_volume_only_where_it_is_ticked(tube_in_qc):
    qc = tube_in_qc
    qc.repairButton.click()
    assert [flag.kind for flag in qc.assessment.flags] == [Kind.ISLAND]
    assert qc.repairFigures.values.text.splitlines()[1] == "0.00 cc"
    qc.repairButton.click()
    assert qc.status.label.text == "Tick the flags to repair first"
    qc.flagTable.table.item(0, 0).setCheckState(QtCore.Qt.Checked)
    qc.repairButton.click()
    assert not qc.assessment.flags
    assert qc.repairFigures.values.text.splitlines()[1] == "0.05 cc"
    assert len(segmentations()) == 3


def test_any_segment_gets_maps_and_a_comparison_but_no_flags(tube_in_qc, wait):
    qc, esophagus = tube_in_qc, tube_in_qc.logic.segment
    qc.segmentSelector.setCurrentSegmentID(
        esophagus.node.GetSegmentation().GetSegmentIdBySegmentName("Heart")
    )
    assert "experts" not in qc.figures.values.text
    assert not qc.flagTable.table.visible
    assert not qc.repairButton.enabled
    qc.referenceSelector.setCurrentNode(esophagus.node)
    qc.referenceSelector.setCurrentSegmentID(esophagus.id)
    wait(lambda: qc.comparisonFigures.widget.visible)
    assert float(qc.comparisonFigures.values.text.split()[0]) == pytest.approx(
        2 * 49 / (49 + 225), abs=0.01
    )


def test_closing_the_scene_empties_the_qc_panel(tube_in_qc, wait):
    tube_in_qc.repairButton.click()
    slicer.mrmlScene.Clear()
    wait(lambda: tube_in_qc.assessment is None)
    assert not tube_in_qc.repairFigures.widget.visible
    assert not tube_in_qc.flagTable.table.visible
    assert not slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")


def test_a_short_contour_is_checked_against_the_model_and_reported(
    chest, chest_result, tmp_path, monkeypatch, wait
):
    voxels = voxels_of(chest_result.contour)
    voxels[: np.flatnonzero(voxels.any(axis=(1, 2)))[20]] = 0
    volume = nodes.add_ct(chest, "CT")
    qc = show("EsophagusQC")
    qc.review(
        nodes.add_segment(
            nodes.add_segmentation("S", volume), contour(voxels, nodes.grid_of(volume))
        )
    )
    qc.modelButton.click()
    wait(lambda: qc.modelButton.enabled)
    finding = "The lower end stops 50 mm short of the model"
    assert any(flag.message.startswith(finding) for flag in qc.assessment.flags)
    monkeypatch.setattr(
        QtWidgets.QFileDialog, "getSaveFileName", lambda *_: str(tmp_path / "r.html")
    )
    qc.reportButton.click()
    assert finding in (tmp_path / "r.html").read_text(encoding="utf-8")
