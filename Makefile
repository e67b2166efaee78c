# Everything is installed into .venv and the cache folder, and nowhere else.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-cache-dir

.PHONY: demo test lint

demo: .venv/has-harness
	$(BIN)/pytest scenarios/ -k shm

test: .venv/has-test
	$(BIN)/pytest -n 2 --dist worksteal

# Each scenario is checked alone, since their files have the same names.
lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy harness
	for scenario in scenarios/*/; do $(BIN)/mypy --no-error-summary "$$scenario"*.py || exit 1; done

.venv/has-harness: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit("Python 3.10 or later is needed: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	@touch $@

.venv/has-test .venv/has-lint: .venv/has-%: .venv/has-harness
	$(PIP) --editable '.[$*]'
	@touch $@
