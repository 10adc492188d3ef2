# Each target does its own set-up. The big frameworks get an environment of their own, so that
# `make test` stays quick and shows that the project works without them.
PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
export PYTHONPATH := $(CURDIR)
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: build run test test-targets test-peers test-slow bench sanitized sanitize fuzz clean
.PHONY: lint format hooks

build: $(VENV)/ready
	@$(VENV)/bin/python setup.py --quiet build_ext --inplace
	@$(VENV)/bin/python -m compileall -q tfbuf tfbuf_ext

run: build
	$(VENV)/bin/python examples/quickstart.py

# The kernel tests again, for each CPU target and thread count.
RERUNS = tests/core/kernels/test_configurations.py

test: build
	$(VENV)/bin/python -m pytest -q -m "not peers" --ignore $(RERUNS) $(ARGS)

test-targets: build
	$(VENV)/bin/python -m pytest -q -m "not peers" $(RERUNS) $(ARGS)

test-peers: build $(PEERS)/ready
	$(PEERS)/bin/python -m pytest -q -m peers --no-skips $(ARGS)

test-slow: build $(PEERS)/ready test-oldest-peers
	$(PEERS)/bin/python -m pytest -q -m slow --no-skips $(ARGS)

bench: build $(PEERS)/ready
	$(PEERS)/bin/python -m pytest -q bench $(ARGS)

# The C libraries alone, in build/sanitized. SANITIZERS is as for -fsanitize.
SANITIZERS ?= address,undefined
sanitized: $(VENV)/ready
	$(VENV)/bin/python setup.py --quiet build_sanitized --sanitizers=$(SANITIZERS)

sanitize: $(VENV)/ready
	$(VENV)/bin/python setup.py --quiet build_sanitized --bindings
	$(VENV)/bin/python setup.py --quiet build_sanitized --sanitizers=thread
	$(VENV)/bin/python tests/sanitize.py $(ARGS)

# Seeded, and short by default. For a longer hunt: make fuzz ARGS="--runs 1000000 --seed 1"
fuzz: build
	$(VENV)/bin/python setup.py --quiet build_sanitized --traced
	$(VENV)/bin/python -m tests.fuzz $(ARGS)

# Found on disk, so that a file which git does not track yet is checked too.
C_SOURCES = find tfbuf_ext tests examples bench -regex '.*\.\(c\|cc\|cpp\|h\|hpp\)'

lint: $(VENV)/ready
	$(VENV)/bin/clang-format --dry-run --Werror $$($(C_SOURCES))
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/cython-lint $$(find tfbuf_ext tests examples bench -name '*.pyx' -o -name '*.pxd')
	$(VENV)/bin/mypy

format: $(VENV)/ready
	$(VENV)/bin/clang-format -i $$($(C_SOURCES))
	$(VENV)/bin/ruff format .

hooks: $(VENV)/ready
	$(VENV)/bin/pre-commit install

# The manual and the API reference, as a site in build/docs. A warning or a broken link fails.
.PHONY: docs
docs: build $(VENV)/docs-ready
	$(VENV)/bin/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/docs

$(VENV)/docs-ready: $(VENV)/ready
	$(VENV)/bin/python -m pip install --quiet --group docs
	touch $@

include tests/release/targets.mk

clean:
	rm -rf build dist tfbuf_ext/lib tfbuf_ext/bindings/*/*.so

$(VENV)/ready: GROUP = dev
$(PEERS)/ready: GROUP = peers
$(DIST_TOOLS)/ready: GROUP = dist
$(VENV)/ready $(PEERS)/ready $(DIST_TOOLS)/ready: pyproject.toml
	@echo "Installing the $(GROUP) tools in $(@D)"
	@test -x $(@D)/bin/python || $(PYTHON) -m venv $(@D)
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check "pip>=25.1"
	@$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --group $(GROUP)
	@touch $@
