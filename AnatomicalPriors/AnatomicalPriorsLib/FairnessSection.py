"""A table of scores in, the gaps between groups and their box plots out."""

import tempfile
from pathlib import Path

import qt

from esophagus_suite.errors import InputError
from esophagus_suite.slicer_bridge import installer, worker
from esophagus_suite.slicer_bridge.gui import controls
from esophagus_suite.slicer_bridge.gui.job_bar import JobBar
from esophagus_suite.slicer_bridge.process import Process


class FairnessSection:
    """It has nothing to do with the scene, so it has a job and a status of its own."""

    def __init__(self, layout: qt.QLayout) -> None:
        _, form = controls.section(layout, "Fairness", collapsed=True)
        self.scoresEdit = controls.file_edit(
            "A CSV or Excel table with case, sex and dice, as esophagus-suite evaluate writes it"
        )
        self.groupEdit = qt.QLineEdit()
        self.groupEdit.placeholderText = "sex"
        self.groupEdit.toolTip = "The column whose groups are compared"
        self.checkButton = controls.button("Check", "Compare the groups' scores", self.onCheck)
        self.status = controls.Status()
        self.jobBar = JobBar(self.status, self._showResult, self._showBusy)
        self.table, self.plot = controls.read_only_table(300), qt.QLabel()
        self.plotArea = qt.QScrollArea()
        self.plotArea.minimumHeight = 270
        self.plotArea.setWidget(self.plot)
        form.addRow("Scores:", self.scoresEdit)
        form.addRow("Group by:", controls.row(self.groupEdit, self.checkButton))
        for control in (self.jobBar.widget, self.status.label, self.table, self.plotArea):
            form.addRow(control)
        self.scoresEdit.connect("currentPathChanged(QString)", lambda _: self.clear())
        self.groupEdit.connect("textChanged(QString)", lambda _: self.clear())
        self.clear()

    def clear(self) -> None:
        self.jobBar.cancel()
        self.status.say()
        self.table.visible = self.plotArea.visible = False

    def onCheck(self) -> None:
        self.clear()
        with self.status.reporting():
            if not self.scoresEdit.currentPath:
                raise InputError("choose a table of scores first")
            installer.ensure_packages(installer.TABLE_PACKAGES)
            scores, by = Path(self.scoresEdit.currentPath), self.groupEdit.text.strip() or "sex"
            self.jobBar.watch(Process(worker.check_fairness, scores, by))

    def _showBusy(self) -> None:
        self.checkButton.enabled = self.jobBar.job is None

    def _showResult(self, job: Process[worker.FairnessView]) -> None:
        """A column for each model and region, which suits a narrow panel."""
        view = job.result()
        self.status.say(*view.lines)
        self.table.rowCount, self.table.columnCount = len(view.rows[0]), len(view.rows)
        self.table.setVerticalHeaderLabels(list(view.rows[0]))
        self.table.horizontalHeader().hide()
        for column, figures in enumerate(view.rows):
            for index, text in enumerate(figures.values()):
                self.table.setItem(index, column, qt.QTableWidgetItem(text))
        with tempfile.TemporaryDirectory() as folder:
            (picture := Path(folder, "plot.png")).write_bytes(view.plot_png)
            self.plot.setPixmap(qt.QPixmap(str(picture)))
        self.plot.adjustSize()
        self.table.visible = self.plotArea.visible = True
