"""A progress bar with Cancel, which watches a job from the event loop."""

from collections.abc import Callable

import qt

from esophagus_suite.slicer_bridge.gui.controls import Status, button, row
from esophagus_suite.slicer_bridge.job import Job


class JobBar:
    def __init__(
        self, status: Status, finish: Callable[[Job], object], changed: Callable[[], object]
    ) -> None:
        self._status, self._finish, self._changed = status, finish, changed
        self.job: Job | None = None
        self.bar = qt.QProgressBar()
        self.cancel_button = button(
            "Cancel", "Stop the model. The scene stays as it is.", self.cancel
        )
        self.widget = row(self.bar, self.cancel_button)
        self.widget.visible = False
        self._timer = qt.QTimer(self.widget)
        self._timer.interval = 100
        self._timer.connect("timeout()", self._poll)

    def watch(self, job: Job) -> None:
        self.job = job
        self.bar.value = 0
        self.widget.visible = True
        self._timer.start()
        self._changed()

    def cancel(self) -> None:
        if job := self._release():
            job.cancel()
            self._status.say("Cancelled.")
            self._changed()

    def _poll(self) -> None:
        if self.job and self.job.running:
            self.bar.value = round(100 * self.job.fraction)
        elif job := self._release():
            try:
                with self._status.reporting():
                    self._finish(job)
            finally:
                self._changed()

    def _release(self) -> Job | None:
        job, self.job = self.job, None
        self._timer.stop()
        self.widget.visible = False
        return job
