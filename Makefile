export AWS_EC2_METADATA_DISABLED := true

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X evalgate/pkg/cli.version=$(VERSION)

.PHONY: build test lint demo fuzz bench dist

build:
	CGO_ENABLED=0 go build -ldflags='$(LDFLAGS)' -o bin/evalgate ./cmd/evalgate

test:
	go test -timeout 20m ./...

lint:
	go vet -tags e2e ./...
	golangci-lint run ./...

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
