PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# In the files' own order, so that the long browser tests do not come last.
RUN_TESTS := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-slow pytest lint format install

run: $(INSTALLED)
	$(BIN)/rda

install: $(INSTALLED)

test: lint pytest

pytest: $(INSTALLED)
	$(RUN_TESTS) -m "not slow" $(PYTEST)

test-slow: $(INSTALLED)
	$(RUN_TESTS) -m slow $(PYTEST)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 15) and sys.exit("RDA Lab needs Python 3.15 or newer; remove .venv if there is one, then try: make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

# TORCH_INDEX picks another build of PyTorch, such as the much smaller CPU-only one (see docs/install.md).
$(INSTALLED): pyproject.toml requirements.txt | $(BIN)/python
	$(if $(TORCH_INDEX),$(BIN)/python -m pip install torch torchvision --index-url $(TORCH_INDEX))
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@
