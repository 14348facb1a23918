# Each target sets up .venv first. ARGS goes on to the tool: make lab ARGS="model.tflite --no-browser"

VENV ?= .venv
BIN := $(VENV)/bin
export ORT_DISABLE_TELEMETRY = 1
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)

.PHONY: lab test test-all lint bench fuzz limits front-ends blame-sweep edit-sweep sweep

lab: $(VENV)/.installed-all
	$(BIN)/python -m armviz lab $(ARGS)

test: $(VENV)/.installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --no-loadscope-reorder $(ARGS)

test-all:
	$(MAKE) test ARGS="--exhaustive $(ARGS)"

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

fuzz limits front-ends: $(VENV)/.installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m scripts.$(subst -,_,$@) $(ARGS)

blame-sweep: $(VENV)/.installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m scripts.sweeps.blame $(ARGS)

edit-sweep: $(VENV)/.installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m scripts.sweeps.input_edits $(ARGS)

sweep: $(VENV)/.installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m scripts.sweeps $(ARGS)

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --disable-pip-version-check --editable ".[$*]"
	@touch $@

$(BIN)/pip:
	$(or $(PYTHON),$(error armviz needs Python 3.11 or later. Name one with PYTHON=...)) -m venv $(VENV)
