#!/usr/bin/env bash
# On a machine with an NVIDIA GPU and only Python: installs, runs the tests on the GPU, and
# benchmarks beside the reference. The figures go to results/bench/gpu.json, with the card's name.
set -euo pipefail
cd "$(dirname "$0")/.."
python3 -m venv .venv
source .venv/bin/activate
pip install --quiet -e ".[cuda,test]"
python -c 'import jax; assert jax.default_backend() == "gpu", "JAX finds no GPU."'
XLA_PYTHON_CLIENT_PREALLOCATE=false XLA_FLAGS=--xla_gpu_deterministic_ops=true pytest ||
    echo "Some tests failed: see above. The benchmark runs all the same." >&2
benchmarks/against_reference.sh --out results/bench/gpu.json
