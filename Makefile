PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint benchmark coverage

demo: .venv/installed
	$(BIN)/ulam fit examples/hubble.csv "log10(v) ~ a + b*m"

test: .venv/installed-dev
	$(BIN)/pytest -n auto

test-slow: .venv/installed-dev
	$(BIN)/pytest -n auto -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Those two variables hold OpenBLAS, and so the peers, back.
benchmark: .venv/installed-peers
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.speed $(ONLY)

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
