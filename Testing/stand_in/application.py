"""The application around a real MRML scene: module loading, layouts, and package installs."""

import importlib
import importlib.metadata
import os
import pkgutil
import sys
import types
import unittest
from pathlib import Path
from types import SimpleNamespace

import slicer
import vtk
from packaging.requirements import Requirement
from PySide6 import QtWidgets

from stand_in import widgets
from stand_in.pythonqt import Object, make_qt_module


class ScriptedLoadableModule:
    def __init__(self, parent):
        self.parent = parent

    def resourcePath(self, name):
        return str(Path(self.parent.path).parent / "Resources" / name)


class ScriptedLoadableModuleWidget:
    def __init__(self, parent=None):
        super().__init__()
        self.parent, self.layout = parent, parent.layout()

    def setup(self):
        pass


class ScriptedLoadableModuleTest(unittest.TestCase):
    def runTest(self):
        for name in unittest.defaultTestLoader.getTestCaseNames(type(self)):
            self.setUp()
            getattr(self, name)()


class SliceWidget:
    def __init__(self, name):
        self._logic, self._interactor = (
            slicer.vtkMRMLSliceLogic(),
            vtk.vtkGenericRenderWindowInteractor(),
        )
        self._logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        self._logic.SetMRMLScene(slicer.mrmlScene)
        self._logic.SetSliceNode(slicer.mrmlScene.GetSingletonNode(name, "vtkMRMLSliceNode"))
        self._logic.ResizeSliceNode(300, 600)

    def sliceLogic(self):
        return self._logic

    def mrmlSliceNode(self):
        return self._logic.GetSliceNode()

    def mrmlSliceCompositeNode(self):
        return self._logic.GetSliceCompositeNode()

    def sliceView(self):
        return SimpleNamespace(interactor=lambda: self._interactor)


class LayoutManager:
    """The real layout logic reads the XML and makes the view nodes."""

    def __init__(self):
        self._logic, self._widgets = slicer.vtkMRMLLayoutLogic(), {}
        self._logic.SetMRMLScene(slicer.mrmlScene)
        self.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)

    @property
    def layout(self):
        return self._logic.GetLayoutNode().GetViewArrangement()

    def setLayout(self, number):
        self._logic.GetLayoutNode().SetViewArrangement(number)
        for node in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
            if node.GetLayoutName() not in self._widgets:
                self._widgets[node.GetLayoutName()] = SliceWidget(node.GetLayoutName())

    def layoutLogic(self):
        return self._logic

    def sliceWidget(self, name):
        return self._widgets.get(name)

    def threeDWidget(self, index):
        return None

    def mrmlSliceLogics(self):
        logics = vtk.vtkCollection()
        for widget in self._widgets.values():
            logics.AddItem(widget.sliceLogic())
        return logics


class Application(Object):
    """A new, empty Slicer."""

    signals = ("startupCompleted()",)

    def __init__(self):
        super().__init__()
        slicer.app, slicer.mrmlScene = self, slicer.vtkMRMLScene()
        slicer.dicomDatabase = SimpleNamespace(fileForInstance=lambda uid: "")
        slicer.modules, self._logic = SimpleNamespace(), slicer.vtkSlicerApplicationLogic()
        self._logic.SetHomeDirectory(str(Path(slicer.__file__).parent))
        self._logic.SetShareDirectory("share")
        self._logic.SetMRMLScene(slicer.mrmlScene)
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(slicer.mrmlScene)
        for name, kind in (
            ("colors", slicer.vtkSlicerColorLogic),
            ("volumes", slicer.vtkSlicerVolumesLogic),
            ("segmentations", slicer.vtkSlicerSegmentationsModuleLogic),
        ):
            logic = kind()
            logic.SetMRMLApplicationLogic(self._logic)
            logic.SetMRMLScene(slicer.mrmlScene)
            self._logic.SetModuleLogic(name.capitalize(), logic)
            setattr(slicer.modules, name, SimpleNamespace(logic=lambda logic=logic: logic))
        self._layouts, self._current, self._samples = LayoutManager(), None, []
        self._panels = {
            "SegmentEditor": SimpleNamespace(
                editor=widgets.SegmentEditor(),
                parent=widgets.qMRMLWidget(),
                enter=lambda: None,
                exit=lambda: None,
                cleanup=lambda: None,
            )
        }
        slicer.util.selectModule, slicer.util.getModuleWidget = self._select, self._panel
        register = staticmethod(lambda **source: self._samples.append(source))
        _module(
            "SampleData",
            SampleDataLogic=type(
                "SampleDataLogic", (), {"registerCustomSampleDataSource": register}
            ),
        )

    def applicationLogic(self):
        return self._logic

    def layoutManager(self):
        return self._layouts

    def _start(self, *names):
        for name in names:
            module = importlib.import_module(name)
            getattr(module, name)(SimpleNamespace(path=module.__file__))
        self._emit("startupCompleted()")

    def _panel(self, name):
        if name not in self._panels:
            parent = widgets.qMRMLWidget()
            QtWidgets.QVBoxLayout(parent.real)
            self._panels[name] = getattr(importlib.import_module(name), f"{name}Widget")(parent)
            self._panels[name].setup()
            parent.resize(480, 820)
            parent.show()
        return self._panels[name]

    def _select(self, name):
        if self._current:
            self._current.parent.isEntered = False
            self._current.exit()
        self._current = self._panel(name)
        self._current.parent.isEntered = True
        self._current.enter()

    def _quit(self):
        for panel in self._panels.values():
            panel.cleanup()
        slicer.mrmlScene.RemoveAllObservers()
        for window in QtWidgets.QApplication.topLevelWidgets():
            window.close()


def _module(name, **members):
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(members)
    return module


def _pip_check(requirements):
    def installed(requirement):
        found = importlib.metadata.distributions(name=requirement.name)
        return any(each.version in requirement.specifier for each in found)

    listed = [requirements] if isinstance(requirements, str) else requirements
    return all(map(installed, map(Requirement, listed)))


def _pip_ensure(requirements, constraints=None, requester=None, skip_in_testing=True):
    raise RuntimeError("User declined package installation")


def install():
    """Make Slicer's GUI modules importable."""
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    slicer.qt_application = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
    sys.modules["qt"] = make_qt_module()
    # Every file of this package may define widgets.
    kinds = {
        name: kind
        for file in pkgutil.iter_modules([str(Path(__file__).parent)])
        for name, kind in vars(importlib.import_module(f"stand_in.{file.name}")).items()
    }
    _module("ctk", **{name: kind for name, kind in kinds.items() if name.startswith("ctk")})
    vars(slicer).update({name: kind for name, kind in kinds.items() if name.startswith("qMRML")})
    slicer.qSlicerScriptedLoadableModule = SimpleNamespace
    bases = ScriptedLoadableModule, ScriptedLoadableModuleWidget, ScriptedLoadableModuleTest
    _module("slicer.ScriptedLoadableModule", **{base.__name__: base for base in bases})
    slicer.packaging = _module("slicer.packaging", pip_check=_pip_check, pip_ensure=_pip_ensure)
    slicer.util.findChild = lambda widget, name: widget._children[name]
    slicer.util.mainWindow = lambda: None
