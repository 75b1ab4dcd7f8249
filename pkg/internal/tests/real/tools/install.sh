#!/bin/sh
# Installs the pinned frameworks of `make real`, and the linters for Python and TypeScript, under the folder given:
#   real/base     Python 3.12 and Node.js 24, where there is micromamba; otherwise those on PATH are used
#   real/python   a virtual environment with requirements.txt
#   real/node     node_modules, from package-lock.json
set -eu
here=$(cd "$(dirname "$0")" && pwd)
tools=$1/real
uv=0.13.15

# once NAME VERSION COMMAND... runs the command unless it has succeeded before for this version.
once() {
	name=$1
	stamp=$tools/$1-$2.installed
	shift 2
	[ -e "$stamp" ] || { rm -f "$tools/$name"-*.installed && "$@" && touch "$stamp"; }
}

checksum() { cksum <"$here/$1" | cut -d' ' -f1; }

interpreters() {
	rm -rf "$tools/base" "$tools/python" "$tools"/python-*.installed
	if command -v micromamba >/dev/null; then
		micromamba create -q -y -p "$tools/base" -c conda-forge python=3.12 nodejs=24
	elif ! node -e 'process.exit(process.features.typescript ? 0 : 1)' || ! python3 -c 'import tomllib'; then
		echo "install micromamba, or else Python 3.11 and Node.js 22.18 or later" >&2
		return 1
	fi
}

# Bytecode is compiled now, or the first start of each agent would take several times as long.
python_packages() {
	python3 -m venv "$tools/python" &&
		"$tools/python/bin/pip" install -q "uv==$uv" &&
		"$tools/python/bin/uv" pip install -q --compile-bytecode --python "$tools/python" -r "$here/requirements.txt"
}

node_packages() {
	mkdir -p "$tools/node" &&
		cp "$here/package.json" "$here/package-lock.json" "$here/.npmrc" "$tools/node" &&
		npm ci --silent --no-audit --no-fund --ignore-scripts --prefix "$tools/node"
}

mkdir -p "$tools"
once base python-3.12-node-24 interpreters
PATH=$tools/base/bin:$PATH
once python "$(checksum requirements.txt)" python_packages
once node "$(checksum package-lock.json)" node_packages
