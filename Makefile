PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint check-arm measurements constraints

demo: .venv/.run
	$(BIN)/fleetlens demo $(ARGS)

test: .venv/.dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

check-arm: .venv/.dev
	.ci/check-arm $(ARGS)

measurements: .venv/.dev
	$(INSTALL) '.[bench]'
	$(BIN)/python -m benchmarks --write docs/measurements.md $(ARGS)

constraints:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet --editable '.[train,postgres,dev,bench]' hatchling
	{ echo '# The versions that CI tests. Refresh with: make constraints'; \
	  $(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//'; } > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[train,postgres,dev]'
	touch $@ .venv/.run
