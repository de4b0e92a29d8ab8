"""What every module's panel does about the scene."""

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from esophagus_suite.slicer_bridge.gui.controls import Status
from esophagus_suite.slicer_bridge.gui.job_bar import JobBar
from esophagus_suite.slicer_bridge.job import Job
from esophagus_suite.slicer_bridge.nodes import Segment, show_only_segments_of


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """The logic holds the state, in the scene; `showState` copies it to the controls."""

    def __init__(self, parent: slicer.qMRMLWidget | None = None) -> None:
        VTKObservationMixin.__init__(self)
        self._showing = False
        self.inUse = False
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
        self.addObserver(scene, scene.EndBatchProcessEvent, self.refreshSoon)
        self.addObserver(scene, scene.NodeRemovedEvent, self.refreshSoon)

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
        """Selectors also signal while they are filled, and while a scene loads or closes."""
        return not (self._showing or slicer.mrmlScene.IsBatchProcessing())

    def refresh(self) -> None:
        if self.userIsActing:
            self._showing = True
            try:
                self.showState()
            finally:
                self._showing = False

    def refreshSoon(self, caller: object = None, event: str = "") -> None:
        """Once for a burst of events, such as a brush stroke's."""
        if self.inUse and not self._showing:
            self._refreshTimer.start()

    def showState(self) -> None:
        raise NotImplementedError

    def onJobDone(self, job: Job) -> None:
        raise NotImplementedError

    def showVolume(self, volume: slicer.vtkMRMLScalarVolumeNode) -> None:
        slicer.util.setSliceViewerLayers(background=volume, fit=True)
        show_only_segments_of(volume)

    def editSegment(self, segment: Segment, volume: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        slicer.util.selectModule("SegmentEditor")
        editor = slicer.util.getModuleWidget("SegmentEditor").editor
        editor.setSegmentationNode(segment.node)
        editor.setSourceVolumeNode(volume)
        editor.setCurrentSegmentID(segment.id)

    def _onSceneClosing(self, caller: object, event: str) -> None:
        self.jobBar.cancel()
        self.status.say()
