# Each target sets up $(VENV) by itself. Override with `make test VENV=elsewhere PYTHON=python3.12`.
VENV ?= .venv
PYTHON ?= $(shell for python in python3 python3.12 python3.11 "$$(pyenv root 2>/dev/null)"/versions/3.1[12]*/bin/python; do \
	"$$python" -c 'import sys; assert (3, 11) <= sys.version_info[:2] <= (3, 12)' 2>/dev/null && echo "$$python" && break; done)
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install -qq --disable-pip-version-check
NEED_PYTHON = $(or $(PYTHON),$(error openworld needs Python 3.11 or 3.12: install one, or set PYTHON to its path))
# Public data, which is no part of this project: see benchmarks/README.md.
DATA ?= ../shared/data/intents
RESULTS ?= ../shared/data/results
# What builds and runs the image: docker, podman or buildah. BUILD takes more flags for the build.
ENGINE ?= $(or $(shell for engine in docker podman buildah; do $$engine info >/dev/null 2>&1 && echo $$engine && break; done),$(error \
	the image needs docker, podman or buildah: install or start one))
IMAGE ?= openworld:0.1.0
TORCH := 2.13.0

.DEFAULT_GOAL := help
.PHONY: help demo test lint format schemas integration chaos image bench bench-quality constraints

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-13s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: $(VENV)/.installed ## Run the sample outcomes and show their gaps
	rm -rf .demo
	$(BIN)/openworld run examples/outcomes.jsonl --state .demo
	$(BIN)/openworld gaps list --state .demo

test: $(VENV)/.installed-dev ## Run the unit tests, which need no model and no network
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --ignore tests/integration

lint: $(VENV)/.installed-dev ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.installed-dev ## Format the code and sort its imports
	$(BIN)/ruff check --select I --fix --quiet .
	$(BIN)/ruff format .

schemas: $(VENV)/.installed ## Regenerate the JSON Schemas in docs/schemas
	$(BIN)/python -m openworld.schemas.json_schema docs/schemas

integration: $(VENV)/.installed-torch ## Test real models, crashes and the wheel (installs PyTorch)
	$(BIN)/python -m pytest -q -n 2 --dist loadgroup --durations 15 --no-skips tests/integration

chaos: $(VENV)/.installed-dev ## Run the whole fault suite: kills, outages and rescaling (needs PostgreSQL and Kafka)
	CHAOS=whole $(BIN)/python -m pytest -q -s tests/integration/test_faults.py

image: ## Build the image, and test it read-only as its own user (needs docker, podman or buildah)
	$(ENGINE) build --tag $(IMAGE) $(BUILD) .
	tests/image/run $(ENGINE) $(IMAGE)

bench: $(VENV)/.installed-bench ## Measure speed and memory beside the last release, or the checkout in AGAINST (needs DATA and Kafka)
	$(BIN)/python -m benchmarks.speed --data $(DATA) $(if $(AGAINST),--release $(AGAINST)) $(BENCH)

bench-quality: $(VENV)/.installed-bench ## Score detection beside batch methods (needs DATA and RESULTS)
	$(BIN)/python -m benchmarks.quality --data $(DATA) --results $(RESULTS) $(BENCH)

constraints: ## Pin the newest versions in constraints.txt (use Python 3.11, whose pins also suit 3.12)
	$(NEED_PYTHON) -m venv --clear build/pins
	.ci/install-torch build/pins $(TORCH)
	build/pins/bin/python -m pip install --quiet -e '.[bench,dev,sentence-transformers]'
	echo '# The versions that CI tests, for Python 3.11 and 3.12. Written by `make constraints`.' > build/pins.txt
	build/pins/bin/python -m pip list --format freeze --exclude openworld --exclude pip | sed 's/+.*//' >> build/pins.txt
	mv build/pins.txt constraints.txt
	rm -rf build/pins

$(BIN)/python:
	$(NEED_PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing openworld in $(VENV). The first time takes a minute or two."
	$(INSTALL) -c constraints.txt -e .
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(INSTALL) -c constraints.txt -e '.[dev]'
	@touch $@

$(VENV)/.installed-torch: $(VENV)/.installed-dev
	.ci/install-torch $(VENV) $(TORCH)
	$(INSTALL) -c constraints.txt -e '.[sentence-transformers]'
	@touch $@

$(VENV)/.installed-bench: $(VENV)/.installed-torch
	$(INSTALL) -c constraints.txt -e '.[bench]'
	@touch $@
