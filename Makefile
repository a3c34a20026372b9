# Only Go and make are needed. Settings are SLOBENCH_* variables: see docs/settings.md.

GO ?= go
SHELL := /bin/sh
STAMP := $(shell date +%Y%m%d-%H%M%S)

# The suites measure in real time, and with SLOBENCH_URL set they load a server.
# So the project's own tests leave out the two packages that hold them, and run without those variables.
MODULE := github.com/slobench/slobench
TESTED = $(filter-out $(MODULE) $(MODULE)/suites,$(shell $(GO) list -e ./...))
having = $(sort $(dir $(shell grep -rl --include='*_test.go' '^func $(1)' .)))
# Only packages whose own code starts goroutines or imports sync can race. e2e watches a program that is built without the detector.
CONCURRENT = $(filter-out ./ ./suites/ ./e2e/%,$(sort $(dir $(shell \
	grep -rlE --include='*.go' --exclude='*_test.go' '^[[:space:]]*go [[:alpha:]]|\.Go[^[:alnum:],]|"sync["/]' .))))
CLEAN_ENV := env $(addprefix -u ,$(filter SLOBENCH_% OPENAI_%,$(.VARIABLES)))
GOTESTSUM := $(GO) tool gotestsum
# With the default, tests that keep little in memory spend much of their time collecting garbage.
test race studies: export GOGC ?= 400
# Property tests draw the same cases every time, so a commit that passed passes again.
export RAPID_SEED ?= 1

.PHONY: help test race live studies lint api docs bench baseline compare gate accuracy verdicts predictions holds scale dist

help: ## list the targets
	@sed -n 's/^\([a-z]*\):.*## /\1:/p' Makefile | awk -F: '{printf "make %-9s %s\n", $$1, $$2}'

# These four leave go vet to make lint.
test: ## run the project's tests; needs no server
	@$(CLEAN_ENV) LIVE_TESTS= $(GOTESTSUM) --hide-summary=skipped -- -vet=off $(TESTED)

race: ## run the tests of concurrent code under the race detector
	@$(CLEAN_ENV) LIVE_TESTS= $(GOTESTSUM) --hide-summary=skipped -- -vet=off -race -timeout 20m $(CONCURRENT)

live: ## run the tests that need real servers and other programs
	$(CLEAN_ENV) LIVE_TESTS=1 $(GOTESTSUM) --format testname -- -vet=off -p 1 -count 1 -timeout 45m -run '^TestLive' $(call having,TestLive)

studies: ## run the seeded studies of the statistics in full, and print their figures
	$(CLEAN_ENV) STUDIES=1 $(GO) test -vet=off -v -count 1 -timeout 60m -run '^TestStudy' $(call having,TestStudy)

# golangci-lint caches each finding with its absolute path, and looks there for a nolint comment. So checkouts must not share its cache.
lint: export GOLANGCI_LINT_CACHE := $(or $(GOLANGCI_LINT_CACHE),$(HOME)/.cache/golangci-lint)$(CURDIR)
lint: ## run golangci-lint and go vet
	golangci-lint run ./...
	GOOS=linux $(GO) vet ./...
	@# With -trimpath, make dist finds what these compile in the build cache.
	GOOS=darwin GOARCH=arm64 $(GO) vet -trimpath ./...
	GOOS=windows GOARCH=amd64 $(GO) vet -trimpath ./...

RELEASES := 17ce499 56bdb89

api: ## check that CHANGELOG.md lists every break in a release's Go API; needs the git history
	@.ci/api "$$($(GO) tool -n apidiff)" $(RELEASES)

docs: ## write the tables of settings and of figures in docs again from the code
	$(GO) test ./harness/internal/settings ./harness/internal/figure -run ManualIsCurrent -update

# go test passes over a name that matches nothing. $(call known,RUN,Test) stops at one, and leaves subtests to the suites.
known = $(if $(strip $($(1))),,$(error $(1) is empty: name a suite, or leave it out)) \
	suites=$$($(GO) test -list '^$(2)' .) || { echo "$$suites"; exit 1; }; suites=$$(echo "$$suites" | grep '^$(2)'); \
	for name in $$(printf '%s\n' '$($(1))' | sed -E 's,/([^|(]|\([^)]*\))*,,g' | grep -oE '[[:alpha:]]{2,}'); do \
		echo "$$suites" | grep -q $(if $(findstring (?i),$($(1))),-i) "$$name" || { echo "$(1) names $$name, which matches none of" $$suites >&2; exit 1; }; \
	done

BENCH ?= .
COUNT ?= 10

bench: OUT ?= $(or $(SLOBENCH_OUT),results/bench-$(STAMP))
bench: ## run the benchmarks COUNT times into OUT
	@$(call known,BENCH,Benchmark)
	SLOBENCH_OUT='$(OUT)' $(GO) test -run '^$$' -bench '$(BENCH)' -count $(COUNT) -timeout 0

baseline: OUT ?= results/baseline
baseline: ## store COUNT trials of BenchmarkServing in OUT; with a plan, over five starts
	SLOBENCH_OUT='$(OUT)' $(if $(SLOBENCH_PLAN),SLOBENCH_STARTS=$(or $(SLOBENCH_STARTS),$(filter 1 2 3 4,$(SLOBENCH_MAX_STARTS)),5)) $(GO) test -run '^$$' -bench Serving -count $(COUNT) -timeout 0

# benchstat merges files that share a label.
labelled = $(addprefix $(1)=,$(or $(wildcard $(2)/bench.txt $(2)/*/bench.txt),$(2)))

compare: ## show benchstat's table for BASE and NEW, then the gate's verdict
	$(if $(and $(BASE),$(NEW)),,$(error name two runs or benchmark files: make compare BASE=results/baseline NEW=results/new))
	$(GO) tool benchstat $(call labelled,base,$(BASE)) $(call labelled,new,$(NEW))
	$(GO) run ./cmd/slobench gate $(if $(SLOBENCH_THRESHOLDS),--threshold '$(SLOBENCH_THRESHOLDS)') '$(BASE)' '$(NEW)'

ifdef BASE
gate: export SLOBENCH_BASELINE = $(BASE)
else ifneq ($(origin BASE),undefined)
gate: UNNAMED = $(if $(SLOBENCH_BASELINE)$(SLOBENCH_BASELINE_URL),,$(error BASE is empty: name a stored run, or leave it out to gate on the SLO alone))
endif
gate: OUT ?= $(or $(SLOBENCH_OUT),results/gate-$(STAMP))
gate: ## for CI, check the SLO and any baseline into OUT, with a JUnit file and a step summary
	@$(UNNAMED) $(if $(filter undefined,$(origin RUN)),:,$(call known,RUN,Test))
	@rm -f '$(OUT)/junit.xml'
	SLOBENCH_OUT='$(OUT)' $(GO) test -count 1 -timeout 0 -run '$(RUN)' -args -slobench.gate -slobench.junit '$(OUT)/junit.xml'

accuracy: ## measure the client's own error and cost; VLLM_BENCH adds vLLM's client
	$(CLEAN_ENV) $(GO) test -C internal/accuracy -run '^$$' -bench Accuracy -benchtime 1x -timeout 0

verdicts: ## count the verdicts of 20 gates on llama-server while the machine is disturbed
	$(CLEAN_ENV) LIVE_TESTS=1 $(GO) test -C internal/accuracy -run '^$$' -bench Gate -benchtime 10x -timeout 0

predictions: ## hold predictions against searches on vLLM and llama-server, and Tune against Capacity
	$(CLEAN_ENV) LIVE_TESTS=1 $(GO) test -C internal/accuracy -run '^$$' -bench 'Predict|Tune' -benchtime 1x -timeout 0

holds: ## search vLLM's capacity three times, and send each answer for ten minutes
	$(CLEAN_ENV) LIVE_TESTS=1 $(GO) test -C internal/accuracy -run '^$$' -bench Holds -benchtime 1x -timeout 0

scale: ## measure 10,000 streams, 10,000 loads, a million requests, a million trace rows and a soak of eight hours
	$(CLEAN_ENV) $(GO) test -C internal/accuracy -run '^$$' -bench Scale -benchtime 1x -timeout 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST ?= dist

dist: ## build an archive with a static program for each platform
	@set -e; for platform in $(sort $(PLATFORMS)); do \
		name=slobench-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		mkdir -p '$(DIST)'/$$name; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} $(GO) build -trimpath \
			-ldflags '-s -w -X github.com/slobench/slobench/harness/internal/session/process.version=$(VERSION)' \
			-o '$(DIST)'/$$name/ ./cmd/slobench; \
		cp -R README.md CHANGELOG.md CONTRIBUTING.md docs '$(DIST)'/$$name; \
		tar -C '$(DIST)' -czf '$(DIST)'/$$name.tar.gz $$name; \
		rm -r '$(DIST)'/$$name; \
		echo '$(DIST)'/$$name.tar.gz; \
	done
