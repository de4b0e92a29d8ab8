"""CTK and MRML widgets, with only the members that Python can reach in Slicer."""

import slicer
import vtk
from PySide6 import QtGui, QtWidgets

from stand_in.pythonqt import Object


def stored(name, default):
    return property(
        lambda self: vars(self).get(f"_{name}", default),
        lambda self, value: setattr(self, f"_{name}", value),
    )


class Composite(Object):
    qt_class = QtWidgets.QWidget

    def _hold(self, *children, layout=QtWidgets.QHBoxLayout):
        box = layout(self.real)
        box.setContentsMargins(0, 0, 0, 0)
        for child in children:
            box.addWidget(child)


class ctkCollapsibleButton(Object):
    qt_class = QtWidgets.QGroupBox
    text = property(lambda self: self.real.title(), lambda self, text: self.real.setTitle(text))
    collapsed = stored("collapsed", False)


class ctkPathLineEdit(Composite):
    Dirs, Files = 1, 2
    signals = ("currentPathChanged(QString)",)
    filters = stored("filters", 3)
    currentPath = property(
        lambda self: self._edit.text(), lambda self, path: self._edit.setText(path)
    )

    def __init__(self):
        super().__init__()
        self._edit = QtWidgets.QLineEdit()
        self._hold(self._edit, QtWidgets.QToolButton(text="…"))
        self._edit.textChanged.connect(lambda path: self._emit(self.signals[0], path))


class ctkColorPickerButton(Object):
    qt_class = QtWidgets.QPushButton
    displayColorName = stored("displayColorName", True)

    @property
    def color(self):
        return QtGui.QColor(self._color)

    @color.setter
    def color(self, color):
        self._color, swatch = color, QtGui.QPixmap(14, 14)
        swatch.fill(color)
        self.real.setIcon(swatch)


class qMRMLNodeComboBox(Composite):
    signals = ("currentNodeChanged(vtkMRMLNode*)",)
    nodeTypes = stored("nodeTypes", ())
    noneEnabled = stored("noneEnabled", False)
    addEnabled = stored("addEnabled", True)
    removeEnabled = stored("removeEnabled", True)
    showChildNodeTypes = stored("showChildNodeTypes", True)

    def __init__(self):
        super().__init__()
        self._node, self._combo = None, QtWidgets.QComboBox()
        self._hold(self._combo)

    def setMRMLScene(self, scene):
        self._scene = scene

        @vtk.calldata_type(vtk.VTK_OBJECT)
        def onRemoving(caller, event, node):
            if node is self._node:  # it moves on to a neighbour
                self._choose(next((each for each in self._listed() if each is not node), None))
            elif self._node and node in self._listed():  # its row changes
                self._emit(self.signals[0], self._node)

        scene.AddObserver(scene.NodeAboutToBeRemovedEvent, onRemoving, -10)
        scene.AddObserver(scene.NodeAddedEvent, lambda *_: self.setCurrentNode(self._node))
        scene.AddObserver(scene.EndImportEvent, lambda *_: self._choose(None))
        self.setCurrentNode(None)

    def _listed(self):
        found = [each for kind in self.nodeTypes for each in self._scene.GetNodesByClass(kind)]
        return [each for each in found if not each.GetHideFromEditors()]

    def currentNode(self):
        return self._node

    def setCurrentNode(self, node):
        listed = self._listed()
        if node not in listed:
            node = listed[0] if listed and not self.noneEnabled else None
        self._choose(node)

    def _choose(self, node):
        self._combo.clear()
        self._combo.addItem(node.GetName() if node else "None")
        if node is not self._node:
            self._node = node
            self._emit(self.signals[0], node)


class qMRMLSegmentSelectorWidget(Composite):
    """Like the real one, it signals a new node's segment before the node itself."""

    signals = ("currentNodeChanged(vtkMRMLNode*)", "currentSegmentChanged(QString)")
    noneEnabled = stored("noneEnabled", False)

    def __init__(self):
        super().__init__()
        self._id, self._nodes, self._combo = "", qMRMLNodeComboBox(), QtWidgets.QComboBox()
        self._children = {"MRMLNodeComboBox_Segmentation": self._nodes}
        self._nodes.nodeTypes = ["vtkMRMLSegmentationNode"]
        self._nodes.connect(self.signals[0], self._onNode)
        form = QtWidgets.QFormLayout(self.real)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Segmentation:", self._nodes.real)
        form.addRow("Segment:", self._combo)

    def setMRMLScene(self, scene):
        self._nodes.noneEnabled = self.noneEnabled
        self._nodes.setMRMLScene(scene)

    def currentNode(self):
        return self._nodes.currentNode()

    def setCurrentNode(self, node):
        self._nodes.setCurrentNode(node)

    def currentSegmentID(self):
        return self._id

    def setCurrentSegmentID(self, segmentID):
        node = self.currentNode()
        segment = node and node.GetSegmentation().GetSegment(segmentID)
        if segment or (not segmentID and self.noneEnabled):
            self._combo.clear()
            self._combo.addItem(segment.GetName() if segment else "None")
            if segmentID != self._id:
                self._id = segmentID
                self._emit(self.signals[1], segmentID)

    def _onNode(self, node):
        ids = node.GetSegmentation().GetSegmentIDs() if node else ()
        if ids and self._id not in ids and (self._id or not self.noneEnabled):
            self.setCurrentSegmentID(ids[0])
        self._emit(self.signals[0], node)


class qMRMLWidget(Object):
    qt_class = QtWidgets.QWidget
    isEntered = stored("isEntered", False)


class SegmentEditor:
    def __init__(self):
        self._parameters = slicer.vtkMRMLSegmentEditorNode()

    def mrmlSegmentEditorNode(self):
        return self._parameters

    def setSegmentationNode(self, node):
        assert isinstance(node, slicer.vtkMRMLSegmentationNode)
        self.node = node

    def setSourceVolumeNode(self, volume):
        self.volume = volume

    def setCurrentSegmentID(self, segmentID):
        assert self.node.GetSegmentation().GetSegment(segmentID)
        self.segmentID = segmentID
