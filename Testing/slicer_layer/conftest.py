import sys
import time
from importlib.util import find_spec

import pytest
from generated import box, write_dicom_ct, write_structure_set
from optional import collector_needing

from esophagus_suite.files.scans import read_ct

HAS_SLICER = bool(find_spec("slicer") and find_spec("PySide6"))

if HAS_SLICER:
    from PySide6 import QtCore, QtWidgets
    from stand_in import application

    application.install()


pytest_pycollect_makemodule = collector_needing(
    HAS_SLICER, "the Slicer modules need slicer-core and Qt: make test-slicer"
)


@pytest.fixture(autouse=True)
def app(tmp_path, monkeypatch):
    QtCore.QSettings.setDefaultFormat(QtCore.QSettings.IniFormat)
    QtCore.QSettings.setPath(
        QtCore.QSettings.IniFormat, QtCore.QSettings.UserScope, str(tmp_path / "settings")
    )
    raised = []  # Qt and VTK only print what a callback raises
    monkeypatch.setattr(sys, "excepthook", lambda _, error, __: raised.append(error))
    running = application.Application()
    running._start("AnatomicalPriors", "EsophagusAutoSeg", "EsophagusQC")
    yield running
    running._quit()
    if raised:
        raise raised[0]


@pytest.fixture
def wait():
    def until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            QtWidgets.QApplication.processEvents()
            time.sleep(0.01)

    return until


@pytest.fixture(scope="session")
def export_folder(chest, tmp_path_factory):
    """The sample as a planning system exports it: a CT and a structure set."""
    folder = tmp_path_factory.mktemp("export")
    write_dicom_ct(chest, folder / "CT", SeriesDescription="Planning")
    rois = {
        "SpinalCord": [box(115.5, 123.5, 130.5, 138.5, z) for z in range(20, 110)],
        "Iso": [[(1, 1, 1)]],
    }
    write_structure_set(folder / "RS.dcm", read_ct(folder), rois)
    return folder
