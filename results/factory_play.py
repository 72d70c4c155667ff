"""A stored policy's blueprints for given tasks, and what they score when they are built on foot."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image, ImageOps

import factoriax
from factoriax.compiling import loop_options
from factoriax.engine import Action
from factoriax.engine.picture import rgb
from factoriax.env.blueprint import BlueprintState
from factoriax.factories import FactoryTask, score_blueprints
from factoriax.factories.levels import CANVAS, FACTORY_LEVELS
from factoriax.factories.scoring import rates, score_of
from factoriax.runs.policy import Policy
from factoriax.scripted.builder import build

_BLOCK = 32
_compiled = functools.partial(jax.jit, compiler_options=loop_options(jax.devices()[0], 2**31))


@dataclasses.dataclass(frozen=True, eq=False)
class Designer:
    policy: Policy

    @classmethod
    @functools.cache
    def of(cls, run: Path, level: str) -> "Designer":
        return cls(factoriax.load_policy(run, level=level))

    def draw(self, tasks: FactoryTask, seed: int, random_among: str | None = None) -> np.ndarray:
        """One attempt at each task. With weights of zero, the policy is uniform over its ports."""
        weights = jax.tree.map(lambda leaf: leaf * (random_among is None), self.policy._weights)
        count, blind = len(tasks.item), random_among == "actions"
        blocks = [
            self._draw(weights, tasks.at(np.arange(at, at + _BLOCK) % count), seed, at, blind)
            for at in range(0, count, _BLOCK)
        ]
        return np.concatenate(blocks)[:count]

    def scores(self, tasks: FactoryTask, seed: int, random_among: str | None = None) -> np.ndarray:
        return score_blueprints(self.policy.env.name, tasks, self.draw(tasks, seed, random_among))

    @functools.partial(_compiled, static_argnums=0)
    def _draw(self, weights: Any, tasks: FactoryTask, seed: int, first: int, blind: bool) -> Array:
        policy = dataclasses.replace(self.policy, _weights=weights)
        env, params = policy.env.scoring_late(), policy.params

        def choose(key: Array, state: BlueprintState) -> Array:
            return policy(key, env.observe(state, params), env.action_mask(state))[0]

        def guess(key: Array, state: BlueprintState) -> Array:
            return jax.random.choice(key, env.num_actions, p=jnp.float32(env.action_mask(state)))

        def step(states: BlueprintState) -> Any:
            key = jax.random.fold_in(jax.random.key(seed), first * 1000 + states.timestep[0])
            keys = jax.random.split(key, _BLOCK)
            actions = jax.lax.cond(blind, jax.vmap(guess), jax.vmap(choose), keys, states)
            return jax.vmap(env.advance, (0, 0, 0, None))(keys, states, actions, params)[0]

        starts = jax.vmap(env.start_on)(tasks)
        return jax.lax.while_loop(lambda states: ~states.stopped.all(), step, starts).pieces


@_compiled
def _played(tasks: FactoryTask, actions: Array, params: Any) -> Any:
    env = factoriax.make_factory("factory_repair", "embodied", reward="sparse")[0].scoring_late()

    def play(task: FactoryTask, actions: Array) -> Any:
        def step(time: Array, state: Any) -> Any:
            return env.advance(jax.random.key(0), state, actions[time], params)[0]

        last = jax.lax.fori_loop(0, length, step, env.start_on(task))
        return env.advance(jax.random.key(0), last, Action.REPAIR, params)[1].info["unscored"]

    length = jnp.minimum((actions > 0).sum(axis=1).max(), params.max_timesteps - 1)
    return jax.vmap(play)(tasks, actions)


def on_foot(level: str, tasks: FactoryTask, blueprints: np.ndarray) -> np.ndarray:
    """The builder's actions, played in the embodied game up to the level's time limit."""
    _, params = factoriax.make_factory(level, "embodied")
    actions = np.zeros((len(blueprints), 2048), np.int32)
    for row, blueprint in enumerate(blueprints):
        own = (build(tasks.at(row), blueprint) or [])[:-1]
        actions[row, : len(own)] = own
    built = jax.device_get(_played(tasks.framed(CANVAS), actions, params))
    return np.asarray(score_of(rates(built, built.start), built.par, FACTORY_LEVELS[level].capped))


def save_designs(tasks: FactoryTask, blueprints: np.ndarray, works: np.ndarray, path: Path) -> None:
    """In rows of five. One that does not work has a red frame."""
    world, images = jax.jit(FactoryTask.world), []
    for row, blueprint in enumerate(blueprints):
        image = Image.fromarray(rgb(world(tasks.at(row), blueprint), 18))
        images.append(np.array(ImageOps.expand(image, 4, "white" if works[row] else "red")))
    rows = [np.hstack(images[at : at + 5]) for at in range(0, len(images), 5)]
    Image.fromarray(np.vstack(rows)).quantize(128, Image.Quantize.FASTOCTREE).save(path)
