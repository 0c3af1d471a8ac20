PYTHON ?= python3
BIN := .venv/bin
# The interpreters on which `make test-package` installs Ulam: versions on the PATH, or paths.
PYTHONS ?= 3.11 3.13

.PHONY: demo test test-slow test-package test-lowest lint docs benchmark benchmark-avx2 coverage

demo: .venv/installed
	$(BIN)/ulam fit examples/hubble.csv "log10(v) ~ a + b*m"

test: .venv/installed-dev
	$(BIN)/pytest -n auto

test-slow: .venv/installed-dev
	$(BIN)/pytest -n auto -m slow

test-package: .venv/installed-dev
	ULAM_PYTHONS="$(PYTHONS)" $(BIN)/pytest -m package

# The test tools go in second, so that only Ulam's own dependencies are the oldest.
test-lowest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --quiet --python build/lowest --resolution lowest-direct -e ".[arviz,dask]"
	$(BIN)/uv pip install --quiet --python build/lowest -e ".[test]"
	build/lowest/bin/pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ruff, on the PATH, lays out the reference's signatures.
docs: .venv/installed-dev
	PATH="$(abspath $(BIN)):$$PATH" mkdocs build --strict

# Those two variables hold OpenBLAS, and so the peers, back.
benchmark: .venv/installed-peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.speed $(ONLY)

# As on most laptops. The peers lose AVX-512 too.
benchmark-avx2: .venv/installed-peers
	env -u OPENBLAS_L2_SIZE OPENBLAS_CORETYPE=Haswell XLA_FLAGS=--xla_cpu_max_isa=AVX2 \
		NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES=+avx2,+fma,+bmi2 \
		NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR" \
		$(BIN)/python -m benchmarks.speed $(ONLY)

coverage: .venv/installed
	$(BIN)/python -m benchmarks.coverage $(ONLY)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
