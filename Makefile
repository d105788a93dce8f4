PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL ?= $(BIN)/python -m pip install --quiet
# Three workers keep two cores busy, since many tests wait for a browser or a server.
PYTEST := $(BIN)/pytest -q -n 3 --dist worksteal
QUICK_FOLDERS := assessment classifier encoders fitting formats latent learners reporting tables

.PHONY: demo dist pretrained test quick lint wheel-check stacks

demo: $(VENV)/installed
	$(BIN)/python experiments/main.py --dataset=digits

# The file to upload to Colab.
dist: | $(BIN)/pip
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .

pretrained: $(VENV)/with-pretrained

test: $(VENV)/installed
	$(PYTEST)

quick: $(VENV)/installed
	$(PYTEST) -m "not slow" $(wildcard $(QUICK_FOLDERS:%=tests/%))

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: $(VENV)/installed
	UV=$(abspath $(BIN))/uv .ci/install-check wheel

stacks: $(VENV)/installed
	UV=$(abspath $(BIN))/uv .ci/stacks $(STACKS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(INSTALL) --editable ".[dev]"
	touch $@

# The tests of pretrained models are skipped without this. PyTorch is the benchmarks' version.
# It always comes from pip, whose settings may offer a build without CUDA.
$(VENV)/with-pretrained: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --no-deps torch==2.13.0
	$(INSTALL) --editable ".[pretrained]" "transformers[serving]"
	touch $@
