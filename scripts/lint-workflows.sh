#!/usr/bin/env bash
# Checks the example workflows with actionlint.
set -euo pipefail
cd "$(dirname "$0")/.."

version=v1.7.12
tools=${EVALGATE_TOOLS:-$HOME/.cache/evalgate/tools}/actionlint-$version
[ -x "$tools/actionlint" ] || GOBIN=$tools go install "github.com/rhysd/actionlint/cmd/actionlint@$version"
"$tools/actionlint" examples/github-actions/workflows/*.yml
