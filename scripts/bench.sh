#!/usr/bin/env bash
# Runs the benchmarks that match a pattern, one package at a time, and keeps their output in dist/bench.txt.
set -euo pipefail
peer=${EVALGATE_TOOLS:-$HOME/.cache/evalgate/tools}/promptfoo
export CGO_ENABLED=0 # as releases are built
mkdir -p dist
: >dist/bench.txt

bench() { go test -p 1 -run '^$' -timeout 60m "$@" | tee -a dist/bench.txt; }

install_peer() {
	npm install --prefix "$peer" --silent --ignore-scripts --omit=optional "$1"
}

# promptfoo reports to its maker even with telemetry off, so it runs in a network namespace that has only loopback.
against_promptfoo() {
	if ! command -v npm >/dev/null || ! unshare -rn ip link set lo up; then
		echo "skipped the comparison with promptfoo: it needs npm, unshare and ip" >&2
		return
	fi
	if [ ! -d "$peer/node_modules/@libsql/linux-x64-gnu" ]; then
		install_peer promptfoo@0.121.20
		install_peer "@libsql/linux-x64-gnu@$(node -p "require('$peer/node_modules/libsql/package.json').version")"
	fi
	go vet ./pkg/internal/tests/acceptance # fetches the modules while there is a network
	EVALGATE_PROMPTFOO=$peer/node_modules/promptfoo/dist/src/entrypoint.js unshare -rn sh -c \
		'ip link set lo up && go test -run "^$" -bench AgainstPromptfoo -benchtime 3x ./pkg/internal/tests/acceptance' | tee -a dist/bench.txt
}

mapfile -t packages < <(grep -rl --include='*_test.go' '^func Benchmark' . | xargs -n1 dirname | sort -u)
bench -bench "$1" -benchtime 3x "${packages[@]}"
if [[ BenchmarkAgainstPromptfoo =~ $1 ]]; then
	against_promptfoo
fi
# The cost table needs a simulated clock, which only a test can have.
if [[ Cost =~ $1 ]]; then
	go test -timeout 60m -run ARunCosts ./pkg/internal/tests/cost -large -v | tee -a dist/bench.txt
fi
