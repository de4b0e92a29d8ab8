"""What every module's panel does about the scene."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from esophagus_suite.slicer_bridge import views
from esophagus_suite.slicer_bridge.gui.controls import Status
from esophagus_suite.slicer_bridge.gui.job_bar import JobBar
from esophagus_suite.slicer_bridge.nodes import Segment


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """The logic holds the state, in the scene; `showState` copies it to the controls."""

    def __init__(self, parent: slicer.qMRMLWidget | None = None) -> None:
        VTKObservationMixin.__init__(self)
        self._showing = self._sceneIsBusy = self._nodeIsLeaving = self.inUse = False
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        self.status = Status()
        self.jobBar = JobBar(self.status, self.onJobDone, self.refresh)
        self._refreshTimer = qt.QTimer(self.parent)
        self._refreshTimer.setSingleShot(True)
        self._refreshTimer.interval = 60
        self._refreshTimer.connect("timeout()", self.refresh)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        first, last = 100.0, -100.0  # priorities that enclose the selectors' own observers
        self.addObserver(scene, scene.StartBatchProcessEvent, self._onSceneBusy, priority=first)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._onSceneReady, priority=last)
        self.addObserver(
            scene, scene.NodeAboutToBeRemovedEvent, self._onNodeLeaving, priority=first
        )
        self.addObserver(scene, scene.NodeRemovedEvent, self._onNodeGone, priority=last)

    def cleanup(self) -> None:
        self.removeObservers()
        self.jobBar.cancel()
        self._refreshTimer.stop()

    def enter(self) -> None:
        self.inUse = True
        self.refresh()

    def exit(self) -> None:
        self.inUse = False

    @property
    def userIsActing(self) -> bool:
        """Selectors also signal when filled, when a scene loads, and when their node is deleted.

        They then move to a neighbouring node, which may be another patient's.
        """
        return not (self._showing or self._sceneIsBusy or self._nodeIsLeaving)

    def refresh(self) -> None:
        if self.userIsActing:
            with self.quietly():
                self.showState()

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """For the panel's own changes to controls and scene, which it need not react to."""
        self._showing = True
        try:
            yield
        finally:
            self._showing = False

    def refreshSoon(self) -> None:
        """Once for a burst of events, such as a brush stroke's."""
        if self.inUse and not self._showing:
            self._refreshTimer.start()

    def showState(self) -> None:
        raise NotImplementedError

    def onJobDone(self, job: Any) -> None:
        raise NotImplementedError

    def onVolumeChosen(self, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        if self.userIsActing and volume is not self.logic.volume:
            self.jobBar.cancel()
            self.status.say()
            self.logic.setVolume(volume)
            views.show_volume(volume)
            self.refresh()

    def editSegment(self, segment: Segment, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        views.show_volume(volume)
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        # Planning structures overlap; by default a brush would erase all that it crosses.
        editor.mrmlSegmentEditorNode().SetOverwriteMode(
            slicer.vtkMRMLSegmentEditorNode.OverwriteNone
        )
        editor.setSegmentationNode(segment.node)
        editor.setSourceVolumeNode(volume)
        editor.setCurrentSegmentID(segment.id)
        self.refreshSoon()

    def _onSceneClosing(self, caller: object, event: str) -> None:
        self.jobBar.cancel()
        self.status.say()

    def _onSceneBusy(self, caller: object, event: str) -> None:
        self._sceneIsBusy = True

    def _onSceneReady(self, caller: object, event: str) -> None:
        self._sceneIsBusy = False
        self.refreshSoon()

    def _onNodeLeaving(self, caller: object, event: str) -> None:
        self._nodeIsLeaving = True

    def _onNodeGone(self, caller: object, event: str) -> None:
        self._nodeIsLeaving = False
        self.refreshSoon()
