"""Compiles for an H100 with no GPU at hand, and counts what the programs would do.

    python benchmarks/count_for_gpu.py [--out FILE]

It needs the `cuda` extra, which is best installed in an environment of its own.
"""

import argparse
import re
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from factoriax import VectorEnv
from factoriax.game.engine.kernel import building, cuda
from factoriax.trainer.building.algorithms import bound, build_algorithm, vocabulary_for
from factoriax.trainer.building.environments import build_tasks
from factoriax.trainer.building.members import hyperparameters_of
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.host.hardware import needed_by
from factoriax.trainer.host.population import Population
from measuring.results import results_writer

LEVELS, NUM_ENVS = ("fill_pallet", "easy_rocket", "rocket", "factory_assemble"), 8192
_LAUNCHES = ("fusion", "fusion-start", "async-start", "custom-call", "copy", "sort")
# The SXM card, from NVIDIA's data sheet and its table of compute capability 9.0.
H100 = """
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
gpu_device_info {
  cuda_compute_capability { major: 9 minor: 0 }
  core_count: 132  fpus_per_core: 128  clock_rate_ghz: 1.98
  threads_per_warp: 32  threads_per_block_limit: 1024  threads_per_core_limit: 2048
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  registers_per_core_limit: 65536  registers_per_block_limit: 65536
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448
  shared_memory_per_core: 233472  l2_cache_size: 52428800
  device_memory_size: 85899345920  memory_bandwidth: 3350000000000
}
"""


def launches_and_waits(program: Any) -> tuple[int, int]:
    """Of one call. A loop of known length counts for each turn, and any other for one.

    The host is asked at each branch, and at each turn of a loop of unknown length.
    """
    text = program.as_text()
    bodies = dict(re.findall(r"^(?:ENTRY )?%(\S+) .*\{\n((?:.+\n)*?)\}", text, re.MULTILINE))

    def count(name: str) -> np.ndarray:
        total = np.zeros(2, int)
        for line in bodies[name].splitlines():
            kind = re.findall(r" ([a-z\-]+)\(", line)[0]
            turns = re.findall(r'"known_trip_count":\{"n":"(\d+)"', line)
            total += kind in _LAUNCHES, kind == "conditional" or (kind == "while" and not turns)
            if kind in ("while", "conditional", "call"):
                inner = [n for n in re.findall(r"%([\w.\-]+)", line) if n in bodies]
                total += int(turns[0] if turns else 1) * sum(map(count, inner))
        return total

    launches, waits = count(re.findall(r"^ENTRY %(\S+)", text, re.MULTILINE)[0]).tolist()
    return launches, waits


def counts(level: str, device: Any) -> dict[str, int]:
    card = f"agent.num_envs={NUM_ENVS}", "agent.dtype=bfloat16", "total_steps=1e8"
    config = load_config([f"level={level}", *card])
    (task,), unbound = build_tasks(config), build_algorithm(config)
    envs, key = VectorEnv(task.env, NUM_ENVS), jax.random.key(0)
    arguments = key, jax.eval_shape(envs.reset, key)[1], np.zeros(NUM_ENVS, np.int32)
    there = NamedSharding(Mesh([device], ("card",)), PartitionSpec())
    placed = jax.tree.map(
        lambda a: jax.ShapeDtypeStruct(a.shape, a.dtype, sharding=there), arguments
    )
    step = jax.jit(envs.step).lower(*placed).compile()
    ppo = bound(unbound, [task], vocabulary_for(unbound, [task]))
    population = Population(ppo, [task], [0], hyperparameters_of(config, ppo), [device])
    population.staged_update(config.total_steps)()
    found = *launches_and_waits(step), *launches_and_waits(population.program)
    names = "step_kernels", "step_waits", "update_kernels", "update_waits"
    return dict(zip(names, found, strict=True)) | {"update_bytes": needed_by(population.program)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, metavar="FILE")
    save = results_writer(parser.parse_args().out, "num_envs")
    jax.config.update("jax_platforms", "cpu")
    card = topologies.get_topology_desc("h100", "cuda", target_config=H100, topology="1x1x1")
    results = {"format_version": 1, "jax": jax.__version__, "num_envs": NUM_ENVS}
    building.has_kernel()  # some of what is traced runs on the CPU
    cuda.launcher()  # XLA asks it whether its launches may go into a CUDA graph
    for level in LEVELS:
        with mock.patch.object(building, "has_kernel", lambda platform: True):
            results[level] = counts(level, card.devices[0])
        print(level, results[level], flush=True)
        save(results)


if __name__ == "__main__":
    main()
