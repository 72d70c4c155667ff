"""Hyperparameters that change over a run."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.common.settings import bounded, parse
from factoriax.errors import InputError, UnknownNameError
from factoriax.trainer.loop.algorithm import Algorithm
from factoriax.trainer.plugins import blamed, require_shapes

Factor = Callable[[Array], ArrayLike]  # of the environment steps so far, as an Optax schedule is
_ONE_NUMBER = jax.ShapeDtypeStruct((), jnp.float32)


@dataclasses.dataclass(frozen=True)
class Schedule:
    """The settings `agent.schedules.NAME.*`: how a hyperparameter moves away from its own value.

    Attributes:
        shape: The path from the hyperparameter's value to `end`. `constant` stays at the value.
        end: The value at the end of the budget.
        warmup: The share of the budget in which it first rises in a line from 0.
    """

    shape: Literal["constant", "linear", "cosine"] = "linear"
    end: float = 0.0
    warmup: float = bounded(0.0, 0, 0.99)

    def at(self, peak: ArrayLike, progress: Array) -> Array:
        """Return the value after this share of the budget, for a hyperparameter set to `peak`."""
        done = jnp.clip((progress - self.warmup) / (1 - self.warmup), 0, 1)
        moved = {"constant": 0 * done, "linear": done, "cosine": (1 - jnp.cos(jnp.pi * done)) / 2}
        rising = jnp.minimum(progress / self.warmup, 1) if self.warmup else 1
        return jnp.asarray(rising * (peak + (self.end - peak) * moved[self.shape]))


def checked_schedules(algorithm: Algorithm) -> dict[str, Schedule | Factor]:
    """Return `agent.schedules` with each entry parsed, and without those that are null.

    Raises:
        InputError: If an entry names no hyperparameter, or could take it out of its range.
    """
    checked: dict[str, Schedule | Factor] = {}
    ranges = _ranges(algorithm)
    for name, given in algorithm.schedules.items():
        key = f"agent.schedules.{name}"
        if name not in ranges:
            raise UnknownNameError.among("hyperparameter in agent.schedules", name, ranges)
        if callable(given):
            with blamed(given):
                factor = jax.eval_shape(functools.partial(_factor, given), _ONE_NUMBER)
                require_shapes(f"The factor of {key}", factor, _ONE_NUMBER)
            checked[name] = given
        elif given is not None:
            checked[name] = schedule = parse(Schedule, given, f"{key}.")
            _check_end(schedule, key, "end" in given, *ranges[name])
    return checked


def _factor(schedule: Factor, steps: Array) -> Array:
    return jnp.asarray(schedule(steps), jnp.float32)


def _check_end(schedule: Schedule, key: str, is_given: bool, lowest: float, highest: float) -> None:
    if is_given and schedule.shape == "constant":
        raise InputError(f"{key}.end has no effect on a constant. Choose linear or cosine.")
    if schedule.shape != "constant" and not lowest <= schedule.end <= highest:
        raise InputError(f"{key}.end must be from {lowest} to {highest}, not {schedule.end}.")


def scheduled_values(algorithm: Algorithm, updates: Array, progress: Array) -> dict[str, Array]:
    """Return the present value of each hyperparameter that has a schedule.

    Args:
        algorithm: One member's, whose `schedules` are those of `checked_schedules`.
        updates: The number of updates so far.
        progress: The share of the budget that has been used, which never falls.
    """
    steps = jnp.float32(updates) * float(algorithm.steps_per_update)  # they may pass 2**31
    values, ranges = {}, _ranges(algorithm)
    for name, schedule in algorithm.schedules.items():
        peak = getattr(algorithm, name)
        if isinstance(schedule, Schedule):
            value = schedule.at(peak, progress)
        else:
            value = peak * _factor(schedule, steps)
        values[name] = jnp.clip(value, *ranges[name])
    return values


def _ranges(algorithm: Algorithm) -> dict[str, tuple[float, float]]:
    """Return the lowest and the highest value of each hyperparameter."""
    limits = {f.name: f.metadata for f in dataclasses.fields(algorithm) if f.metadata.get("traced")}
    return {
        name: (limit["ge"], math.inf if limit["le"] is None else limit["le"])
        for name, limit in limits.items()
    }
