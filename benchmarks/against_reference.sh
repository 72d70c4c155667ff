#!/usr/bin/env bash
# Installs the reference, Craftax and NAVIX in an environment of their own, and
# benchmarks beside them. Arguments go to against_peers.py, such as `--only steps`.
# Run it in the environment where this project is installed.
set -euo pipefail
home="${XDG_CACHE_HOME:-$HOME/.cache}/factoriax/reference"
jax=$(python -c 'import jax; print("jax" + "[cuda13]" * (jax.default_backend() == "gpu"))')
version=$(python -c 'import jax; print(jax.__version__)')
[ -d "$home" ] || python -m venv "$home"
"$home/bin/pip" install --quiet factoriax==0.1.0 craftax navix optax "$jax<0.12" "jax<=$version"
python "$(dirname "$0")/against_peers.py" --reference "$home/bin/python" "$@"
