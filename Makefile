# Each target sets up what it needs under .venv.

PYTHON ?= python3
BIN := .venv/bin
PYTEST := -m pytest -n 2 --dist worksteal

.PHONY: demo test lint bench fuzz clean
.PRECIOUS: .venv/with-%

demo: .venv/with-symgd
	$(BIN)/python examples/line.py
	$(BIN)/python examples/bowl.py
	$(BIN)/python examples/decay.py

# The summary names each test that was skipped, and the program that it lacked.
test: .venv/with-test
	$(BIN)/python $(PYTEST)

lint: .venv/with-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/with-bench
	$(BIN)/python benchmarks/run.py

fuzz: .venv/with-symgd
	$(BIN)/python benchmarks/fuzz.py

# The tests on another interpreter: make test-3.15
test-3.%: .venv/with-dev
	$(BIN)/uv venv --quiet --clear --python 3.$* .venv/3.$*
	$(BIN)/uv pip install --quiet --python .venv/3.$* --compile-bytecode --editable ".[test]"
	.venv/3.$*/bin/python $(PYTEST)

clean:
	rm -rf .venv dist .hypothesis .*_cache

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/with-symgd: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/with-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
