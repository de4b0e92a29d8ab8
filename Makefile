# ONNX Runtime has no build for Python 3.15 yet. Name another interpreter with PYTHON=...
SUPPORTED = import sys; sys.exit(not (3, 12) <= sys.version_info < (3, 15))
PYTHON ?= $(shell for each in python3.14 python3.13 python3.12 python3; do \
	$$each -c '$(SUPPORTED)' 2>/dev/null && echo $$each && break; done)
SLICER_PYTHON ?= PYENV_VERSION=3.12 python3.12
SLICER_PACKAGES = 'slicer-core==5.12.*' PySide6-Essentials \
	numpy==2.4.6 scipy==1.17.1 pydicom==3.0.2 SimpleITK==2.5.5

.PHONY: demo test test-slicer lint dev

demo: .venv/installed-base
	.venv/bin/esophagus-suite demo

test: .venv/installed-test
	.venv/bin/pytest

# Slicer's Python, libraries and MRML, without torch.
test-slicer: .venv-slicer/installed
	.venv-slicer/bin/pytest --ignore Testing/training

lint: dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

dev: .venv/installed-dev

.venv/pyvenv.cfg:
	$(if $(PYTHON),,$(error EsophagusSuite needs Python 3.12, 3.13 or 3.14, and found none))
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml | .venv/pyvenv.cfg
	.venv/bin/pip install --quiet --editable '.$(filter-out [base],[$*])'
	@touch $@

.venv-slicer/installed: pyproject.toml Makefile
	$(SLICER_PYTHON) -m venv .venv-slicer
	.venv-slicer/bin/pip install --quiet --editable '.[test]' $(SLICER_PACKAGES)
	@touch $@
