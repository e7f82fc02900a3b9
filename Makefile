PYTHON ?= python3
WORKERS ?= 14
UNIT_WORKERS ?= 2
SCALE ?= 1
ENGINES ?= airflow dagster prefect spark

BIN := .venv/bin
VENV := .venv/.installed
SET_UP := --no-print-directory --old-file=$(VENV) --old-file=test-programs
CLUSTER := $(BIN)/python -m testcluster run $(CLUSTER_FLAGS) --
THREE_NODES := $(BIN)/python -m testcluster run --nodes 3 $(CLUSTER_FLAGS) --
# The benchmarks' pods are on a node that does not exist, and must stay there.
BENCH := $(BIN)/python -m testcluster run --no-node \
	--controller-manager-flags='--controllers=*,-nodelifecycle,-podgc,-taint-eviction-controller' \
	-- $(BIN)/python -u -m benchmarks --scale $(SCALE)
# Without root and apt, the tests that need Prometheus, Alertmanager, Chromium or the image are skipped.
HAS_APT := $(shell [ "$$(id -u)" -eq 0 ] && command -v apt-get)

.PHONY: help test test-unit test-e2e test-exclusive test-engines lint generate demo soak bench test-programs test-image
ifndef SIDE_BY_SIDE
.NOTPARALLEL:
endif

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "make %-15s %s\n", $$1, $$2}' Makefile

demo: $(VENV) ## Watch the controller end broken Jobs on a throwaway cluster
	@$(CLUSTER) $(BIN)/python -m testcluster.demo

# The image's build and the exclusive tests mostly leave a core idle, so the unit tests run beside them in one process.
# The end-to-end tests need both cores.
test: $(VENV) test-programs ## Set everything up and run all but the engines' tests
	$(MAKE) $(SET_UP) --jobs=2 --output-sync=target SIDE_BY_SIDE=1 UNIT_WORKERS=0 test-unit test-exclusive
	$(MAKE) $(SET_UP) test-e2e

test-unit: $(VENV) test-programs ## Run the tests that need no cluster
	$(BIN)/pytest tests/unit tests/packaging tests/chart -n $(UNIT_WORKERS)

test-e2e: $(VENV) test-programs ## Run the tests that share a cluster
	$(THREE_NODES) $(BIN)/pytest tests/e2e -n $(WORKERS) --dist worksteal

test-exclusive: $(VENV) test-image ## Run the tests that need a whole cluster, one at a time
	$(THREE_NODES) $(BIN)/pytest tests/exclusive

# Spark's client cannot list through a watch on the test cluster's etcd.
test-engines: $(VENV) $(ENGINES:%=.engines/%/.installed) ## Run real engines against the controller (ENGINES=)
	$(if $(and $(HAS_APT),$(filter spark,$(ENGINES))),@command -v javac >/dev/null || \
		{ apt-get update -q && apt-get install -q --yes --no-install-recommends default-jdk-headless; })
	$(BIN)/python -m testcluster run --api-server-flags=--feature-gates=WatchList=false $(CLUSTER_FLAGS) -- \
		$(BIN)/pytest $(ENGINES:%=tests/engines/%) -n 4 --dist worksteal

.engines/%/.installed: tests/engines/%/requirements.txt
	@echo "Installing $* into $(@D)"
	@$(PYTHON) -m venv --clear $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

test-programs: $(VENV)
	$(if $(HAS_APT),$(BIN)/python -m testcluster install --no-node \
		--with prometheus --with prometheus-alertmanager --with chromium)

test-image: $(VENV) ## Build the Dockerfile on a locally made base, for the exclusive tests
	$(if $(HAS_APT),$(BIN)/python -m testcluster.addon_image)

soak: $(VENV) ## Mix every fault over thousands of workloads (SOAK_SEED=, SOAK_WORKLOADS=)
	SOAK_SEED=$${SOAK_SEED:-$$(date +%s)} SOAK_WORKLOADS=$${SOAK_WORKLOADS:-2080} \
		$(THREE_NODES) $(BIN)/pytest tests/exclusive/faults/test_soak.py -s

bench: $(VENV) ## Measure memory, CPU and speed, beside other watchers (SCALE=0.1 for a short run)
	@$(BENCH) commands replayed nodes footprint latency largest
	@$(BENCH) mass
	@$(BENCH) hostile
	@$(CLUSTER) $(BIN)/python -u -m benchmarks lateness

lint: $(VENV) ## Check style, types and the import layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generate: $(VENV) ## Write the policy schema, the CRDs, the chart's kinds and docs/causes.md from the code
	@$(BIN)/python -m generators

$(VENV): requirements-dev.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed; set PYTHON")'
	@echo "Installing the Python packages into .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	@$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --editable .
	@touch $@
