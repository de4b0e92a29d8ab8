"""The wanted structures: what was found for each, and a box to declare a missing one absent."""

from collections.abc import Callable, Collection, Mapping

import qt

from esophagus_suite.priors.priors import Priors
from esophagus_suite.slicer_bridge.gui import controls

_ABSENT_COLUMN = 3


class PriorTable:
    def __init__(self, declare: Callable[[str, bool], object]) -> None:
        self._declare = declare
        self.table = table = controls.read_only_table(190)
        table.columnCount = 4
        table.setHorizontalHeaderLabels(["Structure", "Value", "Found as", "Absent"])
        table.toolTip = "Tick an organ that the patient lacks, or that lies outside the scan"
        table.verticalHeader().hide()
        table.horizontalHeader().setSectionResizeMode(2, qt.QHeaderView.Stretch)
        table.connect("cellChanged(int,int)", self._onCellChanged)

    def show(self, values: Mapping[str, int], priors: Priors, absent: Collection[str]) -> None:
        self.table.rowCount = len(values)
        self.table.visible = bool(values)
        for index, (name, state) in enumerate(priors.rows(values).items()):
            cells = [qt.QTableWidgetItem(text) for text in (name, str(values[name]), state, "")]
            if name in priors.missing:
                cells[2].setForeground(qt.QBrush(qt.QColor(controls.FAULT_COLOUR)))
            ticked = name in absent or name in priors.absent
            if ticked or name in priors.missing:
                cells[_ABSENT_COLUMN].setCheckState(qt.Qt.Checked if ticked else qt.Qt.Unchecked)
            for column, cell in enumerate(cells):
                self.table.setItem(index, column, cell)

    def _onCellChanged(self, index: int, column: int) -> None:
        if column == _ABSENT_COLUMN:
            ticked = self.table.item(index, column).checkState() == qt.Qt.Checked
            self._declare(self.table.item(index, 0).text(), ticked)
