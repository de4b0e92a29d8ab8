"""Running the worker process without blocking the window."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import SimpleITK as sitk
import slicer

from esophagus_suite.errors import InputError, WorkerError
from esophagus_suite.files.scans import check_hounsfield_units
from esophagus_suite.geometry.grid import Grid
from esophagus_suite.models.pipeline import Segmentation
from esophagus_suite.slicer_bridge import nodes, worker

_LIBRARY_PARENT = Path(__file__).parents[2]
_LOG = "log.txt"
WORKER_CODE = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from esophagus_suite.slicer_bridge.worker import main; main(*sys.argv[2:])"
)


class Job:
    """Segments one volume. It changes nothing in the scene, whatever becomes of the worker."""

    def __init__(self, volume: slicer.vtkMRMLScalarVolumeNode, model: str, device: str) -> None:
        self.volume, image = volume, nodes.image_of(volume)
        check_hounsfield_units(image, f"the volume {volume.GetName()!r}")
        self._scratch = tempfile.TemporaryDirectory(prefix="esophagus-", ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name)
        sitk.WriteImage(image, self._folder / worker.CT)
        (self._folder / worker.PROGRESS).touch()
        python = shutil.which("PythonSlicer") or sys.executable
        with (self._folder / _LOG).open("wb") as log:
            self._process = subprocess.Popen(
                [python, "-c", WORKER_CODE, _LIBRARY_PARENT, self._folder, model, device],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def fraction(self) -> float:
        whole_lines = (self._folder / worker.PROGRESS).read_text(encoding="ascii").split("\n")[:-1]
        return float(whole_lines[-1]) if whole_lines else 0.0

    def result(self) -> Segmentation:
        """Waits for the worker, if it still runs."""
        try:
            if status := self._process.wait():
                log = (self._folder / _LOG).read_text(encoding="utf-8", errors="replace")
                last_words = log.strip().rpartition("\n")[2]
                raise WorkerError(
                    f"the worker process stopped with status {status}. {last_words}".strip()
                )
            result = worker.read_result(self._folder)
        finally:
            self.cancel()
        there = nodes.is_in_scene(self.volume)
        if not (there and nodes.grid_of(self.volume).matches(Grid.of(result.contour.mask))):
            raise InputError("the volume was removed or changed while the model ran")
        return result

    def cancel(self) -> None:
        """End the whole process tree, since PythonSlicer only launches the real interpreter."""
        if self.running:
            if sys.platform == "win32":
                command = ["taskkill", "/T", "/F", "/PID", str(self._process.pid)]
                subprocess.run(
                    command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW
                )
            else:
                with suppress(ProcessLookupError):
                    os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._scratch.cleanup()
