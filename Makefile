PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Modules are compiled as they are first imported, and kept: the tests start hundreds of processes.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test lint chaos bench bench-scale clean

demo: $(VENV)/.local
	$(BIN)/tickwheel up --demo

test: lint
	$(BIN)/python -m tests.dashboard.ensure_browser
	$(BIN)/pytest --numprocesses 3 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy examples/shared_key examples/download examples/payments
	$(BIN)/lint-imports

chaos: $(VENV)/.local
	$(BIN)/python -m loadtest.chaos

bench: $(VENV)/.local loadtest/bullmq/node_modules
	$(BIN)/python -m loadtest.compare

bench-scale: $(VENV)/.local
	$(BIN)/python -m loadtest.scale

clean:
	rm -rf $(VENV) loadtest/bullmq/node_modules

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Tickwheel needs Python 3.11 or later; try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

# .local and .dev record that the extra of that name is installed.
$(VENV)/.local $(VENV)/.dev: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Tickwheel and its dependencies into $(VENV)"
	@$(INSTALL) '.[$*]'
	@touch $@

loadtest/bullmq/node_modules: loadtest/bullmq/package.json
	cd loadtest/bullmq && npm install --no-package-lock --no-audit --no-fund
	@touch $@
