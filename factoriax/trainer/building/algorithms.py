"""The algorithm that a config's `agent` section describes.

The built-in algorithms, bonuses and starts are found by their dotted paths, as a user's are.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any

from factoriax.errors import InputError
from factoriax.trainer.config.agent import parse_agent
from factoriax.trainer.config.schema import Config
from factoriax.trainer.features.vocabulary import Vocabulary
from factoriax.trainer.host.process import say
from factoriax.trainer.loop.algorithm import Algorithm, Bonus, Spec, shows_blueprint
from factoriax.trainer.loop.starts import SideBySide
from factoriax.trainer.loop.tasks import Task, share_out
from factoriax.trainer.plugins import import_target, name_of, refusing

_BONUSES = {
    "rnd": "factoriax.agents.bonuses.RandomNetworkDistillation",
    "records": "factoriax.agents.bonuses.Records",
}
_CURRICULUM = "factoriax.agents.starts.Curriculum"
_MAX_UPDATES = 2**31 - 1


def hyperparameter_names(algorithm: Algorithm) -> list[str]:
    return [f.name for f in dataclasses.fields(algorithm) if f.metadata.get("traced")]


def build_algorithm(config: Config) -> Algorithm:
    """With the bonus and the curriculum that it names. It has yet to be bound."""
    algorithm = parse_agent(config.agent)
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
        return Spec(obs, env.num_actions, env.view(params), blueprint=shows_blueprint(env, obs))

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
