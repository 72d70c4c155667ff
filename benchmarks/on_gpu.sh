#!/usr/bin/env bash
# Checks and times this checkout on an NVIDIA GPU, beside the reference.
#
#     benchmarks/on_gpu.sh [WHEELS [FILE]]
#
# With WHEELS, a folder from gather_wheels.sh, it needs no network, and uses python3's own JAX.
# The results go to FILE, or results/bench/gpu.json. CUDA=12 suits older cards and drivers.
# JAX_PLATFORMS=cpu tries it without a GPU, at small sizes.
set -euo pipefail
root=$(dirname "$0")/..
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
if [ -n "${1:-}" ]; then
    source=(--no-index --find-links "$1")
elif [ "${JAX_PLATFORMS:-}" = cpu ]; then
    source=(jax)
else
    source=("jax[cuda${CUDA:-13}]")
fi

for side in ours reference; do  # environments that also see python3's packages
    python3 -m venv --without-pip "$scratch/$side"
    own=$("$scratch/$side/bin/python" -c 'import site; print(site.getsitepackages()[0])')
    python3 -c 'import site; print(*site.getsitepackages(), sep="\n")' >"$own/machine.pth"
done
add() { python3 -m pip --python "$scratch/$1/bin/python" install --quiet "${source[@]}" "${@:2}"; }
add ours -e "$root[test]" "cuda-bindings==${CUDA:-13}.*"  # NVRTC itself comes with JAX
add reference flax optax chex gymnasium seaborn orjson imageio
add reference --no-deps factoriax==0.1.0 gymnax
"$scratch/ours/bin/python" "$root/benchmarks/on_device.py" \
    "$scratch/reference/bin/python" "${2:-$root/results/bench/gpu.json}"
