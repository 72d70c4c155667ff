"""When the host takes over from the compiled loop. All of it is counted in updates."""

from typing import Any

from factoriax.agents.population import MAX_CHUNK
from factoriax.runs.schema import Config

_ROWS = 100
_MAX_STEPS_PER_ROW = 1_000_000
_VALIDATIONS = 10
_TRAINING_PER_VALIDATION_STEP = 5


class Schedule:
    def __init__(self, config: Config, params: Any) -> None:
        self.budget = config.budget
        episode_steps = int(getattr(params, "max_timesteps", 0)) * config.eval.episodes
        validation = max(
            config.total_steps // _VALIDATIONS, _TRAINING_PER_VALIDATION_STEP * episode_steps
        )
        steps = {
            "log": config.log.every_steps or min(config.total_steps // _ROWS, _MAX_STEPS_PER_ROW),
            "validate": config.eval.every_steps or validation,
            "replay": config.replay.every_steps,
            "checkpoint": config.checkpoint.every_steps,
        }
        size = config.agent.steps_per_update
        self._every = {event: max(1, n // size) for event, n in steps.items() if n is not None}

    def chunk(self, done: int) -> int:
        """The updates to run before anything is due."""
        waits = [every - done % every for every in self._every.values()]
        return min(*waits, self.budget - done, MAX_CHUNK)

    def due(self, event: str, done: int) -> bool:
        """The end of the budget brings every event but the replay, which is made anyway."""
        if done == self.budget:
            return event != "replay"
        return event in self._every and done % self._every[event] == 0
