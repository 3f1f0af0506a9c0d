#!/bin/sh
# Serves SmolLM3-3B with llama.cpp at http://127.0.0.1:PORT/v1,
# under the model's own chat template.
# The first run installs llama.cpp from conda-forge and downloads the model.
set -eu

port=${1:?usage: serve.sh PORT}
here=$(dirname "$0")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/bridle-live
name=SmolLM3-3B

if [ ! -e "$cache/env/installed" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "serve.sh: install micromamba, or set OPENAI_BASE_URL and BRIDLE_LIVE_MODEL to use your own server" >&2
		exit 1
	fi
	llama=llama.cpp
	[ "$(uname)" != Linux ] || llama='llama.cpp=*=cpu*' # The default build brings CUDA.
	rm -rf "$cache/env"
	micromamba create --yes --quiet --prefix "$cache/env" --override-channels --channel conda-forge \
		"$llama" gguf huggingface_hub ml_dtypes safetensors
	touch "$cache/env/installed"
fi
if [ ! -e "$cache/$name.gguf" ]; then
	nice "$cache/env/bin/python" "$here/to_gguf.py" "HuggingFaceTB/$name" "$cache/$name.gguf"
fi

# Thinking is a switch of the template. On a CPU it would add minutes to each step.
exec nice "$cache/env/bin/llama-server" --host 127.0.0.1 --port "$port" \
	--model "$cache/$name.gguf" --alias "$name" --jinja --reasoning off \
	--ctx-size 8192 --parallel 1 --temp 0 --threads "${BRIDLE_LIVE_THREADS:--1}"
