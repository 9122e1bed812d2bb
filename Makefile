# Every target sets up what it needs in .venv. Only Python 3.14 and make are required.
# ONNX Runtime and GDCM have no build for Python 3.15 yet.

PYTHON ?= $(shell command -v python3.14 || command -v python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint wheel bench

demo: .venv/has-product
	$(BIN)/needletrace demo --out demo --overwrite

test: lint
	$(BIN)/pytest

lint: .venv/has-tools
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

# Builds the wheel, installs it outside the checkout, and runs its demo there.
wheel: $(BIN)/python
	.ci/check-install $(BIN)/python wheel

# Also rewrites the manual's tables.
bench: export NEEDLETRACE_WRITE_DOCS = 1
bench: .venv/has-tools build/csrt/cv2
	$(BIN)/python benchmarks/real_2d.py
	$(BIN)/python benchmarks/compare_2d.py
	$(BIN)/python benchmarks/simulated_clips.py
	$(BIN)/python benchmarks/stress_2d.py
	$(BIN)/python benchmarks/speed_2d.py
	$(BIN)/python benchmarks/adaptation.py
	$(BIN)/python benchmarks/compare_3d.py
	$(BIN)/python benchmarks/simulated_3d.py
	$(BIN)/python benchmarks/stress_3d.py
	$(BIN)/python benchmarks/naming_3d.py
	$(BIN)/python benchmarks/check_3d.py
	$(BIN)/python benchmarks/out_of_plane.py
	$(BIN)/python benchmarks/steering.py
	$(BIN)/python benchmarks/live.py
	$(BIN)/python benchmarks/viewer_speed.py
	$(BIN)/python benchmarks/review_edits.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Python 3.14 is needed. Name it, as in: make PYTHON=/usr/bin/python3.14")'
	$(PYTHON) -m venv .venv

.venv/has-product: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	@touch $@

.venv/has-tools: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[dev,train]'
	@touch $@ .venv/has-product

# CSRT is only in OpenCV's contrib build, which cannot share an environment with the plain one.
build/csrt/cv2: | $(BIN)/python
	$(INSTALL) --no-deps --target build/csrt opencv-contrib-python-headless
