#!/usr/bin/env bash
# Checks Python with ruff and mypy, and JavaScript and TypeScript with eslint and tsc: the files given, or else all.
# `make lint-scripts` installs those four first.
set -euo pipefail
cd "$(dirname "$0")/.."
settings=$PWD/pkg/internal/tests/real/tools
tools=$EVALGATE_TOOLS/real
PATH=$tools/python/bin:$tools/base/bin:$tools/node/node_modules/.bin:$PATH

# These were written without types. Any other file is checked, with no need to list it.
unchecked='pkg/internal/front/agentcore/testdata/stock_client.py
pkg/internal/front/web/static/console.js
pkg/internal/tests/e2e/tools/describe.py
pkg/internal/tests/e2e/tools/lint_template.py
pkg/internal/tests/e2e/tools/moto_server.py'

all=$(git ls-files --cached --others --exclude-standard '*.py' '*.js' '*.mjs' '*.cjs' '*.ts' '*.mts')
python=() typescript=() javascript=()
for file in ${*:-$(grep -vxF "$unchecked" <<<"$all")}; do
	case $file in
	*.py) python+=("$file") ;;
	*.ts | *.mts) typescript+=("$file") ;;
	*) javascript+=("$file") ;;
	esac
done

status=0
if [ -n "${python[*]-}" ]; then
	ruff check --quiet --no-cache --config "$settings/ruff.toml" "${python[@]}" || status=1
	# One folder at a time, since several have a module of the same name. The agents of `make real` import from two.
	for folder in $(printf '%s\n' "${python[@]}" | xargs -n1 dirname | sort -u); do
		printf '%s\n' "${python[@]}" | grep -x "$folder/[^/]*" |
			MYPYPATH=examples/strands:$settings/../agents xargs mypy --strict --no-error-summary --cache-dir "$tools/mypy-cache" || status=1
	done
fi

if [ -n "${typescript[*]-}${javascript[*]-}" ]; then
	# Imports are resolved from where a file lies, so the files are checked in a copy that has node_modules above it.
	copy=$(mktemp -d)
	trap 'rm -rf "$copy"' EXIT
	tar -cf - -T - <<<"$all" | tar -xf - -C "$copy"
	cp "$settings/eslint.config.mjs" "$settings/package.json" "$copy"
	ln -s "$tools/node/node_modules" "$copy"
	cd "$copy"
	eslint --config eslint.config.mjs ${typescript[@]+"${typescript[@]}"} ${javascript[@]+"${javascript[@]}"} || status=1
	tsc=(tsc --noEmit --strict --skipLibCheck --target esnext --module nodenext --types node --allowImportingTsExtensions)
	[ -z "${typescript[*]-}" ] || "${tsc[@]}" --erasableSyntaxOnly "${typescript[@]}" || status=1
	[ -z "${javascript[*]-}" ] || "${tsc[@]}" --allowJs --checkJs --noImplicitAny false "${javascript[@]}" || status=1
fi
exit $status
