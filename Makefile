PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/installed
	$(BIN)/automl run demo
	@echo
	@echo "To review the run, start the MLflow UI in this folder, and open http://127.0.0.1:5000"
	@echo "    MLFLOW_DISABLE_TELEMETRY=true $(BIN)/mlflow ui"

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/generate.py

# With XGBoost's CPU build in place, pip leaves out the one for GPUs, which is hundreds of megabytes. macOS has only one.
.venv/installed: pyproject.toml hatch_build.py
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet "xgboost-cpu; sys_platform != 'darwin'"
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
