PYTHON ?= python3
SAMPLES ?= ../shared/data
BIN := .venv/bin

.PHONY: demo test lint benchmarks model constraints

demo: .venv/.run
	$(BIN)/flowsieve demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadgroup $(PYTEST_ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

benchmarks: .venv/.dev
	$(BIN)/python -m benchmarks.metering

model: .venv/.run
	$(BIN)/python -m tools.embedded_model $(SAMPLES) shared/model/default.fsm

# Pins whatever is installed now. Upgrade inside .venv first.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.run
