PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PEERS_VENV := .venv-peers
LOWEST_VENV := .venv-lowest
TEST_WORKERS ?= 4
CHECK_WORKERS ?= 3
LOWEST_TESTS := tests/timing tests/model tests/config_file tests/handlers tests/client tests/runtime tests/cli/test_usage.py \
	tests/cli/test_jobs.py tests/executor/test_webhooks.py tests/pipeline/test_basics.py tests/planner/api \
	tests/planner/grpc_api/test_streams.py \
	--ignore tests/planner/api/test_document.py --ignore tests/planner/api/test_spooled_sdk.py
# Modules are compiled as they are first imported, and kept: the tests start hundreds of processes.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test check suite light-suite lowest lowest-timing browser system-browser firefox screenshots servers lint chaos bench bench-scale bench-versions bench-workers proto loadtest soak clean

demo: $(VENV)/.local
	$(BIN)/tickwheel up --demo --data-dir .tickwheel-demo

# At a terminal the installs come first, one at a time, because they ask. TICKWHEEL_TEST_INSTALL=yes or no answers them.
# Otherwise lint, the downloads and the suite overlap. If any of them fails, so does this.
test:
	@if [ -t 0 ]; then $(MAKE) --no-print-directory browser servers; fi
	@$(MAKE) --no-print-directory --jobs 4 lint suite lowest-timing </dev/null

# Lint, and the tests that need no more than one Redis. tests/harness/heavy.py tells them apart.
check:
	@$(MAKE) --no-print-directory --jobs 2 lint light-suite

light-suite: $(VENV)/.dev
	$(BIN)/python -m tests.harness.fetch_servers --only-redis
	$(BIN)/pytest --quiet --numprocesses $(CHECK_WORKERS) --dist loadfile -m "not heavy"

suite: browser servers
	$(BIN)/pytest --numprocesses $(TEST_WORKERS) --dist loadfile

# Installs the lowest version of each dependency that pyproject.toml allows, and runs the tests that lean on them.
lowest: servers
	$(PYTHON) -m venv --clear $(LOWEST_VENV)
	$(BIN)/python tests/harness/lowest.py > $(LOWEST_VENV)/constraints.txt
	$(LOWEST_VENV)/bin/pip install --quiet --disable-pip-version-check --constraint $(LOWEST_VENV)/constraints.txt \
		--editable '.[grpc,local,otel]' hypothesis pytest pytest-asyncio pytest-timeout pytest-xdist time-machine trustme
	$(LOWEST_VENV)/bin/pytest --quiet --numprocesses $(CHECK_WORKERS) --dist loadfile $(or $(ARGS),$(LOWEST_TESTS))

# The same for only the two that decide due times, which takes seconds.
lowest-timing: $(VENV)/.dev
	rm -rf $(VENV)/lowest
	$(BIN)/pip install --quiet --no-compile --disable-pip-version-check --target $(VENV)/lowest \
		$$($(BIN)/python tests/harness/lowest.py | grep -E '^(croniter|tzdata)=')
	PYTHONPATH=$(VENV)/lowest $(BIN)/pytest --quiet --noconftest -p no:cacheprovider tests/timing/test_dependencies.py

browser: system-browser $(VENV)/.dev
	$(BIN)/python -m tests.planner.dashboard.ensure_browser

system-browser: | $(BIN)/pip
	$(BIN)/python -m tests.planner.dashboard.system_browser

# Needs Firefox on PATH. It downloads geckodriver unless that is there too.
firefox: servers $(VENV)/.firefox
	$(BIN)/pytest --quiet tests/planner/dashboard/firefox_smoke.py

screenshots: browser servers
	$(BIN)/python -m tests.planner.dashboard.screenshots $(ARGS)

servers: $(VENV)/.dev
	$(BIN)/python -m tests.harness.fetch_servers

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/python -m tests.harness.lint_lua
	$(BIN)/mypy
	$(BIN)/mypy examples/shared_key examples/download examples/payments examples/etl examples/dunning
	$(BIN)/lint-imports

# Run this after changing tickwheel.proto.
proto: $(VENV)/.dev
	$(BIN)/python -m tests.harness.compile_proto

# These take options, as in `make bench ARGS=--help`. Given none, bench and soak redraw the docs' charts.
chaos: $(VENV)/.local
	$(BIN)/python -m loadtest.chaos $(ARGS)

bench: $(VENV)/.bench $(PEERS_VENV)/.installed loadtest/peers/node_modules
	$(BIN)/python -m loadtest.compare $(or $(ARGS),--charts docs/images)

bench-scale: $(VENV)/.local
	$(BIN)/python -m loadtest.scale $(ARGS)

bench-versions: $(VENV)/.local
	$(BIN)/python -m loadtest.versions $(ARGS)

bench-workers: $(VENV)/.bench
	cd examples/workers/grpc && npm install --no-package-lock --no-audit --no-fund
	$(BIN)/python -m loadtest.workers $(ARGS)

loadtest: $(VENV)/.bench
	$(BIN)/python -m loadtest.producers $(ARGS)

soak: $(VENV)/.bench
	$(BIN)/python -m loadtest.soak $(or $(ARGS),--charts docs/images)

clean:
	rm -rf $(VENV) $(LOWEST_VENV) $(PEERS_VENV) loadtest/peers/node_modules examples/workers/grpc/node_modules

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit("Tickwheel needs Python 3.11 or later; try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(VENV)

# Each of these records that the extra of that name is installed.
$(VENV)/.local $(VENV)/.dev $(VENV)/.bench $(VENV)/.firefox: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Tickwheel and its dependencies into $(VENV)"
	@$(INSTALL) '.[$*]'
	@touch $@

$(PEERS_VENV)/.installed: loadtest/peers/requirements.txt
	$(PYTHON) -m venv $(PEERS_VENV)
	$(PEERS_VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

loadtest/peers/node_modules: loadtest/peers/package.json
	cd loadtest/peers && npm install --no-package-lock --no-audit --no-fund
	@touch $@
