"""The algorithm that a config's `agent` section describes.

The built-in algorithms, bonuses and starts are found by their dotted paths, as a user's are.
"""

import contextlib
import dataclasses
import inspect
import typing
from collections.abc import Mapping, Sequence
from typing import Any

import flax.linen as nn

from factoriax.config.schema import Config
from factoriax.errors import InputError
from factoriax.features import Vocabulary
from factoriax.host.process import say
from factoriax.plugins import TARGET, blamed, import_target, instantiate, name_of, refusing
from factoriax.settings import parse
from factoriax.training import Algorithm, Bonus, Spec, Starts
from factoriax.training.starts import SideBySide
from factoriax.training.tasks import Task, share_out

PPO = "factoriax.agents.PPO"
_BONUSES = {
    "rnd": "factoriax.agents.bonuses.RandomNetworkDistillation",
    "records": "factoriax.agents.bonuses.Records",
}
_CURRICULUM = "factoriax.agents.starts.Curriculum"
_MAX_UPDATES = 2**31 - 1


def algorithm_class(target: object) -> type[Algorithm]:
    cls = import_target(target, "agent")
    if not (inspect.isclass(cls) and issubclass(cls, Algorithm)):
        raise InputError(f"{target} must be a subclass of factoriax.training.Algorithm.")
    if inspect.isabstract(cls):
        raise InputError(f"{target} lacks {' and '.join(sorted(cls.__abstractmethods__))}.")
    if inspect.get_annotations(cls) and "__dataclass_fields__" not in vars(cls):
        raise InputError(f"{target} needs @dataclasses.dataclass(frozen=True), for its settings.")
    return cls


def hyperparameter_names(algorithm: Algorithm) -> list[str]:
    return [f.name for f in dataclasses.fields(algorithm) if f.metadata.get("traced")]


def _parsed(agent: Mapping[str, Any]) -> Algorithm:
    cls = algorithm_class(agent[TARGET])
    settings = {key: value for key, value in agent.items() if key != TARGET}
    with blamed(cls):
        return parse(cls, _with_linen(cls, instantiate(settings, "agent")), "agent.")


def _with_linen(cls: type[Algorithm], settings: dict[str, Any]) -> dict[str, Any]:
    """A setting that takes a Linen module takes an NNX one too."""
    for name, hint in typing.get_type_hints(cls).items():
        value, takes_linen = settings.get(name), nn.Module in (hint, *typing.get_args(hint))
        if takes_linen and callable(value) and not isinstance(value, nn.Module):
            from factoriax.building.nnx_modules import as_linen  # NNX is slow to import

            settings[name] = as_linen(value, f"agent.{name}")
    return settings


def completed(agent: Mapping[str, Any]) -> dict[str, Any]:
    """Checked, and with every default spelled out that is plain data."""
    algorithm = _parsed(agent)
    found = {TARGET: agent[TARGET]}
    for name in (field.name for field in dataclasses.fields(algorithm) if field.init):
        if _names_code(agent.get(name)):
            found[name] = agent[name]
            continue
        with contextlib.suppress(TypeError):  # a default that is an object stays in the code
            found[name] = _plain(getattr(algorithm, name))
    return found


def _names_code(data: Any) -> bool:
    if isinstance(data, Mapping):
        return TARGET in data or any(map(_names_code, data.values()))
    return isinstance(data, list | tuple) and any(map(_names_code, data))


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, nn.Module | Bonus | Starts):
        value = vars(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise TypeError


def build_algorithm(config: Config) -> Algorithm:
    """With the bonus and the curriculum that it names. It has yet to be bound."""
    algorithm = _parsed(config.agent)
    parts: dict[str, Any] = {}
    if isinstance(algorithm.bonus, str) and algorithm.bonus in _BONUSES:
        parts["bonus"] = import_target(_BONUSES[algorithm.bonus], "bonus")()
    kind = type(algorithm.bonus)
    if issubclass(kind, Bonus) and (kind.step, kind.update) == (Bonus.step, Bonus.update):
        raise InputError(f"{name_of(kind)} would pay nothing: give it a method step or update.")
    if algorithm.curriculum.source != "none":
        curriculum = import_target(_CURRICULUM, "curriculum")(algorithm.curriculum)
        parts["starts"] = (
            SideBySide(curriculum, algorithm.starts) if algorithm.starts else curriculum
        )
    return dataclasses.replace(algorithm, **parts)


def bound(algorithm: Algorithm, tasks: Sequence[Task], vocabulary: Vocabulary | None) -> Algorithm:
    """Told about these levels."""
    return algorithm.bind(dataclasses.replace(common_spec(tasks), vocabulary=vocabulary))


def common_spec(tasks: Sequence[Task]) -> Spec:
    """Their observations must have one shape."""

    def spec_of(task: Task) -> Spec:
        env, params = task.env, task.params
        obs, _ = env.shapes(params)
        return Spec(obs, env.num_actions, env.view(params))

    first, *others = map(spec_of, tasks)
    for task, spec in zip(tasks[1:], others, strict=True):
        if spec != first:
            raise InputError(
                f"{tasks[0].env.name} and {task.env.name} have observations of different shapes. "
                "Give them one local view, as in observation=x_ray_local observation.radius=7."
            )
    return first


def check_levels(algorithm: Algorithm, tasks: Sequence[Task]) -> None:
    """Refuses a level that lacks what the algorithm, its bonus or its starts need."""
    checks = [algorithm.check_env]
    checks += [algorithm.bonus.check] if isinstance(algorithm.bonus, Bonus) else []
    checks += [algorithm.starts.check] if algorithm.starts is not None else []
    for check in checks:
        with refusing(check):
            for task in tasks:
                check(task.env)


def check_sizes(config: Config, algorithm: Algorithm, tasks: Sequence[Task], devices: int) -> None:
    """Refuses sizes that cannot work on this many devices."""
    size = algorithm.num_envs
    if size % devices:
        choices = ", ".join(str(n) for n in range(1, min(size, 64) + 1) if size % n == 0)
        raise InputError(
            f"agent.num_envs={size} does not divide between {devices} devices. "
            f"Use a multiple of {devices}, or set devices to one of: {choices}."
        )
    share_out(tasks, size // devices)
    with refusing(algorithm.check):
        algorithm.check(devices)
    if not 1 <= config.budget <= _MAX_UPDATES:
        raise InputError(
            f"total_steps={config.total_steps} must be from one update (agent.num_envs={size} x "
            f"agent.rollout_steps={algorithm.rollout_steps} = {algorithm.steps_per_update:,} "
            f"steps) to {_MAX_UPDATES:,} updates."
        )


def warn_of_unused(algorithm: Algorithm) -> None:
    """Of the settings that are not at their defaults, and that the others leave with no effect."""
    defaults = {field.name: field.default for field in dataclasses.fields(algorithm)}
    for name, reason in algorithm.unused_settings().items():
        if getattr(algorithm, name) != defaults[name]:
            say(f"Warning: agent.{name} is ignored, since {reason}.")
