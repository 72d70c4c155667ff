"""The boxes that open over the editor: questions, and forms of numbers."""

import abc
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from factoriax.game.engine.constants import ItemType
from factoriax.game.engine.names import words
from factoriax.game.levels.files.yaml_goals import MAX_RATE_TICKS, MOST_WANTED
from factoriax.game.render.sheet import MARGIN, MUTED
from factoriax.tools.editor.goals import KINDS, Goal
from factoriax.tools.editor.panel import WARNING, Panel

_USUAL_TICKS = 20


class Dialog(abc.ABC):
    title: str
    width = 560

    @abc.abstractmethod
    def press(self, command: str) -> bool:
        """Whether the command closes the dialog."""

    @abc.abstractmethod
    def fill(self, panel: Panel) -> None: ...

    def panel(self) -> Panel:
        panel = Panel(self.width, 660)
        panel.write(self.title, size=17)
        panel.y += 32
        self.fill(panel)
        panel.image = panel.image.crop((0, 0, self.width, panel.y + MARGIN - 4))
        return panel


class Answer(NamedTuple):
    key: str
    label: str
    act: Callable[[], object]


@dataclasses.dataclass
class Question(Dialog):
    """With no answers, it only tells."""

    title: str
    text: Sequence[str]
    answers: Sequence[Answer] = ()

    def press(self, command: str) -> bool:
        for answer in self.answers:
            if command == answer.key:
                answer.act()
                return True
        return command == "escape" or (command == "return" and not self.answers)

    def fill(self, panel: Panel) -> None:
        for paragraph in self.text:
            panel.paragraph(paragraph)
            panel.y += 8
        for place, (key, label, _) in enumerate(self.answers):
            panel.button(key, label, place, 3, value=key.upper())
        panel.button("escape", "Cancel" if self.answers else "Close", 2, 3, value="Esc")
        panel.below()


@dataclasses.dataclass
class Number:
    value: int
    lowest: int
    highest: int
    icon: int | None = None


class Form(Dialog):
    """Whole numbers, by their labels. The first digit that is typed replaces the old value."""

    def __init__(
        self,
        title: str,
        advice: str,
        numbers: Mapping[str, Number],
        done: Callable[..., object],  # takes the values, in order
    ) -> None:
        self.title, self._advice, self._numbers, self._done = title, advice, dict(numbers), done
        self._focus, self._typing, self._problem = next(iter(numbers)), False, ""
        self._columns = 2 if len(numbers) <= 2 else 3
        self.width = 560 if len(numbers) <= 2 else 660

    def press(self, command: str) -> bool:
        labels, number = list(self._numbers), self._numbers[self._focus]
        if command.isdecimal():
            number.value = int(f"{number.value * self._typing}{command}"[:10])
            self._typing = True
        elif command == "backspace":
            number.value, self._typing = number.value // 10, True
        elif command in ("tab", "shift+tab"):
            place = labels.index(self._focus) + (1 if command == "tab" else -1)
            self._focus, self._typing = labels[place % len(labels)], False
        elif (label := command.removeprefix("number:")) in labels:
            self._focus, self._typing = label, False
        elif command == "return":
            return self._finish()
        return command == "escape"

    def _finish(self) -> bool:
        for label, number in self._numbers.items():
            if not number.lowest <= number.value <= number.highest:
                limits = f"{number.lowest:,} to {number.highest:,}"
                self._problem = f"{label.capitalize()} must be from {limits}."
                self._focus, self._typing = label, False
                return False
        self._done(*(number.value for number in self._numbers.values()))
        return True

    def fill(self, panel: Panel) -> None:
        for place, (label, number) in enumerate(self._numbers.items()):
            chosen = label == self._focus
            value = f"{number.value:,}" if number.value or chosen else ""
            where = place, self._columns
            panel.button(
                f"number:{label}", label, *where, value=value, icon=number.icon, chosen=chosen
            )
        panel.below(len(self._numbers), self._columns)
        panel.y += 4
        panel.paragraph(self._problem or self._advice, WARNING if self._problem else MUTED)
        panel.y += 8
        panel.button("return", "OK", self._columns - 2, self._columns, value="Enter")
        panel.button("escape", "Cancel", self._columns - 1, self._columns, value="Esc")
        panel.below()


class GoalForm(Form):
    def __init__(self, goal: Goal | None, done: Callable[[Goal], object]) -> None:
        advice = "Choose what is counted, and type the count."
        if goal is None:
            goal = Goal("holds", ItemType.IRON_ORE)
            advice += " This replaces the whole of the file's goal."
        numbers = {"Count": Number(goal.amount, 1, MOST_WANTED)}
        super().__init__("Goal", advice, numbers, lambda *_: done(self._goal))
        self.width, self._columns = 660, 3
        self._item, self._ticks = goal.item, Number(goal.ticks or _USUAL_TICKS, 1, MAX_RATE_TICKS)
        self._choose(goal.kind)

    def _choose(self, kind: str) -> None:
        self._kind, self._focus, self._typing, self._problem = kind, "Count", False, ""
        self._item = self._item if self._item in KINDS[kind] else KINDS[kind][0]
        self._numbers.pop("Ticks", None)
        if kind == "rate":
            self._numbers["Ticks"] = self._ticks

    @property
    def _goal(self) -> Goal:
        return Goal(self._kind, self._item, *(number.value for number in self._numbers.values()))

    def press(self, command: str) -> bool:
        what, _, name = command.partition(":")
        if what == "kind":
            self._choose(name)
        elif what == "item":
            self._item = ItemType[name.upper()]
        return super().press(command)

    def fill(self, panel: Panel) -> None:
        for place, kind in enumerate(KINDS):
            panel.button(f"kind:{kind}", kind, place, len(KINDS), chosen=kind == self._kind)
        panel.below()
        panel.y += 8
        for place, item in enumerate(KINDS[self._kind]):
            command = f"item:{item.name.lower()}"
            panel.button(command, words(item), place, 3, icon=item, chosen=item == self._item)
        panel.below(max(map(len, KINDS.values())), 3)  # so nothing moves
        panel.y += 6
        panel.paragraph(self._goal.sentence)
        panel.y += 6
        super().fill(panel)
