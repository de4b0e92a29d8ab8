import json

import pytest
from generated import contour, tube

from esophagus_suite.errors import InputError
from esophagus_suite.files.export import write_contour
from esophagus_suite.slicer_bridge import process
from esophagus_suite.slicer_bridge.gui.controls import Status
from esophagus_suite.slicer_bridge.gui.job_bar import JobBar
from esophagus_suite.slicer_bridge.job import CommandJob

STALL = """
import time
from esophagus_suite.cli.console import progress_bars
with progress_bars(quiet_in_logs=True) as progress:
    progress("Reading", 1.0)
    progress("Cases: größer", 0.1)
    time.sleep(0.25)
    progress("Cases: größer", 0.4)
    time.sleep(100)
"""


def test_a_command_runs_in_the_background(tmp_path):
    write_contour(contour(tube()), tmp_path / "ö e.nrrd")
    done = CommandJob("qc", tmp_path / "ö e.nrrd", "--json").result()
    assert done.status == 0
    assert json.loads(done.output)["length_mm"] == 210


def test_a_commands_bad_input_is_a_message(tmp_path):
    with pytest.raises(InputError, match=r"missing\.nrrd does not exist$"):
        CommandJob("qc", tmp_path / "missing.nrrd").result()


def test_the_bar_shows_the_workers_progress(wait):
    bar = JobBar(Status(), lambda job: None, lambda: None)
    bar.watch(job := process.Process(exec, STALL))
    wait(lambda: bar.bar.text == "Cases: größer 40%" or not job.running)
    assert job.running
    bar.cancel()
    assert not job.running
