"""A progress bar with Cancel, which watches a job from the event loop."""

from collections.abc import Callable
from typing import Any

import qt

from esophagus_suite.slicer_bridge.gui.controls import Status, button, row
from esophagus_suite.slicer_bridge.process import Process


class JobBar:
    """`finish` gets each job that ends by itself; `changed` follows every start and end."""

    def __init__(
        self, status: Status, finish: Callable[[Any], object], changed: Callable[[], object]
    ) -> None:
        self._status, self._finish, self._changed = status, finish, changed
        self.job: Process[Any] | None = None
        self.bar = qt.QProgressBar()
        self.cancel_button = button(
            "Cancel", "Stop the work. The scene stays as it is.", self.cancel
        )
        self.widget = row(self.bar, self.cancel_button)
        self.widget.visible = False
        self._timer = qt.QTimer(self.widget)
        self._timer.interval = 100
        self._timer.connect("timeout()", self._poll)

    def watch(self, job: Process[Any]) -> None:
        self.job = job
        self._show("", 0)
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
            self._show(*self.job.progress)
        elif job := self._release():
            try:
                with self._status.reporting():
                    self._finish(job)
            finally:
                self._changed()

    def _show(self, task: str, percent: int) -> None:
        self.bar.format = f"{task} %p%".lstrip()
        self.bar.value = percent

    def _release(self) -> Process[Any] | None:
        job, self.job = self.job, None
        self._timer.stop()
        self.widget.visible = False
        return job
