"""From a study's command to its search, and from a trial's values to the plan of its run."""

import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import hydra
from omegaconf import DictConfig
from optuna.distributions import CategoricalDistribution, check_distribution_compatibility

from factoriax.common.settings import flatten
from factoriax.errors import InputError, UnknownNameError
from factoriax.trainer.building.algorithms import bound, hyperparameter_names
from factoriax.trainer.command.study.launching import StudyConfig
from factoriax.trainer.command.study.space import (
    Search,
    Space,
    default_space,
    distribution_of,
    expression_of,
    held,
    widened,
)
from factoriax.trainer.command.sweeps.jobs import in_group, in_own_folder
from factoriax.trainer.config.composing import (
    CONFIG_NAME,
    Composed,
    Request,
    built_in,
    explained,
    from_hydra,
)
from factoriax.trainer.config.loading import resolve
from factoriax.trainer.config.overrides import as_hydra_takes_them, parsed
from factoriax.trainer.config.schema import Config, as_data
from factoriax.trainer.features.vocabulary import FULL_VOCABULARY
from factoriax.trainer.host.process import as_command
from factoriax.trainer.runs.planning import Plan, plan_in_any_folder, start_devices
from factoriax.trainer.runs.preparation import checked_devices


class Planner:
    """Makes the plans of one study's runs. Hydra must be running.

    Attributes:
        folder: The study's folder.
        base: The plan of the command with nothing searched, which has the level's defaults.
    """

    def __init__(self, request: Request, study: StudyConfig, job: DictConfig) -> None:
        self._request, self._study = request, study
        self.folder = Path(job.runtime.output_dir).parent
        listed = [f"{key}={value}" for key, value in flatten(study.params).items()]
        with explained():
            given = parsed([*as_hydra_takes_them(listed), *request.overrides])
        self._given = {one.key_or_group: one for one in given}  # the command has the last word
        self._fixed = [one for one in self._given.values() if not one.is_sweep_override()]
        if "hydra.sweep.subdir" in self._given:
            raise InputError("A study numbers its own folders, so it takes no hydra.sweep.subdir.")
        self._composed = self._compose([])
        self._device = start_devices(self._composed)
        self.base = plan_in_any_folder(resolve(self._composed, self._device))

    def search(self, stored: Space) -> Search:
        """Return what to search, given the distributions that the study's trials already have.

        Raises:
            InputError: If there is nothing to search, or the study cannot take a distribution.
        """
        swept = [one for one in self._given.values() if one.is_sweep_override()]
        asked = {one.get_key_element(): distribution_of(one) for one in swept}
        start = flatten(self._study.start)
        usual = {} if self._study.params else self._default_space()
        for key, distribution in usual.items():
            if isinstance(stored.get(key), CategoricalDistribution):
                usual[key] = stored[key]  # another device has other defaults, but choices must stay
            elif key in start:
                usual[key] = widened(distribution, start[key])
        if not (space := usual | asked):
            raise InputError("There is nothing to search. Add a key such as agent.lr=1e-3,3e-3.")
        for key in space.keys() & stored.keys():
            try:
                check_distribution_compatibility(stored[key], space[key])
            except ValueError:
                raise InputError(
                    f"This study has searched {key}={expression_of(stored[key])}, which cannot "
                    "change in this way. Use that, or another run_dir and study_name."
                ) from None
        return Search(space, self._first_point(space, start), frozenset(usual))

    def _default_space(self) -> Space:
        """Return the default space, less the keys that are set already or have no effect."""
        settings = self.base.settings
        space = default_space(settings, with_budget=self._study.cost is not None)
        taken = {*self._given, *self.base.members[0].settings}
        taken |= {key for key in space if settings.sets(key)}
        if "optimizer" not in self._composed.root.agent:  # choosing any agent counts as setting it
            taken -= {"agent.optimizer"} - self._given.keys()
        taken |= ignored_keys(self.base).keys()
        optimizer = self._given.get("agent.optimizer")
        varies = optimizer.is_sweep_override() if optimizer else "agent.optimizer" not in taken
        if varies and not settings.sets("agent.weight_decay"):  # some of the optimisers read it
            taken -= {"agent.weight_decay"} - self._given.keys()
        return {key: space[key] for key in space if key not in taken}

    def _first_point(self, space: Space, start: Mapping[str, Any]) -> dict[str, Any]:
        keys = {key.lstrip("+"): key for key in space}
        for key, value in start.items():
            if key not in keys:
                raise UnknownNameError.among("searched key in hydra.sweeper.start", key, keys)
            if held(space[keys[key]], value) is None:
                span = expression_of(space[keys[key]])
                raise InputError(f"hydra.sweeper.start.{key}={value} lies outside {span}.")
        settings = self.base.settings
        values = {**flatten(as_data(settings)), **settings.command.choices, **start}
        point = {keys[key]: held(space[keys[key]], values[key]) for key in keys if key in values}
        return {key: value for key, value in point.items() if value is not None}

    def _compose(self, words: Sequence[str]) -> Composed:
        fixed = [str(one.input_line) for one in self._fixed]
        words = [*fixed, *as_hydra_takes_them(words), "hydra.mode=MULTIRUN"]
        with explained():
            config = hydra.compose(self._request.config_name, words, return_hydra_config=True)
            return from_hydra(config, config.hydra, self._request.choices)

    def plan(self, words: Sequence[str]) -> tuple[Plan, Config]:
        """Return the plan of the command with these overrides too, and the settings it came from.

        Raises:
            InputError: If they do not fit together, or do not fit the devices.
        """
        config = in_group(resolve(self._compose(words), self._device), self.folder.name)
        checked_devices(plan := plan_in_any_folder(config))
        return plan, config

    @contextlib.contextmanager
    def placed(self, planned: tuple[Plan, Config], name: str, varied: Space) -> Iterator[Plan]:
        """Give a plan in the folder of this name, unless one beside it has the same settings."""
        (offered := self.folder / name).parent.mkdir(exist_ok=True)
        with in_own_folder(*planned, offered, {key.lstrip("+") for key in varied}) as plan:
            yield plan

    def command(self, words: Sequence[str]) -> str:
        """Return the line that makes a single run with these overrides too."""
        request, chosen = self._request, self._composed.hydra.runtime.choices.get("sweep")
        is_ours = request.config_name == CONFIG_NAME and (not chosen or built_in("sweep", chosen))
        left_out = ("run_dir", "sweep") if is_ours else ("run_dir",)  # a file may set any key
        kept = [
            str(one.input_line)
            for one in self._fixed
            if one.key_or_group not in left_out
            and (not one.is_hydra_override() or one.key_or_group == "hydra.searchpath")
        ]
        is_script = Path(sys.argv[0]).name == "train.py"
        line = ["python", sys.argv[0]] if is_script else ["factoriax-train"]
        line += ["--config-dir", str(request.config_dir)] if request.config_dir else []
        line += ["--config-name", request.config_name] * (request.config_name != CONFIG_NAME)
        return as_command([*line, *kept, *words, *([] if is_ours else ["hydra.mode=RUN"])])


def traced_keys(plan: Plan) -> set[str]:
    """Return the keys that need no compile of their own, and in which members can differ."""
    return {f"agent.{name}" for name in hyperparameter_names(plan.algorithm)}


def ignored_keys(plan: Plan) -> dict[str, str]:
    """Return the keys that have no effect beside the plan's other settings, each with why."""
    has_vocabulary = plan.algorithm.wanted_vocabulary and plan.tasks[0].env.level
    algorithm = bound(plan.algorithm, plan.tasks, FULL_VOCABULARY if has_vocabulary else None)
    return {f"agent.{name}": reason for name, reason in algorithm.unused_settings().items()}
