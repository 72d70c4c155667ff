"""What the keys, the buttons and the mouse do. Keys come by their pygame names, as in `ctrl+z`."""

import dataclasses
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from factoriax.errors import InputError
from factoriax.game.engine.constants import MAX_MAP_SIDE, MAX_ORE, STACK_LIMIT, STEP, Direction
from factoriax.game.engine.names import words
from factoriax.game.levels.files.nodes import ITEMS
from factoriax.game.levels.files.start import MAX_COUNT
from factoriax.tools.editor.brushes import CLOCKWISE, Brush, Stroke
from factoriax.tools.editor.dialogs import Answer, Dialog, Form, GoalForm, Number, Question
from factoriax.tools.editor.document import Document
from factoriax.tools.editor.draft import Draft, Spot, stacks
from factoriax.tools.editor.trial import Trials
from factoriax.tools.editor.view import SIDE, Point, View
from factoriax.tools.play.modes import Mode


class Editor:
    def __init__(self, document: Document) -> None:
        self.document, self.brush, self.view = document, Brush(), View(document.draft.size)
        self.dialog: Dialog | None = None
        self.pointer: Point = (-1, -1)  # in the view
        self.trial: Callable[[], Mode] | None = None  # asked for, and not yet started
        self.closed = False
        self._stroke: Stroke | None = None
        self._trials = Trials()
        if document.notes:
            self.dialog = Question("How the YAML will differ from the JSON", document.notes)

    @property
    def draft(self) -> Draft:
        return self.document.draft if self._stroke is None else self._stroke.draft

    @property
    def spot(self) -> Spot | None:
        """The tile under the mouse."""
        return None if self.dialog else self.view.spot_at(self.pointer)

    def begin_stroke(self, erasing: bool, shift: bool) -> None:
        self.end_stroke()
        if (spot := self.spot) is not None:
            brush = Brush("erase") if erasing else self.brush
            self._stroke = Stroke(self.draft, brush, spot, shift)

    def point_at(self, point: Point) -> None:
        self.pointer = point
        if self._stroke is not None:
            self._stroke.reach(self.view.nearest(point))

    def end_stroke(self) -> None:
        self.document.change(self.draft)
        self._stroke = None

    def press(self, command: str) -> None:
        self.end_stroke()
        dialog, self.dialog = self.dialog, None
        if dialog is None or command == "close":
            self._obey(command)
        elif not dialog.press(command):
            self.dialog = dialog
        if self.view.size != self.draft.size:
            self.view = View(self.draft.size)

    def _obey(self, command: str) -> None:
        match command.split(":"):
            case ["tool", tool]:
                self.brush = self.brush._replace(tool=tool)
            case ["r"]:
                self._turn()
            case ["ctrl+z"]:
                self.document.undo()
            case ["ctrl+y" | "ctrl+shift+z"]:
                self.document.redo()
            case ["ctrl+s"]:
                self._save(then_close=False)
            case ["ctrl+q" | "close"]:
                self._close()
            case ["p" | "space"]:
                self._try(hands_off=command == "space")
            case ["left" | "right" | "up" | "down"]:
                stride = max(1, SIDE // self.view.scale // 8)
                self.view.pan(*(stride * STEP[Direction[command.upper()]]).tolist())
            case ["+" | "=" | "-"]:
                self.view.zoom(command != "-", self.pointer if self.spot else (SIDE // 2,) * 2)
            case _:
                self.dialog = self._form(command)

    def _turn(self) -> None:
        if (spot := self.spot) is not None and (tile := self.draft.at(spot)).occupied:
            self.document.change(self.draft.with_tiles({spot: Brush("turn").on(tile)}))
        else:
            self.brush = self.brush._replace(facing=CLOCKWISE[self.brush.facing])

    def _set(self, **fields: Any) -> None:
        self.document.change(dataclasses.replace(self.draft, **fields))

    def _set_ore(self, ore: int) -> None:
        self.brush = self.brush._replace(ore=ore)

    def _set_inventory(self, *counts: int) -> None:
        self._set(inventory=stacks(dict(zip(ITEMS, counts, strict=True))))

    def _form(self, key: str) -> Dialog | None:
        draft = self.draft
        if key == "g":
            return GoalForm(draft.goal, lambda goal: self._set(goal=goal))
        if key == "i":
            held = dict(draft.inventory)
            numbers = {words(i): Number(held.get(i, 0), 0, int(STACK_LIMIT[i]), i) for i in ITEMS}
            advice = "Click an item and type its count. A player with its own inventory keeps that."
            return Form("Inventory", advice, numbers, self._set_inventory)
        if key == "m":
            width, height = (Number(side, 1, MAX_MAP_SIDE) for side in draft.size)
            advice = "The map grows or is cut on the right and at the bottom."
            numbers = {"Width": width, "Height": height}
            return Form(
                "Map size", advice, numbers, lambda *s: self._set(rows=draft.resized(*s).rows)
            )
        if key == "t":
            numbers = {"Steps": Number(draft.steps, 1, MAX_COUNT)}
            return Form("Time limit", "Type a number.", numbers, lambda n: self._set(steps=n))
        if key == "o":
            numbers = {"Ore": Number(self.brush.ore, 1, MAX_ORE)}
            return Form("Ore a tile", "For the ore that you paint next.", numbers, self._set_ore)
        return None

    def _refuse(self, title: str, error: Exception) -> None:
        """Without the reader's line number, which is of a text that was never written."""
        self.dialog = Question(title, [re.sub(r"^line \d+, column \d+: ", "", str(error))])

    def _try(self, hands_off: bool) -> None:
        try:
            self.trial = functools.partial(self._trials.start, *self.document.checked(), hands_off)
        except InputError as error:
            self._refuse("The level cannot start", error)

    def start_trial(self) -> Mode | None:
        """Slow, as it may compile. A game that fails to start does not end the editor."""
        trial, self.trial = self.trial, None
        try:
            return trial() if trial else None
        except (InputError, RuntimeError) as error:
            self._refuse("The level cannot start", error)
            return None

    def _save(self, then_close: bool, path: Path | None = None) -> None:
        """`path` is the user's answer, if another file was in the way."""
        document = self.document
        try:
            if path is None and document.would_overwrite():
                self._ask_where(functools.partial(self._save, then_close))
            else:
                document.save(path or document.path)
                self.closed = then_close
        except (InputError, OSError) as error:
            self._refuse("The level was not saved", error)

    def _ask_where(self, save: Callable[[Path], None]) -> None:
        path, free = self.document.path, self.document.free_path()
        state = "has changed since it was read" if self.document.exists else "exists already"
        answers = [
            Answer("k", "Keep both", lambda: save(free)),
            Answer("o", "Overwrite", lambda: save(path)),
        ]
        text = f"To keep both, this level is saved as {free.name}."
        self.dialog = Question(f"{path.name} {state}", [text], answers)

    def _close(self) -> None:
        self.closed = not self.document.changed
        answers = [
            Answer("s", "Save", lambda: self._save(then_close=True)),
            Answer("d", "Discard", lambda: setattr(self, "closed", True)),
        ]
        text = f"{self.document.path.name} has changes that are not saved."
        self.dialog = Question("Save before closing?", [text], answers)
