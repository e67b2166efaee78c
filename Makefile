# Everything is installed into .venv and the cache folder, and nowhere else.
PYTHON ?= python3
# Or each of the tests' hundreds of commands would compile the harness again.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 2 --dist worksteal
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-cache-dir

FOUNDING := cma-ptrace cma-ucx cma-vader errno14-read fork-mpi oom-per-rank oom-validation \
	shm-dataloader shm-enospc
# Of those, these are left to `make slow`.
LONGEST := fork-mpi oom-per-rank oom-validation
# And `make long` runs this one as it follows docs/start/first-reproduction.md.
IN_A_TUTORIAL := shm-dataloader
# The tests that need a registry or a cluster.
PLACES := registry or kubernetes or slurm

.PHONY: kills demo quick test long slow places places-slow on-a-registry on-kubernetes on-slurm guest catalogue soak matrix bench bench-gate bench-diagnose times docs site picture lint

demo: .venv/has-harness
	@$(BIN)/python -m harness.runtimes.ready
	$(BIN)/pytest scenarios/ -k shm

quick: .venv/has-test
	$(PYTEST) -m 'not (commands or container or long or slow or $(PLACES))' tests

# Each test is in exactly one of these five.
test: .venv/has-test
	$(PYTEST) -m 'not (docker or long or slow or $(PLACES))' tests

long: .venv/has-test
	$(PYTEST) -m '(docker or long) and not (slow or $(PLACES))' tests
	$(PYTEST) $(addprefix scenarios/,$(filter-out $(LONGEST) $(IN_A_TUTORIAL),$(FOUNDING)) mpi-docker0)

slow: .venv/has-test
	$(PYTEST) -m 'slow and not ($(PLACES))' tests
	$(PYTEST) $(LONGEST:%=scenarios/%)

# As root. A cluster has one worker, since its tests share it. They mostly wait, so both run at once.
SPEED := not slow
places: on-a-registry
	$(MAKE) --jobs 2 --output-sync on-kubernetes on-slurm

places-slow:
	$(MAKE) places SPEED=slow

on-a-registry: .venv/has-test
	.ci/with-registry $(BIN)/pytest -m 'registry and not (kubernetes or slurm) and $(SPEED)' tests

on-kubernetes on-slurm: on-%: .venv/has-test
	.ci/with-registry .ci/with-$* $(BIN)/pytest -m '$* and $(SPEED)' tests

kills: .venv/has-harness
	$(BIN)/python -m benchmarks.kills
	$(BIN)/python -m benchmarks.kills --nodes 2 --kills 20

# As root. SETUPS='root session' chooses among those of .ci/guest/run.py.
guest: .venv/has-test
	$(BIN)/python .ci/guest/run.py $(SETUPS)

catalogue: .venv/has-harness
	$(BIN)/pytest -n 2 scenarios --target stack:reference --target stack:latest
	$(BIN)/pytest scenarios/cma-apptainer --target stack:reference+apptainer=1.4
	$(BIN)/pytest -n 2 scenarios -k 'accelerate or horovod or lightning' --target stack:frameworks

soak: .venv/has-harness
	$(BIN)/python benchmarks/soak.py --times 5
	$(BIN)/python benchmarks/soak.py --times 20 $(FOUNDING)

# Runs the rows that have no saved result, or those of ROWS='ucx-* pytorch-2.9'.
matrix: .venv/has-harness
	set -f; $(BIN)/python -m benchmarks.matrix $(ROWS)

# Needs Docker. BENCH='founding --keep' chooses measures and options: see docs/develop/benchmarks.md.
bench: .venv/has-harness .venv/reframe/bin/reframe
	$(BIN)/python -m benchmarks.speed $(BENCH)

# Needs Docker and mmdebstrap. GATE='unseen --again' chooses images and options: see docs/develop/benchmarks.md.
bench-gate: .venv/has-harness
	$(BIN)/python -m benchmarks.gate $(GATE)

# Needs the same. DIAGNOSE='unseen --jobs 2' or DIAGNOSE=--overhead chooses what is measured.
bench-diagnose: .venv/has-harness
	$(BIN)/python -m benchmarks.diagnose $(DIAGNOSE)

.venv/reframe/bin/reframe: | .venv/has-harness
	$(PYTHON) -m venv .venv/reframe
	.venv/reframe/bin/python -m pip install --quiet --disable-pip-version-check reframe-hpc==4.10.4

# Renews the times that balance the shards. RESULTS='all.json frameworks.json' are from `run --json`.
times: .venv/has-harness
	$(BIN)/python -m harness.results.times $(RESULTS)

docs: .venv/has-harness
	$(BIN)/python -m harness.reports.catalogue_page docs/reference
	$(BIN)/python -m docs_tools.command_page >docs/reference/commands.md
	$(BIN)/ddp-harness report --schema >docs/results.schema.json

# Into site/. A broken link or anchor fails it. It needs Python 3.11 or later.
site: .venv/has-docs
	$(BIN)/zensical build --clean --strict

# The README's, from a real run.
picture: .venv/has-harness
	$(BIN)/python -m docs_tools.report_picture >docs/report.svg

# Each scenario is checked alone, since their files have the same names.
lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy harness benchmarks docs_tools
	for scenario in scenarios/*/; do $(BIN)/mypy --no-error-summary "$$scenario"*.py || exit 1; done

.venv/has-harness: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit("Python 3.10 or later is needed: make PYTHON=python3.12")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || { echo 'Run `sudo apt install $(notdir $(PYTHON))-venv`: this Python cannot make an environment.' >&2; exit 1; }
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	@touch $@

.venv/has-test .venv/has-lint .venv/has-docs: .venv/has-%: .venv/has-harness
	$(PIP) --editable '.[$*]'
	@touch $@
