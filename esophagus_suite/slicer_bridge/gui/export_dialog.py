"""Asks where and how to write a segment, showing whose scan it belongs to."""

from datetime import datetime
from pathlib import Path

import ctk
import qt
import slicer

from esophagus_suite.errors import InputError
from esophagus_suite.slicer_bridge.exporting import Export
from esophagus_suite.slicer_bridge.gui import controls
from esophagus_suite.slicer_bridge.installer import DICOM_SEG_PACKAGES, ensure_packages
from esophagus_suite.slicer_bridge.nodes import Segment

_COPY = "Copy of a structure set, with the contour added"
_FORMATS = {
    "New structure set (RTSTRUCT)": ".dcm",
    _COPY: ".dcm",
    "DICOM segmentation (SEG)": ".seg.dcm",
    "NIfTI mask": ".nii.gz",
    "NRRD mask": ".nrrd",
    "Slicer segmentation": ".seg.nrrd",
}


def export_with_dialog(
    segment: Segment, volume: slicer.vtkMRMLScalarVolumeNode, status: controls.Status
) -> None:
    dialog = None
    with status.reporting():
        ensure_packages()
        dialog = ExportDialog(Export(segment, volume))
    if dialog:
        if dialog.window.exec_():
            status.say(f"Exported to {dialog.path}")
        dialog.window.deleteLater()


class ExportDialog:
    def __init__(self, export: Export) -> None:
        self._export = export
        self.window = qt.QDialog(slicer.util.mainWindow())
        self.window.windowTitle = "Export contour"
        self.window.minimumWidth = 560
        self.name = qt.QLineEdit(export.contour.name)
        self.format = qt.QComboBox()
        self.format.addItems([each for each in _FORMATS if each != _COPY or export.scan.series])
        self.add_to = ctk.ctkPathLineEdit()
        self.add_to.filters = ctk.ctkPathLineEdit.Files
        self.add_to.currentPath = export.known_structure_set
        self.add_to.toolTip = "The structure set to copy. It is not changed."
        self.new_ct = qt.QCheckBox(
            "Also write the volume as a new CT series, under a new patient ID"
        )
        self.folder = controls.folder_edit("Remembered for the next export")
        self.folder.currentPath = controls.remembered("ExportFolder", str(Path.home()))
        self.stem = qt.QLineEdit(f"contour_{datetime.now():%Y%m%d_%H%M%S}")
        self.suffix = controls.text_label()
        self.status = controls.Status()
        self.export_button = controls.button(
            "Export", "Write the contour with your edits", self._write
        )

        form = qt.QFormLayout(self.window)
        form.addRow(
            "Patient:", controls.text_label("\n".join([export.identity, *export.contour.notes]))
        )
        form.addRow("Structure name:", self.name)
        form.addRow("Format:", self.format)
        form.addRow("Add to:", self.add_to)
        if not export.scan.series:
            form.addRow(self.new_ct)
        form.addRow("Folder:", self.folder)
        form.addRow("File name:", controls.row(self.stem, self.suffix))
        form.addRow(self.status.label)
        form.addRow(
            controls.row(self.export_button, controls.button("Cancel", "", self.window.reject))
        )
        self.format.connect("currentIndexChanged(int)", lambda _: self._update())
        self._update()

    @property
    def path(self) -> Path:
        return Path(
            self.folder.currentPath,
            self.stem.text.strip().removesuffix(self.suffix.text) + self.suffix.text,
        )

    def _update(self) -> None:
        self.suffix.text = _FORMATS[self.format.currentText]
        self.add_to.enabled = self.format.currentText == _COPY
        self.new_ct.enabled = self.suffix.text.endswith(".dcm")

    def _write(self) -> None:
        with self.status.reporting():
            copying = self.format.currentText == _COPY
            if not (self.stem.text.strip() and self.path.is_absolute()):
                raise InputError("choose a folder and a file name")
            if copying and not self.add_to.currentPath:
                raise InputError("choose the structure set to add to")
            if self.suffix.text == ".seg.dcm":
                ensure_packages(DICOM_SEG_PACKAGES)
            add_to = Path(self.add_to.currentPath) if copying else None
            self._export.write(
                self.path,
                self.name.text,
                add_to,
                with_new_ct=self.new_ct.enabled and self.new_ct.checked,
            )
            controls.remember("ExportFolder", self.folder.currentPath)
            self.window.accept()
