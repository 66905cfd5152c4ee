PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS := overhead isolated behaviour journal verdicts peers scale hot_paths ground_truth gateway
# These judge counts, memory or growth, which need only one core, so two run at once. The longest are first.
SIDE_BY_SIDE := kills display hot_paths_memory readers longmemeval result_readers stopping

.PHONY: demo test lint format test-slow test-backends test-systems test-browser test-wheel test-newest-python lab bench

demo: .venv/has-core
	$(BIN)/memobench demo

# BLAS threads only get in each other's way when the tests already use every core.
test: .venv/has-test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadscope tests memobench

test-slow: .venv/has-test
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 -m "slow and not backend" tests
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadscope \
		--nbval-lax --nbval-current-env notebooks

lint: .venv/has-lint .venv/has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/has-lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

test-backends: .venv/has-backends
	scripts/test-backends -q

test-systems: .venv/has-backends
	scripts/test-systems -q -n 2 --dist loadgroup

test-browser: .venv/has-test .venv/has-browser
	$(BIN)/pytest -q -m browser tests/browser

test-wheel: .venv/has-lint
	scripts/test-wheel

test-newest-python:
	scripts/test-newest-python

lab: .venv/has-test .venv/has-lab
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter lab notebooks

# Every benchmark runs, and the target fails if any missed a figure. Keep the machine quiet meanwhile.
bench: .venv/has-test .venv/has-bench
	$(BIN)/python -m compileall -q memobench
	$(BIN)/python benchmarks/run.py $(BENCHMARKS) --side-by-side $(SIDE_BY_SIDE)

$(BIN)/python:
	$(PYTHON) -m venv .venv

# An editable install compiles nothing, and every worker would then compile for itself where it cannot cache.
.venv/has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	$(BIN)/python -m compileall -q memobench
	@touch $@

# torch goes first, so that a CPU build that is installed, or that pip is pointed at, is kept instead of a CUDA
# build of several GB. The last three are for `transformers serve`, the server that OpenAIChat is tested against.
.venv/has-backends: pyproject.toml | .venv/has-test
	$(BIN)/python -m pip show --quiet torch 2>/dev/null || $(BIN)/python -m pip install --quiet --no-compile torch==2.13.0
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[test,backends]" fastapi uvicorn accelerate
	@touch $@

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m compileall -q memobench
	@touch $@
