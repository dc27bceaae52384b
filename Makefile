PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
OLDER := $(VENV)-older
export MLFLOW_DISABLE_TELEMETRY := true
# The tests start many processes, which should not each compile the package.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-older lint generated bench bench-books bench-coverage bench-findings bench-monitor bench-prose bench-spark

# $(VENV)/installed-EXTRA marks the project as installed with that extra.
$(VENV)/installed: pyproject.toml .python-version
	$(PYTHON) -m venv --clear $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-%: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

.PRECIOUS: $(VENV)/installed-%

demo: $(VENV)/installed
	@printf "\n=== A model that is fit for the queue, and not for reserving (exit 1)\n\n"
	$(BIN)/governance check specs/log-cost.yaml; test $$? -eq 1
	@printf "\n=== A model that is fit for both (exit 0)\n\n"
	$(BIN)/governance check specs/both.yaml
	@printf "\n=== The same model, as each site runs its queue: it passes over Black members in need (exit 1)\n\n"
	$(BIN)/governance check specs/parity.yaml; test $$? -eq 1
	@printf "\n=== AUC offered as evidence of dollar accuracy (exit 3)\n\n"
	$(BIN)/governance check specs/refused.yaml; test $$? -eq 3
	@printf "\nTo see the runs: $(BIN)/mlflow ui\n"

test: $(VENV)/installed-test
	$(BIN)/pytest --quiet --numprocesses 2 --dist loadscope

# A team's older environment, without this package. It trains a model and runs the MLflow server.
$(OLDER)/installed: tests/older/requirements.txt $(VENV)/installed-test
	$(BIN)/uv venv --quiet --clear --python 3.11 $(OLDER)
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(OLDER) --requirements $<
	touch $@

test-older: $(OLDER)/installed
	OLDER_PYTHON=$(abspath $(OLDER))/bin/python $(BIN)/pytest --quiet tests/older/test_*.py

lint: $(VENV)/installed-lint $(VENV)/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The JSON Schema and the docs' table of metrics come from the registry.
generated: $(VENV)/installed
	$(BIN)/python -m docs.generate

bench: $(VENV)/installed-test
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-coverage: $(VENV)/installed-test
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.coverage $(ARGS)

bench-books bench-findings: bench-%: $(VENV)/installed-test
	$(BIN)/python -m benchmarks.$* $(ARGS)

bench-monitor: $(VENV)/installed-test
	$(BIN)/python -m benchmarks.monitoring $(ARGS)

bench-prose: $(VENV)/installed-test
	$(BIN)/python -m benchmarks.prose

bench-spark: $(VENV)/installed-spark
	$(BIN)/python -m benchmarks.spark $(ARGS)
