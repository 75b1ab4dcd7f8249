#!/usr/bin/env bash
# Fails if an exported Go package has changed in a way that breaks a program written against a release.
# With a folder as its argument, it records today's packages there instead, for a new release.
set -euo pipefail
cd "$(dirname "$0")/.."

version=v0.0.0-20261211212107-2c960c75c82f
tools=${EVALGATE_TOOLS:-$HOME/.cache/evalgate/tools}/apidiff-$version
[ -x "$tools/apidiff" ] || GOBIN=$tools go install "golang.org/x/exp/cmd/apidiff@$version"
scratch=$(mktemp)
trap 'rm -f "$scratch"' EXIT

if [ $# = 1 ]; then
	for package in $(go list -f '{{if ne .Name "main"}}{{.ImportPath}}{{end}}' ./... | grep -v /internal/); do
		"$tools/apidiff" -w "$scratch" "$package"
		gzip -9n <"$scratch" >"$1/${package//\//.}.gz"
	done
	exit
fi

status=0
for export in pkg/internal/tests/compatibility/testdata/*/*.gz; do
	package=$(basename "$export" .gz | tr . /)
	gzip -d <"$export" >"$scratch"
	# apidiff exits 0 whatever it finds.
	changes=$("$tools/apidiff" -incompatible "$scratch" "$package")
	if [ -n "$changes" ]; then
		printf '%s breaks release %s:\n%s\n' "$package" "$(basename "$(dirname "$export")")" "$changes"
		status=1
	fi
done
exit $status
