# The version in .python-version where it is installed, since openTSNE has a wheel for it.
PINNED_PYTHON := python$(shell cat .python-version)
PYTHON ?= $(shell $(PINNED_PYTHON) -c '' 2>/dev/null && echo $(PINNED_PYTHON) || echo python3)
BIN := .venv/bin

.PHONY: run test check bench

run: .venv/.app
	$(BIN)/gfdl $(ARGS)

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

check: .venv/.dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	npm run --silent check

BENCHMARKS ?= reading precision atlas peers busy clicks classroom player app sizes scale

bench: .venv/.bench
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name || exit; done

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "Python 3.14 or newer is needed. Try: make run PYTHON=/path/to/python3.14")'
	$(PYTHON) -m venv .venv

.venv/.app: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e '.[dev]'
	touch $@ .venv/.app

node_modules: package.json
	npm install --no-audit --no-fund
	touch $@

# These peers are no dependencies: SPAMS is under the GPL, and Embedding Atlas is large.
.venv/.bench: .venv/.dev
	$(BIN)/python -m pip install spams-bin
	$(PYTHON) -m venv .venv/atlas
	.venv/atlas/bin/python -m pip install embedding-atlas torchvision
	touch $@
