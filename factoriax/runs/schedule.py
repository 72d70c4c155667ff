"""When the host takes over from the compiled loop. All of it is counted in updates."""

from typing import Any

from factoriax.agents.population import MAX_CHUNK
from factoriax.runs.schema import Config

_ROWS = 100
_MAX_STEPS_PER_ROW = 1_000_000
_FEWEST_VALIDATIONS, _MOST_VALIDATIONS = 5, 10
_TRAINING_PER_VALIDATION_STEP = 5
_CHEAPER_THAN_A_COMPILE = 80_000  # steps of one validation; fewer episodes need another program
_FEWEST_EPISODES = 16


def _time_limit(params: Any) -> int:
    return int(getattr(params, "max_timesteps", 0))


def _affordable_interval(config: Config, params: Any, episodes: int) -> int:
    cost = _TRAINING_PER_VALIDATION_STEP * _time_limit(params) * episodes
    return max(config.total_steps // _MOST_VALIDATIONS, cost)


def _validates_too_rarely(config: Config, params: Any) -> bool:
    """Whether the budget affords too few validations that are as large as the evaluation."""
    interval = _affordable_interval(config, params, config.eval.episodes)
    return config.eval.every_steps is None and interval > config.total_steps // _FEWEST_VALIDATIONS


def validation_episodes(config: Config, params: Any) -> int:
    if not _validates_too_rarely(config, params):
        return config.eval.episodes
    steps = config.total_steps // (_MOST_VALIDATIONS * _TRAINING_PER_VALIDATION_STEP)
    affordable = max(steps, _CHEAPER_THAN_A_COMPILE) // _time_limit(params)
    return min(config.eval.episodes, max(affordable, _FEWEST_EPISODES))


class Schedule:
    def __init__(self, config: Config, params: Any) -> None:
        self.budget, total, size = config.budget, config.total_steps, config.agent.steps_per_update
        full = _affordable_interval(config, params, config.eval.episodes)
        steps = {
            "log": config.log.every_steps or min(total // _ROWS, _MAX_STEPS_PER_ROW),
            "validate": config.eval.every_steps or full,
            "replay": config.replay.every_steps,
            "checkpoint": config.checkpoint.every_steps,
        }
        every = {event: max(1, n // size) for event, n in steps.items() if n is not None}
        self._intervals = list(every.items())
        if _validates_too_rarely(config, params):
            smaller = _affordable_interval(config, params, validation_episodes(config, params))
            rows = min(smaller, total // _FEWEST_VALIDATIONS) // (size * every["log"])
            self._intervals.append(("validate", max(rows, 1) * every["log"]))  # it splits no row

    def chunk(self, done: int) -> int:
        """The updates to run before anything is due."""
        waits = [every - done % every for _, every in self._intervals]
        return min(MAX_CHUNK, self.budget - done, *waits)

    def due(self, event: str, done: int) -> bool:
        """The end of the budget brings every event but the replay, which is made anyway."""
        if done >= self.budget:
            return event != "replay"
        return any(done % every == 0 for name, every in self._intervals if name == event)
