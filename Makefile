# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
DATA := $(or $(ROUTECHOICE_DATA),data)

.PHONY: demo test lint paper benchmark

demo: .venv/installed
	$(BIN)/routechoice demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

paper: .venv/installed | $(DATA)/borlange
	$(BIN)/python scripts/paper.py

benchmark: .venv/installed | $(DATA)/borlange $(DATA)/porto
	$(BIN)/python scripts/benchmark.py

data/%: | .venv/installed
	$(BIN)/routechoice data get $*

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed
