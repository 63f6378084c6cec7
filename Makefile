PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo clients harbor services test lint docs bench fuzz constraints

# The tests start hundreds of processes, each of which would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

demo: $(VENV)/.installed
	@$(BIN)/python examples/order-service/demo.py

# The real agents, for the tests alone, and the Node.js that pi needs. Without them, their tests are skipped.
clients:
	npm install --prefix tests/agents/clients --no-package-lock --ignore-scripts --no-audit --no-fund --loglevel error
	test -x tests/agents/clients/.node/bin/node || micromamba create --quiet --yes \
		--prefix $(CURDIR)/tests/agents/clients/.node --override-channels --channel conda-forge nodejs=24

# Harbor needs Python 3.12 and other versions of some libraries. Without it, its tests are skipped.
harbor: .harbor/.installed

# PostgreSQL with pgvector, an S3 server and Chromium. Without them, their tests are skipped.
services:
	tests/install-services

# The store's own tests run on both engines. These flows lean most on its queries, so they run on PostgreSQL as well.
ON_POSTGRES := tests/flows/curating/test_merge_projects.py tests/flows/curating/test_records.py tests/policy/test_feedback.py tests/recall/test_refine.py

test: $(VENV)/.installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile
	$(BIN)/pytest --numprocesses auto --dist loadfile --postgres $(ON_POSTGRES)

lint: $(VENV)/.installed-dev .harbor/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --python-executable .harbor/venv/bin/python --python-version 3.12 src/hardwon/agents/harbor*.py
	$(BIN)/lint-imports

docs: $(VENV)/.installed
	$(BIN)/python docs/write_cli.py > docs/cli.md

# The speed table of docs/benchmarks.md. hardwon is installed as a user would have it, and mem0 apart from it.
bench: $(VENV)/.installed-dev
	$(BIN)/uv venv --quiet --allow-existing --python $(VENV) .bench/hardwon
	$(BIN)/uv pip install --quiet --python .bench/hardwon --compile-bytecode --constraint constraints.txt --reinstall-package hardwon ".[postgres,server]" pytest
	$(BIN)/uv venv --quiet --allow-existing --python $(VENV) .bench/peer
	$(BIN)/uv pip install --quiet --python .bench/peer --compile-bytecode --requirement benchmarks/peer.txt
	$(BIN)/uv pip install --quiet --python .bench/peer --compile-bytecode --reinstall-package hardwon --no-deps .
	.bench/hardwon/bin/python benchmarks/run.py $(ROWS)

fuzz: $(VENV)/.installed-dev
	$(BIN)/uv pip install --quiet --python $(VENV) atheris
	$(BIN)/python -m fuzz logs -max_total_time=120
	$(BIN)/python -m fuzz hook -max_total_time=60

# Pins the newest versions that pyproject.toml allows.
constraints: $(VENV)/.installed-dev
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --extra dev \
		--no-header --no-annotate pyproject.toml --output-file constraints.txt
	$(BIN)/uv pip compile --quiet --upgrade --python-version 3.12 --extra harbor \
		--no-header --no-annotate pyproject.toml --output-file tests/agents/harbor/constraints.txt

.harbor/.installed: tests/agents/harbor/constraints.txt $(VENV)/.installed-dev
	UV=$(BIN)/uv tests/agents/harbor/install
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(VENV) --constraint constraints.txt --editable '.[dev]'
	@touch $@ $(VENV)/.installed
