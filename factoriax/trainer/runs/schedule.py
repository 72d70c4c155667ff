"""When the host takes over from the compiled loop. All of it is counted in updates."""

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


def validation_episodes(config: Config, tasks: Sequence[Task]) -> int:
    if not _validates_too_rarely(config, tasks):
        return config.eval.episodes
    steps = config.total_steps // (_MOST_VALIDATIONS * _TRAINING_PER_VALIDATION_STEP)
    blocks = max(steps, _CHEAP_STEPS) // (_time_limit(tasks) * _CPU_BLOCK)
    return min(config.eval.episodes, max(blocks, 1) * _CPU_BLOCK)


def note_smaller_validations(config: Config, tasks: Sequence[Task]) -> None:
    """Tell the user if a validation plays fewer episodes than `eval.episodes`."""
    if (episodes := validation_episodes(config, tasks)) < config.eval.episodes:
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
        if _validates_too_rarely(config, tasks):
            smaller = _affordable_interval(config, tasks, validation_episodes(config, tasks))
            rows = min(smaller, total // _FEWEST_VALIDATIONS) // (size * every["log"])
            every["validate"] = max(rows, 1) * every["log"]  # it splits no row
        self._intervals = every

    def chunk(self, done: int) -> int:
        """The updates to run before anything is due."""
        waits = [every - done % every for every in self._intervals.values()]
        return min(_MAX_CHUNK, self.budget - done, *waits)

    def due(self, event: str, done: int) -> bool:
        """The end of the budget brings every event but the replay, which is made anyway."""
        if done >= self.budget:
            return event != "replay"
        return event in self._intervals and done % self._intervals[event] == 0
