# Every target sets up what it needs in .venv. Only Python 3.14 and make are required.
# ONNX Runtime and GDCM have no build for Python 3.15 yet.

PYTHON ?= $(shell command -v python3.14 || command -v python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# With torch, the tools come to several gigabytes, which uv installs far sooner than pip.
UV := $(BIN)/uv --quiet --no-python-downloads

# The scripts whose tables are in the manual. Those that time nothing run two at once.
UNTIMED := real_2d simulated_clips simulated_3d check_3d stress_3d naming_3d steering
TIMED := compare_2d speed_2d out_of_plane live compare_3d speed_3d export_speed review_edits viewer_speed adaptation
EACH_SCRIPT := -I{} env NEEDLETRACE_WRITE_DOCS=1 $(BIN)/python benchmarks/{}.py

.PHONY: demo test lint installs bench

demo: .venv/has-product
	$(BIN)/needletrace demo --out demo --overwrite

test: lint
	$(BIN)/pytest --numprocesses auto --dist loadfile

lint: .venv/has-tools
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

installs: $(BIN)/uv
	.ci/check-installs $(abspath $(BIN)/uv)

# Rewrites the manual's tables. For a part: make bench UNTIMED=real_2d TIMED=
bench: .venv/has-tools build/csrt/cv2
	printf '%s\n' $(UNTIMED) | xargs -P 2 $(EACH_SCRIPT)
	printf '%s\n' $(TIMED) | xargs $(EACH_SCRIPT)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Python 3.14 is needed. Name it, as in: make PYTHON=/usr/bin/python3.14")'
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(PIP) uv

.venv/has-product: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/has-tools: pyproject.toml | $(BIN)/uv
	$(UV) pip install --python $(BIN)/python --editable '.[dev,train]'
	@touch $@ .venv/has-product

# CSRT is only in OpenCV's contrib build, which cannot share an environment with the plain one.
build/csrt/cv2: | $(BIN)/python
	$(PIP) --no-deps --target build/csrt opencv-contrib-python-headless

# 3D Slicer's own libraries, for one test. They need an older Python.
build/slicer: | $(BIN)/uv
	$(UV) venv --no-project --python '>=3.10,<3.14' $@
	$(UV) pip install --python $@ slicer-core || { rm -rf $@; false; }
