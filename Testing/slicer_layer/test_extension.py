import importlib
import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import qt
import slicer
from generated import contour, tube

from esophagus_suite.files.export import write_contour
from esophagus_suite.slicer_bridge import command_line, installer

ROOT = Path(__file__).parents[2]
MODULES = ["AnatomicalPriors", "EsophagusAutoSeg", "EsophagusQC"]

RUN_INSTALLED = """
import importlib, sys
tree, testing, checkout, *names = sys.argv[1:]
sys.path[:] = [tree, testing, *(each for each in sys.path if each != checkout)]
from stand_in import application
application.install()
application.Application()._start(*names)
for name in names:
    getattr(importlib.import_module(name), name + "Test")().runTest()
prefixes = ("esophagus_suite", *names)
ours = [each.__file__ for name, each in sys.modules.items() if name.startswith(prefixes)]
assert all(file.startswith(tree) for file in ours), ours
print("ran", len(ours), "modules")
"""


@pytest.mark.parametrize("name", MODULES)
def test_self_test(name):
    case = getattr(importlib.import_module(name), f"{name}Test")()
    case.runTest()
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


@pytest.mark.skipif("SLICER" not in os.environ, reason="SLICER names no desktop Slicer")
@pytest.mark.parametrize("name", MODULES)
def test_self_test_in_desktop_slicer(name):
    code = f"slicer.selfTests[{name!r}](); print('self-test passed'); slicer.util.exit(0)"
    paths = ["--additional-module-paths", *(ROOT / each for each in MODULES)]
    command = [os.environ["SLICER"], "--no-splash", "--testing", "--python-code", code, *paths]
    environment = {key: value for key, value in os.environ.items() if key != "QT_QPA_PLATFORM"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, env=environment)
    assert "self-test passed" in done.stdout, done.stdout + done.stderr


@pytest.mark.skipif(not shutil.which("cmake"), reason="cmake is not installed")
def test_the_installed_tree_runs_alone(tmp_path):
    stubs = Path(__file__).with_name("slicer_cmake")
    subprocess.run(
        ["cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DSlicer_DIR={stubs}"], check=True
    )
    subprocess.run(["cmake", "--install", tmp_path / "build", "--prefix", tmp_path], check=True)
    tree = tmp_path / "lib/qt-scripted-modules"
    assert sorted(path.stem for path in tree.glob("*.py")) == MODULES
    icons = {path.name for path in ROOT.glob("*/Resources/Icons/*")}
    assert {path.name for path in tree.glob("Resources/Icons/*")} == icons
    command = [sys.executable, "-c", RUN_INSTALLED, tree, ROOT / "Testing", ROOT, *MODULES]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("ran"), done.stderr


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(["qc", "e.nrrd"], 0), (["--", "qc", "missing.nrrd"], 2), (["--", "--help"], 0)],
)
def test_the_script_for_slicer_exits_with_the_commands_status(
    arguments, status, tmp_path, monkeypatch
):
    write_contour(contour(tube()), tmp_path / "e.nrrd")
    exits = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(slicer.util, "exit", exits.append)
    monkeypatch.setattr(sys, "argv", [command_line.__file__, *arguments])
    runpy.run_path(command_line.__file__, run_name="__main__")
    assert exits == [status]
    assert Path(command_line.__file__).read_bytes().isascii()


def test_the_installer_knows_the_projects_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needed = {re.match(r"[\w-]+", each).group() for each in project["dependencies"]}
    assert needed - {"numpy", "pydicom", "scipy", "SimpleITK"} == set(installer.COHORT_PACKAGES)
    assert f"torch{installer.TORCH_VERSIONS}" in project["optional-dependencies"]["train"]


def test_the_modules_load_before_anything_is_installed():
    blocked = ["contourpy", "jinja2", "matplotlib", "onnxruntime", "skimage", "tqdm"]
    blocked += ["charset_normalizer", "highdicom", "loky", "openpyxl", "pandas", "scikit_posthocs"]
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({blocked})); "
        "from stand_in import application; application.install(); "
        f"app = application.Application(); app._start(*{MODULES}); "
        f"list(map(app._select, {MODULES})); print('up')"
    )
    path = os.pathsep.join(str(ROOT / each) for each in ("Testing", *MODULES))
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.stdout == "up\n", done.stderr


def test_the_stand_in_is_as_strict_as_pythonqt():
    edit = qt.QLineEdit("text")
    with pytest.raises(TypeError):
        edit.text()
    with pytest.raises(AttributeError):
        edit.mine = 1
    with pytest.raises(AttributeError):
        edit.connect("textChanged(int)", lambda _: None)
    with pytest.raises(AttributeError):
        slicer.qMRMLNodeComboBox().setNodeTypes([])
