export AWS_EC2_METADATA_DISABLED := true

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X evalgate/pkg/cli.version=$(VERSION)

.PHONY: build test lint compatible lint-scripts real-tools real demo fuzz bench dist

build:
	CGO_ENABLED=0 go build -ldflags='$(LDFLAGS)' -o bin/evalgate ./cmd/evalgate

test:
	go test -timeout 20m ./...

lint: lint-scripts
	go vet -tags e2e,real ./...
	golangci-lint run ./...
	scripts/lint-workflows.sh

# Python, JavaScript and TypeScript. FILES narrows it.
lint-scripts: real-tools
	scripts/lint-scripts.sh $(FILES)

real-tools:
	pkg/internal/tests/real/tools/install.sh "$(EVALGATE_TOOLS)"

# Gates agents built on real frameworks, and asks a real model.
# RUN narrows it, as go test's -run does, and RECORD=1 renews the recordings.
real: real-tools
	pkg/internal/tests/real/tools/model.sh "$(EVALGATE_TOOLS)"
	go test -tags real -count=1 -timeout 30m -v -run '$(RUN)' ./pkg/internal/tests/real $(if $(RECORD),-record)

# Fails on a change to an exported package that would break a program written against a release.
compatible:
	scripts/check-api.sh

demo: build
	bash examples/market-trends/demo.sh

fuzz:
	scripts/fuzz.sh $(or $(FUZZTIME),10s)

# Every figure in docs/reference/performance.md and docs/reference/cost.md. BENCH narrows it, as go test's -bench does.
bench: functions
	scripts/bench.sh '$(or $(BENCH),.)'

dist: functions
	scripts/dist.sh '$(VERSION)' '$(LDFLAGS)'

include aws.mk
