"""The benchmark's work on the reference, Craftax-Classic and NAVIX, through their public calls.

With no arguments it is a worker. With `GAME SETTINGS FOLDER`, it trains the textbook PPO.
"""

import functools
import importlib
import json
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from measuring.serving import Batch, Work, log_rows, random_play, serve
from measuring.textbook_ppo import textbook_ppo

_ACTIONS = 87
Game = tuple[Callable[[int], Batch], int]  # what builds a batch, and the number of actions


def _batched(reset: Any, step: Any, params: Any, batch: int) -> Batch:
    """The start of a batch, and its step, from gymnax-style functions of one episode."""

    def step_all(key: Array, state: Any, actions: Array) -> Any:
        return jax.vmap(step, (0, 0, 0, None))(jax.random.split(key, batch), state, actions, params)

    keys = jax.random.split(jax.random.key(0), batch)
    return jax.jit(jax.vmap(reset, (0, None)))(keys, params), step_all


def _reference(name: str) -> tuple[Any, Any]:
    if name == "Mining-v1":
        env, params = importlib.import_module("factoriax.engine.envs.mining").mining()
        wrappers = importlib.import_module("factoriax.engine.envs.wrappers")
        return wrappers.AutoResetWrapper(env, resample=True), params
    env, params = importlib.import_module("factoriax.make").env_from_name(name)
    return env, params


def _craftax() -> Game:
    """With its optimistic resets left out in its favour: no episode is reset at all."""
    make = importlib.import_module("craftax.craftax_env").make_craftax_env_from_name
    env = make("Craftax-Classic-Symbolic-v1", auto_reset=False)
    params = env.default_params
    return functools.partial(_batched, env.reset, env.step, params), env.action_space(params).n


def _navix() -> Game:
    env = importlib.import_module("navix").make("Navix-DoorKey-8x8-v0")

    def step(_key: Array, state: Any, actions: Array) -> tuple[Array, Any, Array, Array]:
        state = jax.vmap(env.step)(state, actions)
        return state.observation, state, state.reward, state.is_done()

    def build(size: int) -> Batch:
        first = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(0), size))
        return (first.observation, first), step

    return build, len(env.action_set)


def _game(name: str) -> Game:
    if other := {"Craftax-Classic": _craftax, "NAVIX DoorKey-8x8": _navix}.get(name):
        return other()
    env, params = _reference(name)
    return functools.partial(_batched, env.reset_env, env.step_env, params), _ACTIONS


def fresh(level: str, batch: int, chunks: int) -> Work:
    return random_play(*_game(level), batch, chunks)


def busy(factory: dict[str, Any], batch: int, chunks: int) -> Work:
    """EasyRocket with Rocket's recipes, and its map replaced by the given planes."""
    env, params = _reference("EasyRocket-v1")
    params = params.replace(recipe_table=_reference("Rocket-v1")[1].recipe_table)
    planes = {name: np.array(plane) for name, plane in factory.items()}
    y, x = np.nonzero(planes["machine"])
    entities = np.full(planes["machine"].shape, -1)
    entities[y, x] = np.arange(len(x))
    fields = {
        "map": planes["block"],
        "block_resources": planes["ore"],
        "machine_types": planes["machine"],
        "tile_entity": entities,
        "ent_x": x,
        "ent_y": y,
        "ent_type": planes["machine"][y, x],
        "ent_direction": planes["direction"][y, x],
        "ent_buf_type": planes["buffer_item"][y, x],
        "ent_buf_count": planes["buffer_count"][y, x],
        "ent_health": np.array(100),
        "player_positions": planes["player_position"],
    }

    def build(size: int) -> Batch:
        (obs, wrapped), step = _batched(env.reset_env, env.step_env, params, size)
        state = wrapped.env_state
        changes = {name: jnp.full_like(getattr(state, name), new) for name, new in fields.items()}
        return (obs, wrapped.replace(env_state=state.replace(**changes))), step

    return random_play(build, _ACTIONS, batch, chunks)


def train(game: str, settings_json: str, folder: str) -> None:
    settings = json.loads(settings_json)
    returns = textbook_ppo(*_game(game), settings)
    log_rows(returns, settings["num_envs"] * settings["rollout_steps"], folder)


if __name__ == "__main__":
    if sys.argv[1:]:
        train(*sys.argv[1:])
    else:
        serve({"fresh": fresh, "busy": busy})
