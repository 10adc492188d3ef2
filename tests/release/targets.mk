# Making a release, and testing on other platforms. docs/platforms.md says what each target needs.
DIST_TOOLS = build/dist-tools
CHECK_INSTALL = $(PYTHON) tests/release/check_install.py
OLDEST_NUMPY = $(shell sed -n 's/^dependencies = \["numpy>=\([0-9.]*\)".*/\1/p' pyproject.toml)

.PHONY: dist test-installs test-oldest-numpy test-newest-python test-free-threaded test-aarch64 pins

# Nothing reaches dist/ until the wheel has passed.
dist: $(DIST_TOOLS)/ready
	rm -rf dist build/unrepaired build/repaired
	PYTHONPATH= $(DIST_TOOLS)/bin/pyproject-build --outdir build/unrepaired
	PATH="$(abspath $(DIST_TOOLS))/bin:$$PATH" auditwheel repair -w build/repaired build/unrepaired/*.whl
	$(CHECK_INSTALL) build/repaired/*.whl
	mkdir dist
	mv build/unrepaired/*.tar.gz build/repaired/*.whl dist

test-installs:
	$(CHECK_INSTALL) .
	$(CHECK_INSTALL) "git+file://$(CURDIR)"

test-oldest-numpy: build
	$(VENV)/bin/python -m pip install --quiet --upgrade --target build/oldest-numpy "numpy==$(OLDEST_NUMPY)"
	PYTHONPATH=$(CURDIR)/build/oldest-numpy $(VENV)/bin/python -m pytest -q -m "not peers" --ignore $(RERUNS) $(ARGS)

# PyPI's old releases of torch bring gigabytes of CUDA, so that one comes from conda-forge. The last
# step overrides TensorFlow's upper bounds, which are below the NumPy and ml_dtypes that tfbuf needs.
OLDEST_PEERS = build/conda/oldest-peers
.PHONY: test-oldest-peers
test-oldest-peers: build $(OLDEST_PEERS)/ready
	$(OLDEST_PEERS)/bin/python -m pytest -q --no-skips tests/release/on_oldest_peers.py $(ARGS)

$(OLDEST_PEERS)/ready: tests/release/targets.mk
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix $(abspath $(@D)) --channel conda-forge \
		python=3.11 pip "pytorch=2.3.0=cpu_generic*"
	$(@D)/bin/python -m pip install --quiet pytest hypothesis \
		jax==0.4.35 jaxlib==0.4.35 tensorflow-cpu==2.18.0 pyarrow==16.0.0
	$(@D)/bin/python -m pip install --quiet --no-deps "numpy==$(OLDEST_NUMPY)" ml_dtypes==0.5.0
	touch $@

test-newest-python: build/conda/python
test-free-threaded: build/conda/python-freethreading
test-newest-python test-free-threaded:
	PIP_ONLY_BINARY=:all: $(MAKE) test VENV=$<

build/conda/%:
	micromamba create --yes --quiet --prefix $(abspath $@) --channel conda-forge $* pip

test-aarch64: build
	CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ $(VENV)/bin/python setup.py --quiet build_cross
	$(VENV)/bin/python -m pytest -q tests/release/on_aarch64.py $(ARGS)

pins: build
	$(VENV)/bin/python -m tests.release.surface
