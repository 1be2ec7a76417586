PYTHON ?= python3
VENV ?= .venv
REQUIREMENTS ?= requirements-dev.txt
JOBS ?= 2
BIN := $(VENV)/bin
RELEASES ?= 1.35 1.37
DEMO := .cache/demo
WORKLOADS := $(foreach name,pods pending stuck,--from examples/demo-$(name).json)
PROGRAMS := GHOSTGPU_CACHE=$(CURDIR)/.cache/programs
BUILT := $(CURDIR)/.cache/conformance

.PHONY: demo up test quick answers programs conformance schemas lint format bench docs
.DEFAULT_GOAL := demo

$(VENV)/installed: pyproject.toml $(REQUIREMENTS)
	@$(PYTHON) -m venv $(VENV)
	@echo "Installing into $(VENV)" >&2
	@$(BIN)/pip install --quiet --disable-pip-version-check -r $(REQUIREMENTS) -e . >&2
	@touch $@

demo: $(VENV)/installed
	@mkdir -p $(DEMO)
	$(BIN)/ghostgpu snapshot --from examples/demo.json $(WORKLOADS) --workloads -o $(DEMO)/snapshot.parquet
	$(BIN)/ghostgpu render $(DEMO)/snapshot.parquet > $(DEMO)/twin.yaml 2> $(DEMO)/render.log
	$(BIN)/ghostgpu why $(DEMO)/snapshot.parquet --private --only job/caption
	$(BIN)/ghostgpu redact $(DEMO)/snapshot.parquet -o $(DEMO)/case.zip > $(DEMO)/comment.md 2> $(DEMO)/redact.log
	@echo "The twin, the redacted case and the comment to post with it are in $(DEMO)."

up: $(VENV)/installed
	@mkdir -p $(DEMO)
	$(BIN)/ghostgpu setup
	$(BIN)/ghostgpu snapshot --from examples/demo.json --from examples/demo-pods.json --workloads -o $(DEMO)/fleet.parquet
	$(BIN)/ghostgpu up $(DEMO)/fleet.parquet --run-time 3s -- sh -c 'kubectl apply -f examples/job.yaml \
		&& kubectl wait --for=condition=Complete --timeout=2m job/train && kubectl get pods -l job-name=train -o wide'
	@echo "That Job ran on a twin of the example, which has now stopped. To keep one running, and use kubectl on it:"
	@echo "  $(BIN)/ghostgpu up $(DEMO)/fleet.parquet"
	@echo "docs/up.md goes on from there, with your own cluster and with queues."

test: $(VENV)/installed
	$(BIN)/pytest -n $(JOBS) --dist worksteal $(ARGS)

quick: $(VENV)/installed
	$(BIN)/pytest -n auto --dist worksteal -m "not plane" $(ARGS)

answers: $(VENV)/installed
	$(BIN)/pytest -n auto --dist worksteal -k recorded_one --update-answers

programs: $(VENV)/installed
	$(PROGRAMS) $(BIN)/ghostgpu setup kueue volcano kai

conformance: $(VENV)/installed programs
	bash tests/conformance/build.sh
	for release in $(RELEASES); do \
		CI=true KUBEBUILDER_ASSETS=$(BUILT)/kubernetes-$$release:$(BUILT)/etcd:$(BUILT)/kwok:$(BUILT)/karpenter \
		$(BIN)/pytest -n $(JOBS) --dist worksteal -m plane $(ARGS) tests/conformance \
			tests/replay/test_replay.py tests/transform/twin tests/transform/fitting \
			tests/render/test_releases.py || exit; \
	done

schemas:
	mkdir -p .cache/schemas
	cd .cache/schemas && xargs curl --fail --silent --show-error --remote-name-all < ../../tests/schemas.txt

lint: $(VENV)/installed
	$(BIN)/ruff check --output-format concise .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: $(VENV)/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: $(VENV)/installed
	PYTHONPATH=tests $(BIN)/python benchmarks/run.py $(ARGS)

docs: $(VENV)/installed
	PYTHONPATH=tests $(BIN)/python -m support.reference
