PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
COMPILER ?= $(VENV)/compiler
# JAX's build for CUDA 13 needs NVIDIA's driver 580 and a Turing GPU, or later ones.
NVIDIA := nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null
GPU ?= $(shell $(NVIDIA) | awk -F, '/^[0-9]/ { print ($$1 + 0 >= 580 && $$2 >= 7.5 ? "cuda" : "cuda12"); exit }')
COMMA := ,

.PHONY: demo test lint benchmark accelerators

demo: $(VENV)/.installed
	$(BIN)/smartnoise run

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.installed-benchmark
	$(BIN)/python scripts/benchmark.py

# Compiles for an H100 with no GPU: JAX's plugin and NVIDIA's assembler, without CUDA's libraries.
accelerators: $(VENV)/.installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(COMPILER)
	$(BIN)/uv pip install --quiet --python $(COMPILER) --editable . jax-cuda13-plugin nvidia-cuda-nvcc
	$(COMPILER)/bin/python scripts/compile_for_accelerators.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".$(if $(GPU),[$(GPU)])"
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev,fetch$(if $(GPU),$(COMMA)$(GPU))]"
	touch $@

$(VENV)/.installed-benchmark: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[benchmark$(if $(GPU),$(COMMA)$(GPU))]"
	touch $@
