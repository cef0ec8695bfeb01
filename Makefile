PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test docs

demo: .venv/.product
	$(BIN)/armor demo

test: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4

docs: .venv/.docs
	$(BIN)/zensical build --clean --strict

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev .venv/.docs: .venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[$*]"
	touch $@
