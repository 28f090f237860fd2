#!/bin/sh
# Builds llama.cpp's server and a small chat model, once, for test_local_model.py.
# Needs micromamba and python3, and about 10 GB of disk while it runs. Safe to run again.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
cache=$HOME/.cache/foldline-local-model
scratch=$cache/scratch
mkdir -p "$cache"

if [ ! -x "$cache/llama/bin/llama-server" ]; then
    command -v micromamba >/dev/null || { echo "Install micromamba first: it fetches llama.cpp." >&2; exit 1; }
    micromamba create --yes --quiet --prefix "$cache/llama" \
        --override-channels --channel conda-forge 'llama.cpp=9222=cpu*'
fi

if [ ! -f "$cache/model.gguf" ]; then
    python3 -m venv "$scratch/venv"
    "$scratch/venv/bin/pip" install --quiet gguf==0.19.0 huggingface_hub
    # The smaller SmolLM2-135M never calls a tool.
    "$scratch/venv/bin/hf" download HuggingFaceTB/SmolLM2-1.7B-Instruct \
        config.json tokenizer.json model.safetensors --local-dir "$scratch/weights"
    "$scratch/venv/bin/python" "$here/convert.py" "$scratch/weights" "$scratch/f16.gguf"
    # Q4_0 is smaller, but several times slower in this build.
    "$cache/llama/bin/llama-quantize" "$scratch/f16.gguf" "$scratch/q8.gguf" Q8_0 2
    mv "$scratch/q8.gguf" "$cache/model.gguf" # Last, so that an interrupted run leaves no half model.
    rm -rf "$scratch"
fi

echo "Ready in $cache"
