PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test test-slow lint bench docs

install: .venv/installed

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

demo: .venv/installed
	$(BIN)/sparsesweep run demo --store results/demo.zarr

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Hundreds of worker processes start, and each would otherwise compile our source again.
test: lint
	$(BIN)/python -m compileall -q pipeline storage
	$(BIN)/pytest -n 2

test-slow: .venv/installed-test .venv/installed-docs
	$(BIN)/pytest -m slow

# A forced OpenBLAS kernel would slow every contender; ONLY=name picks one benchmark.
bench: .venv/installed-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ONLY)

# The site goes to build/docs/html. OPTIONS=--no-runs leaves out the figures that need a sweep.
docs: .venv/installed-docs
	$(BIN)/python -m docs.website $(OPTIONS)
