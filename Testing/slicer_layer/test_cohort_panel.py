from pathlib import Path

import pytest
import slicer
from generated import box, contour, noise_ct, tube, write_dicom_ct, write_structure_set
from PySide6 import QtCore, QtGui, QtTest
from simulated import add_case
from test_panels import axial_z, screenshot, show

from esophagus_suite.cli.parser import build_parser
from esophagus_suite.errors import InputError
from esophagus_suite.files.cohorts import Case
from esophagus_suite.files.scans import read_ct
from esophagus_suite.slicer_bridge import dicom_volumes, installer, views, worker
from esophagus_suite.slicer_bridge.exporting import Export
from esophagus_suite.slicer_bridge.process import Process
from EsophagusQCLib import CohortLogic
from EsophagusQCLib.Logic import EsophagusQCLogic

TRAINED = "Model  somewhere\nCases  2 contoured\n"


@pytest.fixture
def cohort(tmp_path):
    folder = tmp_path / "cohort"
    write_dicom_ct(noise_ct(), folder / "=1+1 <b>/CT")
    scan = read_ct(folder / "=1+1 <b>")
    for name, slices, status in (
        ("a", range(8), "UNAPPROVED"),
        ("b", (0, 1, 2, 3, 5, 6, 7), "APPROVED"),
    ):
        rois = {"Esophagus": [box(3.5, 12.5, 3.5, 9.5, z) for z in slices]}
        write_structure_set(folder / f"=1+1 <b>/{name}.dcm", scan, rois, ApprovalStatus=status)
    add_case(folder, "sound", contour(tube()))
    (folder / "empty").mkdir()
    return folder


def audited(cohort, wait):
    widget = show("EsophagusQC")
    panel = widget.cohortPanel
    panel.cohortEdit.currentPath = str(cohort)
    assert not panel.tuneButton.enabled
    panel.auditButton.click()
    assert panel.jobBar.job, panel.status.label.text
    slicer.mrmlScene.Clear()  # the audit outlives the scene
    wait(lambda: panel.auditButton.enabled)
    assert panel.worklist, panel.status.label.text
    return widget, panel


def click_row(panel, row):
    table = panel.table.real
    place = table.visualItemRect(table.item(row, 0)).center()
    QtTest.QTest.mouseClick(table.viewport(), QtCore.Qt.LeftButton, pos=place)


def test_a_row_opens_the_audited_contour_at_its_first_flag(cohort, wait, monkeypatch):
    widget, panel = audited(cohort, wait)
    assert [panel.table.item(row, 0).text() for row in range(3)] == ["=1+1 <b>", "sound", "empty"]

    click_row(panel, 0)
    first = widget.logic.segment
    assert axial_z() == pytest.approx(42)
    assert "gap" in [flag.kind for flag in widget.assessment.flags]
    assert dicom_volumes.scan_of(widget.logic.volume)[0].series
    assert widget.logic.volume.GetAttribute(dicom_volumes.STRUCTURE_SET).endswith("b.dcm")
    screenshot(widget.parent.real, "cohort")

    click_row(panel, 1)
    assert (widget.logic.volume, widget.assessment.length_mm) == (None, 210)
    assert not first.node.GetDisplayVisibility()
    assert not views.is_shown(first.drawn_on)
    click_row(panel, 2)
    assert "no CT and no contour" in panel.openStatus.label.text
    click_row(panel, 0)
    assert widget.logic.segment == first
    assert first.node.GetDisplayVisibility()
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 2

    opened = []
    monkeypatch.setattr(QtGui.QDesktopServices, "openUrl", opened.append)
    panel.reportButton.click()
    assert "Contour audit" in Path(opened[0].toLocalFile()).read_text(encoding="utf-8")


def test_a_case_without_its_ct_is_exported_only_on_that_ct(scan, tmp_path):
    rois = {"Esophagus": [box(3.5, 12.5, 3.5, 9.5, z) for z in (0, 1, 2, 3, 5, 6, 7)]}
    write_structure_set(tmp_path / "case/rs.dcm", scan, rois)
    write_dicom_ct(noise_ct(), tmp_path / "second", PatientID="P2")
    own, second = (dicom_volumes.open_folder(tmp_path / name).volume for name in ("CT", "second"))
    logic = EsophagusQCLogic()
    logic.setSegment(original := CohortLogic.CohortLogic().openCase(Case(tmp_path / "case")))
    before = logic.assess()
    logic.repair(before, before.flags)
    for segment in (original, logic.segment):
        with pytest.raises(InputError, match="belongs to another CT"):
            Export(segment, second).write(tmp_path / "out.dcm")
    Export(logic.segment, own).write(tmp_path / "out.dcm")


def test_fine_tuning_starts_from_the_bundled_model(cohort, wait, monkeypatch):
    """Training itself needs torch, and is tested with it."""
    _, panel = audited(cohort, wait)
    panel.tuneButton.click()
    assert "PyTorch extension" in panel.status.label.text

    commands = []

    def start(*arguments):
        commands.append(build_parser().parse_args(list(map(str, arguments))))
        return Process(worker.CommandResult, 1, TRAINED)

    monkeypatch.setattr(installer, "ensure_training_support", lambda: None)
    monkeypatch.setattr(CohortLogic, "CommandJob", start)
    (cohort.with_name("cohort-audit") / "model-1").mkdir()
    panel.faultlessBox.checked = True
    panel.tuneButton.click()
    wait(lambda: panel.tuneButton.enabled)
    (options,) = commands
    assert (options.cohorts, options.init, options.output.name) == (
        [cohort],
        "esophagus",
        "model-2",
    )
    assert (options.without_flags, options.full_length, options.max_minutes) == (
        ["fault"],
        False,
        60,
    )
    assert panel.status.label.text.startswith("Model: somewhere\nCases: 2 contoured")
    assert "Some cases failed" in panel.status.label.text
