PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo up test lint bench clean

demo: $(VENV)/.serving
	$(BIN)/inkveil demo

up: $(VENV)/.serving
	$(BIN)/inkveil up

test: $(VENV)/.development
	$(BIN)/python -m pytest

lint: $(VENV)/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.development
	$(BIN)/inkveil bench --workload fcn --workload resnet --workload cnn4 --batch 1 --batch 32

clean:
	rm -rf $(VENV) dist

$(VENV)/.serving: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

# CrypTen requires the withdrawn `sklearn` package, so it is installed without its requirements.
$(VENV)/.development: $(VENV)/.serving
	$(PIP) --editable ".[lab,dev]"
	$(PIP) --no-deps crypten==0.4.1
	touch $@
