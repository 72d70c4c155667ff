"""When the host takes over from the compiled loop. All of it is counted in updates."""

import bisect
import math
from collections.abc import Sequence
from typing import Any

from factoriax.trainer.config.schema import Config
from factoriax.trainer.host.process import say
from factoriax.trainer.loop.tasks import Task

_MAX_CHUNK = 16  # updates; a signal waits for the end of a chunk
_ROWS = 100
_MAX_STEPS_PER_ROW = 1_000_000
_FEWEST_VALIDATIONS, _MOST_VALIDATIONS = 5, 10
_TRAINING_PER_VALIDATION_STEP = 5
_CHEAP_STEPS = 16_000  # of one validation, whatever the budget
# With a target, validations are small and come each time that the steps have grown by a tenth.
_EPISODES_TO_TARGET, _GROWTH = 64, 0.1
_CPU_BLOCK, _ACCELERATOR_BLOCK = 32, 1024  # episodes that a device plays at once


def _time_limit(tasks: Sequence[Task]) -> int:
    """The most steps that one episode of each level takes. An unknown limit counts as 0."""
    return sum(task.env.time_limit(task.params) or 0 for task in tasks)


def _affordable_interval(config: Config, tasks: Sequence[Task], episodes: int) -> int:
    cost = _TRAINING_PER_VALIDATION_STEP * _time_limit(tasks) * episodes
    return max(config.total_steps // _MOST_VALIDATIONS, cost)


def _validates_too_rarely(config: Config, tasks: Sequence[Task]) -> bool:
    """Whether the budget affords too few validations that are as large as the evaluation."""
    interval = _affordable_interval(config, tasks, config.eval.episodes)
    return config.eval.every_steps is None and interval > config.total_steps // _FEWEST_VALIDATIONS


def _watches_target(config: Config) -> bool:
    return config.stop.target is not None and config.eval.every_steps is None


def _updates_to_validate_at(config: Config, tasks: Sequence[Task]) -> list[int]:
    """Return when a run that has a target validates. Their number grows as the budget's logarithm.

    They are laid out in steps, so that runs with different batches validate at nearly the same.
    A step of validation costs about a fifth of one of training, which sets the least interval.
    """
    played = _time_limit(tasks) * validation_episodes(config, tasks)
    least = max(min(played // 2, config.total_steps // _MOST_VALIDATIONS), 1)
    steps = [least]
    while steps[-1] < config.total_steps:
        steps.append(steps[-1] + max(least, int(_GROWTH * steps[-1])))
    return sorted({math.ceil(mark / config.steps_per_update) for mark in steps})


def validation_episodes(config: Config, tasks: Sequence[Task]) -> int:
    if _watches_target(config):
        return min(config.eval.episodes, _EPISODES_TO_TARGET)
    if not _validates_too_rarely(config, tasks):
        return config.eval.episodes
    steps = config.total_steps // (_MOST_VALIDATIONS * _TRAINING_PER_VALIDATION_STEP)
    blocks = max(steps, _CHEAP_STEPS) // (_time_limit(tasks) * _CPU_BLOCK)
    return min(config.eval.episodes, max(blocks, 1) * _CPU_BLOCK)


def note_smaller_validations(config: Config, tasks: Sequence[Task]) -> None:
    """Tell the user if a validation plays fewer episodes than `eval.episodes`."""
    episodes = validation_episodes(config, tasks)
    if episodes < config.eval.episodes and _watches_target(config):
        say(
            f"Note: a validation plays {episodes} episodes. If it reaches {config.stop.target:g}, "
            f"{config.eval.episodes} new ones must confirm that."
        )
    elif episodes < config.eval.episodes:
        say(
            f"Note: to suit this budget, a validation plays {episodes} episodes, and only the "
            f"final evaluation {config.eval.episodes}. With eval.every_steps, each plays them all."
        )


def episodes_per_block(episodes: int, device: Any) -> int:
    return min(episodes, _CPU_BLOCK if device.platform == "cpu" else _ACCELERATOR_BLOCK)


class Schedule:
    def __init__(self, config: Config, tasks: Sequence[Task]) -> None:
        self.budget, total, size = config.budget, config.total_steps, config.steps_per_update
        full = _affordable_interval(config, tasks, config.eval.episodes)
        steps = {
            "log": config.log.every_steps or min(total // _ROWS, _MAX_STEPS_PER_ROW),
            "validate": config.eval.every_steps or full,
            "replay": config.replay.every_steps,
            "checkpoint": config.checkpoint.every_steps,
        }
        every = {event: max(1, n // size) for event, n in steps.items() if n is not None}
        self._validations: list[int] = []  # where they come at no one interval
        if _watches_target(config):
            del every["validate"]
            self._validations = _updates_to_validate_at(config, tasks)
        elif _validates_too_rarely(config, tasks):
            smaller = _affordable_interval(config, tasks, validation_episodes(config, tasks))
            rows = min(smaller, total // _FEWEST_VALIDATIONS) // (size * every["log"])
            every["validate"] = max(rows, 1) * every["log"]  # it splits no row
        self._intervals = every

    def chunk(self, done: int) -> int:
        """The updates to run before anything is due."""
        waits = [every - done % every for every in self._intervals.values()]
        following = bisect.bisect_right(self._validations, done)
        waits += [update - done for update in self._validations[following : following + 1]]
        return min(_MAX_CHUNK, self.budget - done, *waits)

    def due(self, event: str, done: int, stopping: bool = False) -> bool:
        """The end of a run brings every event but the replay, which is made anyway."""
        if stopping or done >= self.budget:
            return event != "replay"
        if event == "validate" and self._validations:
            return done in self._validations
        return event in self._intervals and done % self._intervals[event] == 0
