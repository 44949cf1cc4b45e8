PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PACKAGED := $(shell find engine exporters -type f -not -name '*.pyc' | sort)

.PHONY: demo test lint install FORCE

demo: install
	$(BIN)/parevo attack --demo --out runs/demo

test: .venv/dev install
	$(BIN)/pytest

lint: .venv/dev install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/linked

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/cpu .venv/dev: .venv/%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[cpu,$*]'
	rm -f .venv/linked
	touch $@

# mypy and import-linter need the strict editable layout, which links each file, so a new file needs a new install.
.venv/linked: .venv/cpu .venv/files FORCE
	@if [ ! -e $@ ] || [ .venv/files -nt $@ ] || [ ! -d build ]; then \
		$(PIP) --no-deps --editable . --config-settings editable_mode=strict && touch $@; fi

.venv/files: FORCE | $(BIN)/python
	@echo '$(PACKAGED)' | cmp -s - $@ || echo '$(PACKAGED)' > $@
