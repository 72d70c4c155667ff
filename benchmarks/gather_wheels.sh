#!/usr/bin/env bash
# Gathers the wheels that on_gpu.sh needs where there is no network: those of this project, its
# tests and the reference, less JAX, Flax, Optax, Orbax, Matplotlib and SciPy, which that
# machine must have already.
#
#     benchmarks/gather_wheels.sh FOLDER [PYTHON]
#
# PYTHON must have the version and the system of that machine's. CUDA=12 suits older cards.
set -euo pipefail
folder=${1:?Name a folder for the wheels.}
root=$(dirname "$0")/..
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"${2:-python3}" -m venv "$scratch/venv"
wheels() {  # the constraints keep out an Orbax that brings packages which that machine may lack
    "$scratch/venv/bin/pip" wheel --quiet -c "$root/constraints.txt" --wheel-dir "$scratch/$1" "${@:2}"
}
wheels present jax flax optax orbax-checkpoint matplotlib scipy
wheels wanted "$root[test]" "cuda-bindings==${CUDA:-13}.*" chex gymnasium seaborn orjson imageio
wheels wanted --no-deps factoriax==0.1.0 gymnax  # less its window, its video and an older JAX
mkdir -p "$folder"
for wheel in "$scratch"/wanted/*.whl; do
    name=$(basename "$wheel")
    compgen -G "$scratch/present/${name%%-*}-*" >/dev/null || cp "$wheel" "$folder"
done
rm "$folder"/factoriax_train-*.whl  # on_gpu.sh installs the checkout as it is then
du -sh "$folder"
