PYTHON ?= python$(shell cat .python-version)
BIN := $(CURDIR)/.venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint requirements.txt
GPU_PYTHON := $(CURDIR)/.venv-gpu/bin/python
PYTEST := $(BIN)/python -m pytest --numprocesses=2 --dist=loadfile

.PHONY: setup setup-gpu demo test test-unit test-all test-gpu lint requirements dist

setup: .venv/.runtime

setup-gpu: .venv-gpu/.ready

demo: setup
	mkdir -p demo
	cd demo && $(BIN)/keras-injection train --strategy=0-T/0-T
	cd demo && $(BIN)/keras-injection eval

test: .venv/.dev .venv-jax/.ready
	$(PYTEST)

test-unit: .venv/.dev
	$(PYTEST) tests/unit

test-all: .venv/.dev .venv-jax/.ready
	$(PYTEST) -m ""

test-gpu: .venv-gpu/.ready
	$(GPU_PYTHON) -m pytest tests/integration/test_distribution.py --gpus

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

requirements: .venv/.dev
	$(BIN)/uv pip compile --quiet --upgrade --universal --no-annotate --extra export \
		--custom-compile-command "make requirements" --output-file requirements.txt pyproject.toml

dist: .venv/.dev
	$(BIN)/python -m build

.venv/.runtime: pyproject.toml requirements.txt
	@test -L keras_injection/pipelines || { echo "Clone again with: git clone -c core.symlinks=true"; exit 1; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/.dev: .venv/.runtime
	$(PIP) --editable ".[export,dev]"
	touch $@

# TensorFlow's CUDA 12 libraries and no PyTorch, whose CUDA 13 wheels overwrite NCCL and cuDNN.
.venv-gpu/.ready: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv-gpu
	$(GPU_PYTHON) -m pip install --quiet --constraint requirements.txt \
		--editable ".[gpu]" hypothesis pytest
	touch $@

# JAX and no TensorFlow, for the test that a model needs none.
.venv-jax/.ready: requirements.txt
	$(PYTHON) -m venv .venv-jax
	.venv-jax/bin/python -m pip install --quiet --constraint requirements.txt \
		jax scipy keras numba sentencepiece sentencex py3langid "langcodes[data]" tqdm unicode-rbnf
	touch $@
