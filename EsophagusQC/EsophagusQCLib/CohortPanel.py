"""The cohort section of the Esophagus QC panel."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt

from esophagus_suite.errors import InputError
from esophagus_suite.slicer_bridge import installer, nodes
from esophagus_suite.slicer_bridge.cohort_worker import Entry, Worklist
from esophagus_suite.slicer_bridge.gui import controls
from esophagus_suite.slicer_bridge.gui.job_bar import JobBar
from esophagus_suite.slicer_bridge.process import Process
from EsophagusQCLib.CohortLogic import CohortLogic

_HEADINGS = ["Case", "Observer", "Deviation, mm", "Length, mm", "Flags"]


class CohortPanel:
    """It has a job bar of its own, since its work must outlive the case and the scene on screen.

    `review` shows a segment at a height in mm, or at its middle.
    """

    def __init__(
        self, layout: qt.QLayout, review: Callable[[nodes.Segment, float | None], object]
    ) -> None:
        self._review, self.logic = review, CohortLogic()
        self.worklist: Worklist | None = None
        self.status = controls.Status()
        self.jobBar = JobBar(self.status, self.onJobDone, self._showState)
        self.box, form = controls.section(layout, "Audit a cohort", collapsed=True)
        self._setupAudit(form)
        self._setupTable(form)
        self._setupFineTuning(form)
        form.addRow(self.jobBar.widget)
        form.addRow(self.status.label)
        self._showState()

    def _setupAudit(self, form: qt.QFormLayout) -> None:
        self.cohortEdit = controls.folder_edit(
            "A folder of exported cases, with or without cases.csv"
        )
        self.resultsEdit = controls.folder_edit("A new folder; if empty, one beside the cohort's")
        self.withCtBox = qt.QCheckBox("Also check against the CT and the model (slower)")
        self.namesBox = qt.QCheckBox("Show observers' and folders' names in the report")
        self.auditButton = controls.button("Audit", "Measure and flag every case", self.onAudit)
        self.reportButton = controls.button("Open the report", "In your browser", self.onReport)
        form.addRow("Cohort:", self.cohortEdit)
        form.addRow("Results:", self.resultsEdit)
        form.addRow(self.withCtBox)
        form.addRow(self.namesBox)
        form.addRow(controls.row(self.auditButton, self.reportButton))
        self.cohortEdit.connect("currentPathChanged(QString)", lambda _: self._show(None))

    def _setupTable(self, form: qt.QFormLayout) -> None:
        self.findingsLabel, self.openStatus = controls.text_label(), controls.Status()
        self.table = table = qt.QTableWidget(0, len(_HEADINGS))
        table.setHorizontalHeaderLabels(_HEADINGS)
        table.toolTip = "The worst come first. Click a case to open it at its first flag."
        table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
        table.setSelectionMode(qt.QAbstractItemView.SingleSelection)
        table.minimumHeight = 220
        table.verticalHeader().hide()
        table.connect("cellClicked(int,int)", lambda index, _: self.onRowClicked(index))
        form.addRow(self.findingsLabel)
        form.addRow(table)
        form.addRow(self.openStatus.label)

    def _setupFineTuning(self, form: qt.QFormLayout) -> None:
        self.fullLengthBox = qt.QCheckBox("Full length")
        self.faultlessBox = qt.QCheckBox("Without faults")
        self.minutesBox = qt.QSpinBox()
        self.minutesBox.setRange(1, 10_000)
        self.minutesBox.value = 60
        self.minutesBox.suffix = " min"
        self.minutesBox.toolTip = "The longest time for fitting; preparing and scoring come on top"
        self.tuneButton = controls.button(
            "Fine-tune", "Adapt the bundled model to the audited cohort's contours", self.onFineTune
        )
        form.addRow("Learn only from:", controls.row(self.fullLengthBox, self.faultlessBox))
        form.addRow(controls.row(self.tuneButton, self.minutesBox))

    def _showState(self) -> None:
        idle, audited = self.jobBar.job is None, self.worklist is not None
        self.auditButton.enabled = self.cohortEdit.enabled = idle
        self.tuneButton.enabled = idle and audited
        self.reportButton.enabled = self.table.visible = self.findingsLabel.visible = audited

    def _show(self, worklist: Worklist | None) -> None:
        self.worklist, entries = worklist, worklist.entries if worklist else []
        self.findingsLabel.text = "\n".join(worklist.findings if worklist else [])
        self.table.rowCount = len(entries)
        for index, entry in enumerate(entries):
            cells = [qt.QTableWidgetItem(text) for text in _texts(entry)]
            if entry.faults or entry.failure:
                cells[-1].setForeground(qt.QBrush(qt.QColor(controls.FAULT_COLOUR)))
            for column, cell in enumerate(cells):
                self.table.setItem(index, column, cell)
        self.table.resizeColumnsToContents()
        self._showState()

    def onAudit(self) -> None:
        self.status.say()
        with self.status.reporting():
            if not self.cohortEdit.currentPath:
                raise InputError("choose the cohort's folder first")
            installer.ensure_packages(installer.COHORT_PACKAGES)
            results = self.resultsEdit.currentPath
            job = self.logic.startAudit(
                Path(self.cohortEdit.currentPath),
                Path(results) if results else None,
                withCt=self.withCtBox.checked,
                names=self.namesBox.checked,
            )
            self.jobBar.watch(job)

    def onFineTune(self) -> None:
        self.status.say()
        if self.worklist:
            with self.status.reporting():
                installer.ensure_training_support()
                job = self.logic.startFineTuning(
                    self.worklist,
                    self.minutesBox.value,
                    fullLength=self.fullLengthBox.checked,
                    faultless=self.faultlessBox.checked,
                )
                self.jobBar.watch(job)

    def onJobDone(self, job: Process[Any]) -> None:
        result = job.result()
        if isinstance(result, Worklist):
            self._show(result)
            failed = sum(bool(entry.failure) for entry in result.entries)
            self.status.say(
                f"{len(result.entries)} cases, of which {failed} failed.",
                f"The table and the report are in {result.report.parent}",
            )
        else:
            lines = [re.sub(" {2,}", ": ", line, count=1) for line in result.output.splitlines()]
            if result.status:
                lines.append("Some cases failed and were left out: see which cases and why.")
            self.status.say(*lines, "To use the model, choose its folder in Esophagus AutoSeg.")

    def onRowClicked(self, index: int) -> None:
        if self.worklist:
            entry = self.worklist.entries[index]
            self.openStatus.say()
            with self.openStatus.reporting():
                segment = self.logic.openCase(entry.case)
                self._review(segment, entry.flags[0][1] if entry.flags else None)

    def onReport(self) -> None:
        if self.worklist:
            qt.QDesktopServices.openUrl(qt.QUrl(self.worklist.report.as_uri()))


def _texts(entry: Entry) -> list[str]:
    deviation = "" if entry.deviation_mm is None else f"{entry.deviation_mm:.2f}"
    length = "" if entry.length_mm is None else f"{entry.length_mm:.0f}"
    kinds = ", ".join(dict.fromkeys(kind for kind, _ in entry.flags))
    finding = f"Failed: {entry.failure}" if entry.failure else kinds
    return [entry.case.name, entry.observer, deviation, length, finding]
