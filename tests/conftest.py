"""Keeps the tests, and the processes that they start, offline and out of the user's folders."""

import os
from importlib import metadata
from pathlib import Path

_CACHE = Path(__file__).parent.parent / ".pytest_cache" / "jax"

os.environ.update(
    XDG_CACHE_HOME=str(_CACHE.with_name("cache")),
    XDG_STATE_HOME=str(_CACHE.with_name("state")),
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    WANDB_X_DISABLE_STATS="true",
    WANDB_X_DISABLE_META="true",
    WANDB_X_DISABLE_MACHINE_INFO="true",
    SDL_VIDEODRIVER="dummy",
    SDL_AUDIODRIVER="dummy",
)
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(_CACHE))
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.2")
# Tests mostly compile. These are the options of a short run, from `factoriax/common/compiling.py`.
_QUICK = "--xla_disable_hlo_passes=tree_reduction_rewriter"
if metadata.version("jaxlib").startswith("0.10."):
    _QUICK += " --xla_cpu_use_fusion_emitters=false"
os.environ.setdefault("XLA_FLAGS", _QUICK)
