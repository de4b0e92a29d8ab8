"""A worker process that the window can watch and end. They speak through a scratch folder."""

import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from esophagus_suite.errors import InputError, OrganNotFoundError, WorkerError
from esophagus_suite.slicer_bridge import worker

_LIBRARY_PARENT = Path(__file__).parents[2]
_LOG = "log.txt"
_TAIL_BYTES = 4000
_PROGRESS_BAR = re.compile(r"^(.+?): +(\d+)%\|", re.MULTILINE)
WORKER_CODE = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from esophagus_suite.slicer_bridge.worker import main; main(sys.argv[2])"
)


class Process[Result]:
    def __init__(self, work: Callable[..., Result], *arguments: object) -> None:
        """Start `work`, which must come from a module that imports no Slicer."""
        self._scratch = tempfile.TemporaryDirectory(prefix="esophagus-", ignore_cleanup_errors=True)
        self._folder = Path(self._scratch.name)
        with (self._folder / worker.REQUEST).open("wb") as request:
            pickle.dump((work, arguments), request)
        python = shutil.which("PythonSlicer") or sys.executable
        with (self._folder / _LOG).open("wb") as log:
            self._process = subprocess.Popen(
                [python, "-c", WORKER_CODE, _LIBRARY_PARENT, self._folder],
                # What the worker leaves there, copies of the CT included, goes with the folder.
                env=os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self._folder)),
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
    def progress(self) -> tuple[str, int]:
        """The task and the per cent on the last progress bar that the worker drew."""
        task, percent = (_PROGRESS_BAR.findall(self._log_tail()) or [("", "0")])[-1]
        return task, int(percent)

    def result(self) -> Result:
        """What the work returned or raised. Waits for the worker, if it still runs."""
        try:
            if status := self._process.wait():
                last_words = self._log_tail().rpartition("\n")[2]
                raise WorkerError(
                    f"the worker process stopped with status {status}. {last_words}".strip()
                )
            answer = pickle.loads((self._folder / worker.RESULT).read_bytes())
        finally:
            self.cancel()
        if isinstance(answer, InputError | OrganNotFoundError):
            raise answer
        return answer

    def cancel(self) -> None:
        """End the whole process tree: PythonSlicer is only a launcher, and batches have workers."""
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

    def _log_tail(self) -> str:
        with (self._folder / _LOG).open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return log.read().decode(errors="replace").replace("\r", "\n").strip()
