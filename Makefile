PYTHON ?= python3
BIN := .venv/bin

.PHONY: report test lint benchmarks

report: .venv/installed
	$(BIN)/labelnoise verify --out report

test: .venv/installed lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# To run only some: make benchmarks ONLY="losses startup"
benchmarks: .venv/installed
	$(BIN)/python benchmarks/run_all.py $(ONLY)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
