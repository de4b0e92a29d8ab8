"""Small building blocks of the panels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import ctk
import qt
import slicer

from esophagus_suite.errors import InputError, OrganNotFoundError, WorkerError

FAULT_COLOUR = "#d9363e"  # legible on the light and the dark theme


def text_label(text: str = "") -> qt.QLabel:
    """Plain, so that a name from a file is never taken for markup."""
    label = qt.QLabel()
    label.textFormat = qt.Qt.PlainText
    label.wordWrap = True
    label.text = text
    return label


def button(text: str, tip: str, action: Callable[[], object]) -> qt.QPushButton:
    control = qt.QPushButton(text)
    control.toolTip = tip
    control.connect("clicked()", action)
    return control


def row(*controls: qt.QWidget) -> qt.QWidget:
    holder = qt.QWidget()
    layout = qt.QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    for control in controls:
        layout.addWidget(control)
    return holder


def section(
    parent: qt.QLayout, title: str, *, collapsed: bool = False
) -> tuple[qt.QWidget, qt.QFormLayout]:
    box = ctk.ctkCollapsibleButton()
    box.text = title
    parent.addWidget(box)
    form = qt.QFormLayout(box)
    box.collapsed = collapsed
    return box, form


def folder_edit(tip: str) -> ctk.ctkPathLineEdit:
    edit = ctk.ctkPathLineEdit()
    edit.filters = ctk.ctkPathLineEdit.Dirs
    edit.toolTip = tip
    return edit


def file_edit(tip: str) -> ctk.ctkPathLineEdit:
    edit = folder_edit(tip)
    edit.filters = ctk.ctkPathLineEdit.Files
    return edit


def volume_selector(tip: str) -> slicer.qMRMLNodeComboBox:
    return node_selector("vtkMRMLScalarVolumeNode", tip)


def node_selector(kind: str, tip: str) -> slicer.qMRMLNodeComboBox:
    selector = slicer.qMRMLNodeComboBox()
    selector.nodeTypes = [kind]
    selector.showChildNodeTypes = False
    selector.noneEnabled = True  # or it would pick a volume, and so a patient, by itself
    selector.addEnabled = False
    selector.removeEnabled = False
    selector.toolTip = tip
    selector.setMRMLScene(slicer.mrmlScene)
    return selector


def read_only_table(height: int) -> qt.QTableWidget:
    table = qt.QTableWidget()
    table.minimumHeight = height
    table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
    for header in (table.verticalHeader(), table.horizontalHeader()):
        header.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
    return table


def remembered(key: str, default: str = "") -> str:
    return str(qt.QSettings().value(f"EsophagusSuite/{key}", default))


def remember(key: str, value: str) -> None:
    qt.QSettings().setValue(f"EsophagusSuite/{key}", value)


class Figures:
    """Labelled lines of results, in two columns."""

    def __init__(self) -> None:
        self.labels, self.values = text_label(), text_label()
        self.labels.wordWrap = self.values.wordWrap = False
        self.widget = row(self.labels, self.values)
        self.widget.layout().setStretch(1, 1)
        self.show({})

    def show(self, rows: Mapping[str, str]) -> None:
        self.labels.text = "\n".join(f"{label}:" for label in rows)
        self.values.text = "\n".join(rows.values())
        self.widget.visible = bool(rows)


class Status:
    """One line under the controls for what happened, good or bad."""

    def __init__(self) -> None:
        self.label = text_label()
        self.say()

    def say(self, *lines: str) -> None:
        self._show(lines, "")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show a failure that the user can act on, instead of raising it."""
        qt.QApplication.setOverrideCursor(qt.QCursor(qt.Qt.WaitCursor))
        try:
            yield
        except (InputError, OrganNotFoundError, WorkerError, OSError) as error:
            self.fail(str(error))
        except Exception as error:
            self.fail(f"Something went wrong ({type(error).__name__}); see the error log.")
            raise
        finally:
            qt.QApplication.restoreOverrideCursor()

    def fail(self, message: str) -> None:
        first_word = message.partition(" ")[0]
        sentence = message[0].upper() + message[1:] if first_word.isalpha() else message
        self._show([sentence], f"color: {FAULT_COLOUR}; font-weight: bold")

    def _show(self, lines: Sequence[str], style: str) -> None:
        self.label.text = "\n".join(lines)
        self.label.styleSheet = style
        self.label.visible = bool(lines)
