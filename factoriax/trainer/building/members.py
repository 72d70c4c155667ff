"""The members of a run: their seeds, their settings from lists or a sample, and their rank."""

import dataclasses
import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from factoriax.common.settings import convert, flatten
from factoriax.errors import InputError, UnknownNameError
from factoriax.trainer.building.algorithms import hyperparameter_names, numeric_arguments
from factoriax.trainer.config.agent import completed
from factoriax.trainer.config.schema import MAX_MEMBERS, Config, MembersConfig
from factoriax.trainer.loop.algorithm import Algorithm
from factoriax.trainer.loop.state import Hyperparameters

# No float32 has an asinh above 90, so no score is worth one success in a million episodes.
_SCORE_WEIGHT = 1e-8
_KINDS = ("grid", "sample", "each")  # the sections under `members` that list values


class Member(NamedTuple):
    """Its seed is its name. It trains as a single run with this seed and these overrides would."""

    seed: int
    settings: dict[str, float]


def members_of(config: Config) -> list[Member]:
    """Return each point of the grid, crossed with each listed point, sample and seed."""
    listed = {kind: _listed(config, kind) for kind in _KINDS}
    for one, other in itertools.combinations(_KINDS, 2):
        if both := listed[one].keys() & listed[other].keys():
            raise InputError(f"{min(both)} is in both members.{one} and members.{other}.")
    grid, ranges, each = listed.values()
    if len({len(values) for values in each.values()}) > 1:
        raise InputError("The lists in members.each must be of one length.")
    rows = [dict(zip(each, row, strict=True)) for row in zip(*each.values(), strict=True)] or [{}]
    if not ranges and config.members.samples != MembersConfig.samples:
        raise InputError("members.samples needs ranges to draw from, in members.sample.")
    draws = config.members.samples if ranges else 1
    count = math.prod(map(len, grid.values())) * len(rows) * draws * config.num_seeds
    if count > MAX_MEMBERS:
        raise InputError(
            f"A run has at most {MAX_MEMBERS} members, and these settings give {count}."
        )
    random = np.random.RandomState(config.seed)  # its stream is the same in every NumPy
    samples = [{key: _draw(random, *ends) for key, ends in ranges.items()} for _ in range(draws)]
    points = [dict(zip(grid, point, strict=True)) for point in itertools.product(*grid.values())]
    crossed = itertools.product(points, rows, samples, range(config.num_seeds))
    settings = [point | row | sample for point, row, sample, _ in crossed]
    return [Member(config.seed + index, chosen) for index, chosen in enumerate(settings)]


def check_members(config: Config, algorithm: Algorithm) -> None:
    """Refuse a setting that members cannot differ in, or a value outside its range."""
    names = *hyperparameter_names(algorithm), *numeric_arguments(algorithm)
    choices = [f"agent.{name}" for name in names]
    choices += [f"reward.terms.{name}.weight" for name in config.reward.terms]
    for kind in _KINDS:
        for key, values in _listed(config, kind).items():
            if key not in choices:
                raise UnknownNameError.among(f"setting for members.{kind}", key, choices)
            for number in values if key.startswith("agent.") else ():
                try:
                    completed(_with_numbers(config.agent, {key: number}))
                except InputError as error:
                    raise InputError(f"In members.{kind}, {error}") from None


def _listed(config: Config, kind: str) -> dict[str, tuple[float, ...]]:
    """Return the numbers that one of the sections under `members` lists for each key."""
    listed = {}
    for key, values in flatten(getattr(config.members, kind)).items():
        listed[key] = numbers = convert(tuple[float, ...], values, f"members.{kind}.{key}")
        if not numbers or (kind == "sample" and (len(numbers) != 2 or numbers[0] > numbers[1])):
            wanted = "[lowest,highest]" if kind == "sample" else "one or more values"
            raise InputError(f"members.{kind}.{key} must list {wanted}.")
    return listed


def _draw(random: np.random.RandomState, lowest: float, highest: float) -> float:
    """Draw to four digits: on a log scale if the range is positive and spans a factor of ten."""
    if lowest > 0 and highest >= 10 * lowest:
        return float(f"{math.exp(random.uniform(math.log(lowest), math.log(highest))):.4g}")
    return float(f"{random.uniform(lowest, highest):.4g}")


def swept_terms(config: Config) -> list[str]:
    """Return the reward's terms whose weights differ by member. The environment gives them 1."""
    keys = {key for kind in _KINDS for key in flatten(getattr(config.members, kind))}
    return [name for name in config.reward.terms if f"reward.terms.{name}.weight" in keys]


def value_of(objective: str, metrics: Mapping[str, Any]) -> float:
    """Return the number by which an evaluation ranks policies, members and a sweep's jobs."""
    if objective == "success_then_score":
        return float(metrics["success_rate"] + _SCORE_WEIGHT * math.asinh(metrics["score"]))
    return float(metrics[objective])


def ranked(objectives: dict[int, float]) -> list[int]:
    """Return the seeds from best to worst. Of equals, the earlier one comes first."""
    return sorted(objectives, key=lambda seed: -objectives[seed])


def alone(config: Config, member: Member) -> Config:
    """Return the settings of the single run that trains as this member does."""
    chosen, terms = member.settings, dict(config.reward.terms)
    for name in swept_terms(config):
        spec = terms[name] if isinstance(terms[name], dict) else {}
        terms[name] = spec | {"weight": chosen[f"reward.terms.{name}.weight"]}
    return dataclasses.replace(
        config,
        seed=member.seed,
        num_seeds=1,
        members=MembersConfig(),
        agent=_with_numbers(config.agent, chosen),
        reward=dataclasses.replace(config.reward, terms=terms),
    )


def _with_numbers(agent: Mapping[str, Any], chosen: Mapping[str, float]) -> dict[str, Any]:
    """Return the `agent` section with those of a member's settings that belong to it."""
    section = dict(agent)
    for key, number in chosen.items():
        group, name, *argument = key.split(".")
        if group == "agent":
            section[name] = section[name] | {argument[0]: number} if argument else number
    return section


def hyperparameters_of(config: Config, algorithm: Algorithm) -> Hyperparameters:
    """Return the members' traced settings, each as an array with a value for every member."""
    members, names = members_of(config), hyperparameter_names(algorithm)

    def column(key: str, default: float | None) -> Any:
        values = [member.settings.get(key, default) for member in members]
        if None in values:
            raise InputError(f"{key} is a hyperparameter, so it must be a number and not null.")
        return np.array(values, np.float32)

    swept = [key for key in numeric_arguments(algorithm) if f"agent.{key}" in members[0].settings]
    defaults = {name: getattr(algorithm, name) for name in names} | dict.fromkeys(swept)
    return Hyperparameters(
        agent={name: column(f"agent.{name}", default) for name, default in defaults.items()},
        term_weights={
            name: column(f"reward.terms.{name}.weight", 1) for name in swept_terms(config)
        },
    )
