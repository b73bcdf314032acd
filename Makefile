PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
PYTEST := $(BIN)/pytest -q -n 3 --dist loadfile --no-loadscope-reorder

# Modules are compiled when first imported. Without that cache, each process that a test starts would compile them anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-agents test-both test-cluster test-lowest test-nli lint bench

demo: $(VENV)/.server
	$(BIN)/offrail demo

test: $(VENV)/.dev
	$(PYTEST)

# `test` and `test-cluster` in one run, which keeps the cores busy while a cluster waits.
test-both: $(VENV)/.dev
	$(PYTEST) -m "not agents and not nli"

# Real coding agents against a scripted model, and the TypeScript recipe. It needs Node 20.
test-agents: $(VENV)/.dev
	npm install --prefix .venv-agents --no-audit --no-fund @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3
	$(BIN)/pytest -n 2 -q -m agents tests/agents

test-cluster: $(VENV)/.dev
	$(PYTEST) -m cluster

# A built wheel, with the oldest versions that pyproject.toml allows, under some tests that use each library.
test-lowest:
	$(PYTHON) -m venv --clear $(VENV)-lowest
	$(VENV)-lowest/bin/python -m pip install --quiet uv
	$(VENV)-lowest/bin/uv pip install --quiet --python $(VENV)-lowest --resolution lowest-direct \
		--refresh-package offrail ".[cluster,embed,judge,otel,parquet]"
	$(VENV)-lowest/bin/uv pip install --quiet --python $(VENV)-lowest httpx hypothesis pytest pytest-timeout
	$(VENV)-lowest/bin/pytest -q tests/test_libraries.py tests/footprint/test_haystack.py \
		tests/footprint/test_shell.py tests/guard/replay \
		tests/quality/judges tests/quality/summaries tests/releases/test_installed.py tests/releases/test_stored.py \
		tests/rules/calls tests/rules/declared/test_preconditions.py tests/server/service/test_notify.py

# torch is large, and transformers needs an older tokenizers than the one pinned, so this has its own environment.
test-nli:
	$(PYTHON) -m venv $(VENV)-nli
	grep -v '^tokenizers==' constraints.txt > $(VENV)-nli/constraints.txt
	$(VENV)-nli/bin/python -m pip install --quiet --no-compile --constraint $(VENV)-nli/constraints.txt --editable ".[embed,nli]" pytest pytest-timeout
	HF_HUB_DISABLE_TELEMETRY=1 $(VENV)-nli/bin/pytest -q --noconftest -m nli tests/quality/grounding/test_entailment.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

bench: $(VENV)/.dev
	$(BIN)/python -m bench

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp file for each extra that is installed.
$(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[$*]"
	touch $@
