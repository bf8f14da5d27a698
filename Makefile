PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-cluster bench lint install

demo: $(INSTALLED)
	$(BIN)/snakemake --cores all --forcerun all # so that a finished demo prints its scores again

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadfile

test-cluster: $(INSTALLED)
	$(BIN)/python tests/cluster.py

bench: $(INSTALLED)
	$(BIN)/python benchmarks/sweep.py

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
