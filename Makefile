PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: demo test lint

demo: .venv/runtime
	PATH="$(BIN):$$PATH" sh examples/demo.sh

test: .venv/development
	$(BIN)/pytest

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python scripts/view.py
	$(BIN)/mypy
	PYTHONPATH=.view $(BIN)/lint-imports

.venv/bin/pip:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml | .venv/bin/pip
	@echo "Installing. llama.cpp is compiled the first time, which takes about five minutes."
	$(BIN)/pip install -q -e '.[llama]' pytest
	touch $@

.venv/development: .venv/runtime
	$(BIN)/pip install -q -e '.[all,dev]'
	touch $@
