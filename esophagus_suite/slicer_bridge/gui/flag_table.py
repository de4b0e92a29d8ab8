"""The list of flags. A click goes to the flag's slice."""

from collections.abc import Callable, Mapping, Sequence

import qt

from esophagus_suite.flags import Flag, Level
from esophagus_suite.slicer_bridge.gui.controls import FAULT_COLOUR, read_only_table


class FlagTable:
    def __init__(self, go_to: Callable[[Flag], object]) -> None:
        self._flags: Sequence[Flag] = ()
        self._tickable: list[int] = []
        self.table = table = read_only_table(190)
        table.columnCount = 3
        table.setHorizontalHeaderLabels(["Level", "z, mm", "Finding"])
        table.toolTip = "Click a flag to go to its slice. A note may be anatomy or intent."
        table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
        table.setSelectionMode(qt.QAbstractItemView.SingleSelection)
        table.verticalHeader().hide()
        table.horizontalHeader().setSectionResizeMode(2, qt.QHeaderView.Stretch)
        table.connect("cellClicked(int,int)", lambda index, _: go_to(self._flags[index]))
        table.horizontalHeader().connect(
            "sectionResized(int,int,int)", lambda *_: table.resizeRowsToContents()
        )

    def show(self, flags: Sequence[Flag], ticks: Mapping[Flag, bool] | None = None) -> None:
        """Flags in `ticks` get a box, ticked or not."""
        ticks = ticks or {}
        self._flags = flags
        self._tickable = [index for index, flag in enumerate(flags) if flag in ticks]
        self.table.rowCount = len(flags)
        self.table.visible = bool(flags)
        for index, flag in enumerate(flags):
            cells = [
                qt.QTableWidgetItem(text)
                for text in (flag.level.capitalize(), flag.place, flag.message)
            ]
            if flag.level == Level.FAULT:
                cells[0].setForeground(qt.QBrush(qt.QColor(FAULT_COLOUR)))
            if flag in ticks:
                cells[0].setCheckState(qt.Qt.Checked if ticks[flag] else qt.Qt.Unchecked)
            for column, cell in enumerate(cells):
                self.table.setItem(index, column, cell)

    def ticks(self) -> dict[Flag, bool]:
        return {
            self._flags[index]: self.table.item(index, 0).checkState() == qt.Qt.Checked
            for index in self._tickable
        }
