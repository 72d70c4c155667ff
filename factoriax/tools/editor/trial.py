"""Trying a level from the editor: playing it, or watching its factory run."""

from typing import ClassVar

from factoriax.game.engine.constants import Action
from factoriax.game.env.single import FactoriaxEnv
from factoriax.game.levels import Level
from factoriax.tools.play.modes import Mode, Playing, Watching


class Running(Playing):
    """The player waits, and the machines work."""

    KEYS: ClassVar = Watching.KEYS

    def handle(self, key: str) -> None:
        if key == "space":
            self.running = not self.running
        elif key == "right":
            self.game.step(Action.NOOP)
        elif key == "n":
            self.restart()


class Trials:
    """Keeps the last level's environment, so that trying it again compiles nothing."""

    def __init__(self) -> None:
        self._last: dict[bytes, FactoriaxEnv] = {}

    def start(self, text: bytes, level: Level, hands_off: bool) -> Mode:
        if text not in self._last:
            self._last = {text: FactoriaxEnv(level)}
        env = self._last[text]
        mode = (Running if hands_off else Playing)(env, env.default_params, 0, None)
        mode.running = hands_off
        return mode
