PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo pretrained test lint wheel-check stacks

demo: $(VENV)/installed
	$(BIN)/python experiments/main.py --dataset=digits

pretrained: $(VENV)/with-pretrained

test: $(VENV)/installed
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: $(VENV)/installed
	UV=$(abspath $(BIN))/uv .ci/install-check wheel

stacks: $(VENV)/installed
	UV=$(abspath $(BIN))/uv .ci/stacks $(STACKS)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

# The tests of pretrained encoders are skipped without this. PyTorch is the benchmarks' version.
$(VENV)/with-pretrained: $(VENV)/installed
	$(BIN)/python -m pip install --quiet torch==2.13.0
	$(BIN)/python -m pip install --quiet --editable ".[pretrained]"
	touch $@
