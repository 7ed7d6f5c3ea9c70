SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
MAKEFLAGS += --no-print-directory

ifdef TOPOLOGY
export TF_VAR_topology := $(TOPOLOGY)
endif

with_tools := source scripts/env.sh --pinned &&

.PHONY: help up status down image lint test test-agent test-modules test-cluster soak tools-up tools-test
.PHONY: dist reference test-alerts test-long bench image-qcow2 image-ami first-run-aws test-libvirt tools-qcow2 beside-the-clusters

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-13s %s\n", $$1, $$2 }' Makefile

up: image ## Start a cluster on this machine (TOPOLOGY=three-node or two-replica)
	@scripts/lab up

status: ## Show that cluster's health
	@scripts/lab status

down: ## Destroy that cluster and its data, but not its backups
	@scripts/lab down

image: tools-up ## Build the node image if its inputs changed (UPDATE=1 takes the newest packages; variables: docs/images.md)
	@images/build

image-qcow2: tools-qcow2 ## Build the image for libvirt if its inputs changed
	@images/build qcow2

image-ami: tools-up ## Build the image for AWS, in your account and in AWS_REGION
	@images/build ami

dist: tools-up ## Pack the last commit for a module registry, into build/dist
	@scripts/dist

reference: tools-up ## Copy the shared inputs into their callers, and write each module's README reference
	$(with_tools) go run -C test ./inputs
	$(with_tools) go test -C test -count=1 ./manual -run TestTheReferences -update

test: tools-test ## Run the five targets below: the gate for every change
	@$(MAKE) --jobs=2 --keep-going test-cluster beside-the-clusters

# These take the CPU time that the image's build and the clusters leave. Go comes last, when that build has compiled the agent.
beside-the-clusters:
	@MAKEFLAGS= nice -n 19 $(MAKE) --keep-going test-modules test-alerts lint test-agent

lint: tools-test ## Check the format of all code, and lint it
	@scripts/lint

# The race detector needs a C compiler. It would only slow the simulation, which has one goroutine.
test-agent: tools-up ## Run the agent's unit tests, and the simulation of its rules
	$(with_tools) $(if $(shell command -v cc),CGO_ENABLED=1 CC=cc go test -C images/agent -race,go test -C images/agent) -vet=off -skip '^TestSimulation' ./...
	$(with_tools) go test -C images/agent -vet=off ./internal/decide/simulation
	$(with_tools) go test -C scripts/attributes -vet=off ./...

test-modules: tools-up ## Run terraform test in each module that has tests
	@$(with_tools) for module in $(patsubst %/tests/,%,$(wildcard modules/*/tests/)); do \
	  if [[ $$module == modules/libvirt ]]; then \
	    reason=$$(scripts/libvirt-provider) || { (($$? == 3)) || exit; echo "SKIPPED $$module, because $$reason"; continue; }; \
	  fi; \
	  echo "$$PGKEEL_TERRAFORM test: $$module"; \
	  "$$PGKEEL_TERRAFORM" -chdir="$$module" init -backend=false -input=false >/dev/null; \
	  "$$PGKEEL_TERRAFORM" -chdir="$$module" test; \
	done

test-alerts: tools-test ## Check and test the alert rules
	$(with_tools) promtool check rules monitoring/alerts.yml && promtool test rules monitoring/alerts_test.yml

test-cluster: tools-test image ## Take real clusters through the main job, once
	$(with_tools) go test -C test -count=1 -vet=off -p 2 -parallel 2 -v -timeout 45m -skip "$$(scripts/suites pattern)" ./...

test-long: tools-test image ## Run the suites of test/suites.txt (SUITE picks some, JOBS=2 run at a time)
	@scripts/suites run "$${SUITE-}"

soak: image ## Inject random faults (TOPOLOGY=three-node, PROFILE=default, DURATION=30m, FAULTS=0 is no limit, SEED=0 picks one)
	$(with_tools) go test -C test -count=1 -v -timeout 0 ./e2e -run TestSoak \
	  -soak=$(or $(DURATION),30m) -soak.faults=$(or $(FAULTS),0) -soak.seed=$(or $(SEED),0) \
	  -soak.topology=$(or $(TOPOLOGY),three-node) -soak.profile=$(or $(PROFILE),default)

bench: $(if $(filter page,$(ONLY)),tools-up,image) ## Measure beside Patroni (ONLY, RUNS, DURATION and OUT: docs/benchmarks.md)
	$(with_tools) go test -C test -count=1 -v -timeout 0 ./bench -run TestBench -bench.out='$(abspath $(or $(OUT),docs))' \
	  -bench.only='$(ONLY)' -bench.runs=$(or $(RUNS),20) -bench.duration=$(or $(DURATION),30m)

first-run-aws: ## Prove pgkeel in a real AWS account, at your cost (PGKEEL_AWS_ACCOUNT, AWS_REGION: docs/aws-tests.md)
	@[[ $${PGKEEL_AWS_ACCOUNT-} =~ ^[0-9]{12}$$ && -n $${AWS_REGION-} ]] || \
	  { echo "Set PGKEEL_AWS_ACCOUNT to the 12 digits of the account that is to pay for this, and AWS_REGION." >&2; exit 64; }
	@[[ $$(aws --version) =~ ^aws-cli/2\.(1[2-9]|[2-9][0-9]|[0-9]{3}) ]] || { echo "Install version 2.12 or later of the AWS CLI." >&2; exit 69; }
	@scripts/tools test
	$(with_tools) go test -C test -count=1 -v -timeout 0 ./aws -run '^TestAFirstRun$$'

test-libvirt: ## Boot emulated machines under libvirt and cut their power (slow; RUN picks tests)
	@test/libvirt/run -run '$(or $(RUN),.)'

tools-up tools-test tools-qcow2: tools-%:
	@scripts/tools $*
