PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CPP := $(shell find ops tests -name '*.cu' -o -name '*.cuh' -o -name '*.cpp' -o -name '*.h')

.PHONY: run test test-all test-slow lint docs

run: $(VENV)/installed
	$(BIN)/python run_experiments.py $(if $(MODEL),--model "$(MODEL)") $(ARGS)

test: $(VENV)/installed
	$(BIN)/python -m pytest -n auto $(ARGS)

test-all: $(VENV)/installed
	$(BIN)/python -m pytest -n auto --all $(ARGS)

test-slow: $(VENV)/installed
	$(BIN)/python -m pytest -n auto -m slow $(ARGS)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

docs: $(VENV)/installed
	$(BIN)/python -m docs.generate

$(VENV)/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev,cuda,helion,liger,nvcc,slurm,tilelang]"
	touch $@
