"""Members side by side, over all devices, in one compiled program."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from factoriax.agents.agent import Agent
from factoriax.agents.devices import AXIS
from factoriax.agents.imitation import Teacher
from factoriax.agents.learner import Learner, TrainState
from factoriax.agents.settings import Tuning
from factoriax.agents.tally import Tally
from factoriax.compiling import quick_jit
from factoriax.env.base import Environment
from factoriax.env.vector import VectorEnv

T = TypeVar("T")

MAX_CHUNK = 16  # updates; a signal waits for the end of a chunk
_BYTES_PER_STEP = 16  # at least: choice, reward, value and the like
_SHARED, _SPLIT = PartitionSpec(), PartitionSpec(None, AXIS)
_STATE_SPECS: Any = TrainState(*[_SPLIT] * 3, *[_SHARED] * 8)  # type: ignore[arg-type]


def over_members(function: Callable[..., T], *arguments: Any) -> T:
    """Maps over the first axis. A CPU is faster on one member at a time, which stays in cache."""
    if jax.default_backend() == "cpu":
        mapped: T = jax.lax.map(lambda member: function(*member), arguments)
        return mapped
    return jax.vmap(function)(*arguments)


def _bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


class Population:
    """States, tallies and `tuning` have the members as their first axis."""

    def __init__(
        self,
        agent: Agent,
        env: Environment[Any, Any],
        params: Any,
        seeds: Sequence[int],
        tuning: Tuning,
        devices: Sequence[Any],
        teacher: Teacher | None = None,
    ) -> None:
        self.learner = Learner(
            agent, VectorEnv(env, agent.config.num_envs // len(devices)), params, teacher
        )
        self.seeds, self.tuning = np.array(seeds, np.uint32), tuning
        self.mesh = Mesh(np.array(devices), (AXIS,))
        spread = functools.partial(jax.shard_map, mesh=self.mesh, check_vma=False)
        start = functools.partial(over_members, self.learner.init)
        solves = agent.config.curriculum.source == "scripted"  # then the start plays whole episodes
        self._init: Any = (jax.jit if solves else quick_jit)(
            spread(start, in_specs=_SHARED, out_specs=_STATE_SPECS)
        )
        self._advance = jax.jit(
            spread(
                self._advance_all,
                in_specs=(_STATE_SPECS, _SHARED, _SHARED, _SHARED),
                out_specs=(_STATE_SPECS, _SHARED),
            ),
            donate_argnums=0,
        )

    def init(self) -> TrainState:
        state: TrainState = self._init(self.seeds, self.tuning)
        return state

    @functools.cached_property
    def shapes(self) -> TrainState:
        """The state's shapes and types, found without compiling."""
        shapes: TrainState = self._init.eval_shape(self.seeds, self.tuning)
        return shapes

    def compile_init(self) -> Any:
        """Ahead of `init` and after `shapes`, so that the program can be asked what it needs."""
        self._init = self._init.lower(self.seeds, self.tuning).compile()
        return self._init

    def bytes_per_env(self) -> int:
        envs = len(self.seeds) * self.learner.agent.config.num_envs
        return _bytes(self.shapes.actors.batch) // envs

    def least_memory(self) -> int:
        """The bytes of the state and a rollout on one device. The compiled program needs more."""
        agent, obs = self.learner.agent, self.shapes.actors.obs
        one_obs = jax.ShapeDtypeStruct((1, *obs.shape[2:]), obs.dtype)
        step = _bytes(jax.eval_shape(agent.features, one_obs)) + _BYTES_PER_STEP
        at_once = 1 if jax.default_backend() == "cpu" else len(self.seeds)
        rollout = at_once * agent.config.steps_per_update * step
        return (rollout + _bytes(self.shapes)) // int(self.mesh.size)

    def lower(self) -> None:
        """Traces the update, before `compile` and `empty_tally`."""

        def sharded(sharding: NamedSharding, like: Any) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct(like.shape, like.dtype, sharding=sharding)

        state = self._with_shardings(sharded, self.shapes)
        self._lowered = self._advance.lower(state, self.tuning, np.int32(0), np.int32(0))

    def compile(self) -> None:
        """Once, before `advance`: the one program serves every chunk, whatever its length."""
        self.program = self._lowered.compile()

    def empty_tally(self) -> Tally:
        """Sums are kept on the host in float64, one update at a time, so chunks leave no trace."""
        rows = self._lowered.out_info[1]
        tally: Tally = jax.tree.map(lambda a: np.zeros((a.shape[0], *a.shape[2:])), rows)
        return tally

    def place(self, state: TrainState) -> TrainState:
        """A state of host arrays, laid out over the devices."""

        def put(sharding: NamedSharding, array: np.ndarray) -> Array:
            return jax.make_array_from_callback(array.shape, sharding, lambda i: array[i].copy())

        return self._with_shardings(put, state)

    def _with_shardings(
        self, function: Callable[[NamedSharding, Any], Any], state: TrainState
    ) -> TrainState:
        def over(spec: PartitionSpec, part: Any) -> Any:
            return jax.tree.map(functools.partial(function, NamedSharding(self.mesh, spec)), part)

        mapped: TrainState = jax.tree.map(over, _STATE_SPECS, state)
        return mapped

    def advance(
        self, state: TrainState, tally: Tally, updates: int, budget: int
    ) -> tuple[TrainState, Tally]:
        """Runs 1 to `MAX_CHUNK` updates, and uses `state` up. `budget` is the run's, in updates."""
        state, rows = self.program(state, self.tuning, np.int32(updates), np.int32(budget))

        def add(total: np.ndarray, rows: Array) -> np.ndarray:
            return sum(np.asarray(rows).swapaxes(0, 1)[:updates], total)

        return state, jax.tree.map(add, tally, rows)

    def _advance_all(
        self, state: TrainState, tuning: Tuning, updates: Array, budget: Array
    ) -> tuple[TrainState, Tally]:
        update = jax.jit(self.learner.update)  # traced once for both uses

        def advance_one(state: TrainState, tuning: Tuning) -> tuple[TrainState, Tally]:
            def one_update(
                index: Array, carry: tuple[TrainState, Tally]
            ) -> tuple[TrainState, Tally]:
                state, row = update(carry[0], tuning, budget)
                return state, jax.tree.map(lambda rows, a: rows.at[index].set(a), carry[1], row)

            _, row = update.eval_shape(state, tuning, budget)
            rows = jax.tree.map(lambda a: jnp.zeros((MAX_CHUNK, *a.shape), a.dtype), row)
            return jax.lax.fori_loop(0, updates, one_update, (state, rows))

        return over_members(advance_one, state, tuning)
