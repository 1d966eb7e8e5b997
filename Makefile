BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/cropsynth demo --out runs/demo

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	test -x $(BIN)/python || python3 -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
