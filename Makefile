PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: run test pytest lint format install

run: $(INSTALLED)
	$(BIN)/rda

install: $(INSTALLED)

test: lint pytest

# Three workers fill two cores, as tests wait for servers. The slow browser tests must not come last.
pytest: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder $(PYTEST)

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
