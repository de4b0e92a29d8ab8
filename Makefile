# ONNX Runtime has no build for Python 3.15 yet. Name another interpreter with PYTHON=...
SUPPORTED = import sys; sys.exit(not (3, 12) <= sys.version_info < (3, 15))
PYTHON ?= $(shell for each in python3.14 python3.13 python3.12 python3; do \
	$$each -c '$(SUPPORTED)' 2>/dev/null && echo $$each && break; done)
CASE ?= ../shared/data/dicom/lctsc-s1-101
SLICER_PYTHON ?= PYENV_VERSION=3.12 python3.12
SLICER_PACKAGES = 'slicer-core==5.12.*' PySide6-Essentials \
	numpy==2.4.6 scipy==1.17.1 pydicom==3.0.2 SimpleITK==2.5.5
# The modules, and what leans on Slicer's SimpleITK, scipy and numpy. Testing/library has the rest.
SLICER_TESTS ?= Testing/slicer_layer $(patsubst %,Testing/library/test_%.py,dicom_segmentations \
	dose exports metrics priors reading_contours reading_ct regions segmenting writing_structure_sets)

.PHONY: demo test test-slicer test-wheel bench lint dev

demo: .venv/installed-base
	.venv/bin/esophagus-suite demo

test: .venv/installed-test
	.venv/bin/pytest $(TESTS)

# Slicer's Python, libraries and MRML, without torch.
test-slicer: .venv-slicer/installed
	.venv-slicer/bin/pytest $(SLICER_TESTS) $(TESTS)

test-wheel: .venv/pyvenv.cfg
	rm -rf dist
	.venv/bin/pip wheel --quiet --no-deps --wheel-dir dist .
	.ci/check-install .venv/bin/python dist/*.whl

# The peers go into a folder of their own, so that nothing else can come to need them.
bench: dev build/peers
	PYTHONPATH=build/peers .venv/bin/python benchmarks/peers/side_by_side.py $(CASE) $(BENCH)

build/peers:
	.venv/bin/pip install --quiet --no-deps --target $@ \
		dynamic-network-architectures opencv-python-headless rt-utils

lint: dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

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
