#!/bin/sh
# Installs the small language model of `make real` under the folder given, after install.sh:
#   real/llama        llama.cpp, where there is micromamba; otherwise the llama-server on PATH is used
#   real/smol.gguf    HuggingFaceTB/SmolLM2-135M-Instruct (Apache-2.0), in llama.cpp's format
set -eu
here=$(cd "$(dirname "$0")" && pwd)
tools=$1/real

if [ ! -x "$tools/llama/bin/llama-server" ]; then
	if command -v micromamba >/dev/null; then
		micromamba create -q -y -p "$tools/llama" -c conda-forge 'llama.cpp=9222=cpu*'
	elif server=$(command -v llama-server); then
		mkdir -p "$tools/llama/bin" && ln -sf "$server" "$tools/llama/bin/llama-server"
	else
		echo "install micromamba, or else llama.cpp" >&2
		exit 1
	fi
fi
[ -e "$tools/smol.gguf" ] || HF_HUB_DISABLE_TELEMETRY=1 "$tools/python/bin/python" "$here/fetch_model.py" "$tools/smol.gguf"
