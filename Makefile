PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup

.PHONY: demo test test-slow test-gpu lint docs install

# On data that needs no download: whether replay helps, against its ablation, and whether it was
# needed, against six plain learners with the same bytes. The picture goes to figures/.
demo: install
	$(BIN)/bench run --method er,gdumb,herding,ncm,ppca,qda,slda --task split-digits
	$(BIN)/bench plot --task split-digits --figure bytes

# Every family and every command, on data that needs no download.
test: install
	$(PYTEST) -m "not slow"

# The rest: containers, Slurm, DVC, the wheel, the browser, LaTeX, real models and data, long runs.
test-slow: install
	$(PYTEST) -m slow

# Every baseline on a GPU and on the CPU, with no download. Without a GPU it fails.
test-gpu: install
	$(BIN)/pytest tests/gpu

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The pages of the manual that come from the code and from the published records.
docs: install
	$(BIN)/python scripts/write_reference.py
	$(BIN)/python scripts/write_boards.py

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@
