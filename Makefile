PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
GENERATED := engine/reknit/wire/cursor
PROTOC := $(BIN)/python -m grpc_tools.protoc --proto_path=proto proto/agent.proto
BENCHMARKS ?= chunks overhead start download long_thread growth load folders debugger verify
LLAMA_BUILD := 9222
LLAMA_READY := .real/llama/.build-$(LLAMA_BUILD)

# Without bytecode, every process that a test starts would compile Reknit anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-real test-agents test-agents-short test-agents-latest lint format proto schema reference examples bench

demo: $(READY)
	@$(BIN)/reknit demo

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal -m 'not slow'

test-slow: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal -m slow

test-real: $(LLAMA_READY) .real/model.gguf $(READY)
	$(BIN)/pytest tests/llama

test-agents: $(READY)
	tests/agents/run.sh

test-agents-short: $(READY)
	tests/agents/run.sh -m short

test-agents-latest: $(READY)
	tests/agents/run.sh --latest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

proto: $(READY)
	$(PROTOC) --python_out=$(GENERATED) --pyi_out=$(GENERATED)

schema: $(READY)
	$(BIN)/reknit policy schema > policies/reknit.schema.json

reference: $(READY)
	$(BIN)/python tools/reference.py
	$(BIN)/python tools/lifecycle.py

bench: $(READY)
	for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py || exit; done

# The recordings hold real times and fresh ids, so review the snapshots afterwards.
examples: $(READY)
	scratch=$$(mktemp -d) && $(BIN)/reknit demo --data-dir $$scratch && install -m 644 $$scratch/transcripts/* transcripts/; rm -r $$scratch
	$(BIN)/python tools/gateway_example.py

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Reknit needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

$(LLAMA_READY):
	@command -v micromamba >/dev/null || { echo "error: llama.cpp is installed with micromamba, which is not on PATH: see docs/tested.md" >&2; exit 2; }
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --override-channels --channel conda-forge 'llama.cpp=$(LLAMA_BUILD)=cpu*'
	@touch $@

.real/model.gguf: tests/llama/fetch_model.py tests/llama/requirements.txt
	$(PYTHON) -m venv .real/converter
	.real/converter/bin/pip install --quiet --disable-pip-version-check --requirement tests/llama/requirements.txt
	.real/converter/bin/python tests/llama/fetch_model.py $@
