"""Members side by side, over all devices, in one compiled program."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from factoriax.compiling import loop_options, quick_jit
from factoriax.training.algorithm import Algorithm
from factoriax.training.devices import AXIS
from factoriax.training.learner import Learner
from factoriax.training.metrics import MetricSums
from factoriax.training.state import Hyperparameters, RunState
from factoriax.training.tasks import Task, share_out

T = TypeVar("T")

_BYTES_PER_STEP = 16  # at least: choice, reward, value and the like
_SHARED, _SPLIT = PartitionSpec(), PartitionSpec(None, AXIS)
_SPECS: dict[str, Any] = {
    field.name: _SPLIT if field.metadata.get("per_env") else _SHARED
    for field in dataclasses.fields(RunState)
}
_STATE_SPECS: Any = RunState(**_SPECS)


def over_members(at_once: int, function: Callable[..., T], *arguments: Any) -> T:
    """Maps over the first axis, so many at a time."""
    if at_once == len(jax.tree.leaves(arguments)[0]) > 1:
        return jax.vmap(function)(*arguments)
    batch = at_once if at_once > 1 else None
    mapped: T = jax.lax.map(lambda member: function(*member), arguments, batch_size=batch)
    return mapped


def _bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


class Population:
    """States, sums and `hyperparameters` have the members as their first axis.

    An accelerator takes all the members at once, unless told otherwise. A CPU is faster on one at
    a time, which stays in its cache.
    """

    def __init__(
        self,
        algorithm: Algorithm,
        tasks: Sequence[Task],
        seeds: Sequence[int],
        hyperparameters: Hyperparameters,
        devices: Sequence[Any],
        at_once: int | None = None,
    ) -> None:
        self.algorithm, self.tasks = algorithm, tasks
        counts = share_out(tasks, algorithm.num_envs // len(devices))
        self.learner = Learner(algorithm, tasks, counts)
        self.seeds, self.hyperparameters = np.array(seeds, np.uint32), hyperparameters
        self.mesh = Mesh(np.array(devices), (AXIS,))
        spread = functools.partial(jax.shard_map, mesh=self.mesh, check_vma=False)
        self.at_once = at_once or (1 if devices[0].platform == "cpu" else len(seeds))
        start = functools.partial(over_members, self.at_once, self.learner.init)
        solves = algorithm.curriculum.source == "scripted"  # its start plays whole episodes
        self._init: Any = (jax.jit if solves else quick_jit)(
            spread(start, in_specs=_SHARED, out_specs=_STATE_SPECS)
        )
        self._lowered: Any = None
        specs = {"in_specs": (_STATE_SPECS, _SHARED, _SHARED), "out_specs": (_STATE_SPECS, _SHARED)}
        self.update = jax.jit(spread(self._update_all, **specs), donate_argnums=0)

    def with_fewer_at_once(self, share: float) -> "Population":
        """The same members, in equal groups of at most this share of the present one."""
        size, most = len(self.seeds), max(1, int(share * self.at_once))
        at_once = max(n for n in range(1, most + 1) if size % n == 0)
        same = self.algorithm, self.tasks, self.seeds.tolist(), self.hyperparameters
        return Population(*same, list(self.mesh.devices), at_once)

    def init(self) -> RunState:
        state: RunState = self._init(self.seeds, self.hyperparameters)
        return state

    @functools.cached_property
    def shapes(self) -> RunState:
        """The state's shapes and types, found without compiling."""
        shapes: RunState = self._init.eval_shape(self.seeds, self.hyperparameters)
        return shapes

    def lower_init(self) -> Any:
        """`init`, yet to be compiled. It takes the seeds and the hyperparameters."""
        return self._init.lower(self.seeds, self.hyperparameters)

    def least_memory(self) -> int:
        """The bytes of the state and one rollout on a device. The compiled program needs more."""
        algorithm = self.algorithm
        step = _bytes(jax.eval_shape(algorithm.preprocess, algorithm.spec.batch(1)))
        rollout = algorithm.steps_per_update * (step + _BYTES_PER_STEP)
        return (rollout + _bytes(self.shapes)) // int(self.mesh.size)

    def drifted(self, state: RunState) -> list[str]:
        """The shared fields that a faulty plug-in has left different on this process's devices."""

        def differs(array: Array) -> bool:
            first, *others = (np.asarray(s.data).tobytes() for s in array.addressable_shards)
            return any(other != first for other in others)

        shared = {name: getattr(state, name) for name, spec in _SPECS.items() if spec is _SHARED}
        return [name for name, part in shared.items() if any(map(differs, jax.tree.leaves(part)))]

    def lower(self) -> None:
        """Traces the update, once, before `compile` and `empty_sums`."""

        def sharded(sharding: NamedSharding, like: Any) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct(like.shape, like.dtype, sharding=sharding)

        state = self._with_shardings(sharded, self.shapes)
        if self._lowered is None:
            self._lowered = self.update.lower(state, self.hyperparameters, np.int32(0))

    def compile(self, total_steps: int) -> None:
        """Once, before `advance`."""
        self.program = self._lowered.compile(loop_options(self.mesh.local_devices[0], total_steps))

    def empty_sums(self) -> MetricSums:
        """Sums are kept on the host in float64, one update at a time, so chunks leave no trace."""
        members = len(self.seeds)
        sums: MetricSums = jax.tree.map(lambda a: np.zeros((members, *a.shape)), self._row)
        return sums

    def place(self, state: RunState) -> RunState:
        """A state of host arrays, laid out over the devices."""

        def put(sharding: NamedSharding, array: np.ndarray) -> Array:
            return jax.make_array_from_callback(array.shape, sharding, lambda i: array[i].copy())

        return self._with_shardings(put, state)

    def _with_shardings(
        self, function: Callable[[NamedSharding, Any], Any], state: RunState
    ) -> RunState:
        def over(spec: PartitionSpec, part: Any) -> Any:
            return jax.tree.map(functools.partial(function, NamedSharding(self.mesh, spec)), part)

        mapped: RunState = jax.tree.map(over, _STATE_SPECS, state)
        return mapped

    def advance(
        self, state: RunState, sums: MetricSums, updates: int, budget: int
    ) -> tuple[RunState, MetricSums]:
        """Runs some updates, and uses `state` up. `budget` is the run's, in updates.

        All are sent off before any result is read, so the devices never wait for the host.
        """
        rows = []
        for _ in range(updates):
            state, row = self.program(state, self.hyperparameters, np.int32(budget))
            rows.append(row)
        leaves, structure = jax.tree.flatten(sums)
        before = np.concatenate([leaf.reshape(len(leaf), -1) for leaf in leaves], axis=1)
        after = sum(map(np.asarray, rows), before)
        parts = np.split(after, np.cumsum([leaf[0].size for leaf in leaves[:-1]]), axis=1)
        shaped = (part.reshape(leaf.shape) for part, leaf in zip(parts, leaves, strict=True))
        return state, jax.tree.unflatten(structure, shaped)

    def _update_all(
        self, state: RunState, hyperparameters: Hyperparameters, budget: Array
    ) -> tuple[RunState, Array]:
        """Gives each member's sums as one vector, which takes one transfer to read."""

        def update(state: RunState, numbers: Hyperparameters) -> tuple[RunState, Array]:
            state, sums = self.learner.update(state, numbers, budget)
            self._row = jax.tree.map(lambda a: np.zeros(a.shape), sums)
            return state, ravel_pytree(sums)[0]

        return over_members(self.at_once, update, state, hyperparameters)
