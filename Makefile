# Every target sets up what it needs in .venv. Only Python 3.14 and make are required.
# ONNX Runtime and GDCM have no build for Python 3.15 yet.

PYTHON ?= $(shell command -v python3.14 || command -v python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# With torch, the tools come to several gigabytes, which uv installs far sooner than pip.
UV := $(BIN)/uv --quiet --no-python-downloads

# The scripts whose tables are in the manual. For one alone: make bench BENCHMARKS=real_2d
BENCHMARKS := real_2d simulated_clips compare_2d speed_2d adaptation out_of_plane steering live \
	compare_3d simulated_3d stress_3d naming_3d check_3d speed_3d review_edits viewer_speed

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

bench: .venv/has-tools build/csrt/cv2
	for name in $(BENCHMARKS); do \
		NEEDLETRACE_WRITE_DOCS=1 $(BIN)/python benchmarks/$$name.py || exit; \
	done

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
