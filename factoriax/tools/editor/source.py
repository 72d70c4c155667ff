"""A level file's text: the draft that it states, and the text for a changed draft."""

import yaml

from factoriax.game.levels.files.nodes import parse
from factoriax.game.levels.files.start import DEFAULT_STEPS
from factoriax.tools.editor import splice
from factoriax.tools.editor.draft import Draft, Tile, stacks
from factoriax.tools.editor.goals import Goal, read_goal
from factoriax.tools.editor.legend import (
    BUILT_IN,
    entry,
    fields_of,
    named,
    new_symbol,
    read_entry,
    spare_symbols,
)

_BOM = "\ufeff"


class Source:
    """Made from bytes that the level's reader has accepted."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.fields = fields = fields_of(parse(data))
        entries = fields["legend"].pairs() if "legend" in fields else ()
        self._legend = BUILT_IN | {k.text(): read_entry(k.text(), v) for k, v in entries}
        self._map = fields["map"].text().split()
        self.draft = Draft(
            rows=tuple(tuple(self._legend[symbol] for symbol in row) for row in self._map),
            inventory=stacks(fields["inventory"].counts()) if "inventory" in fields else (),
            goal=read_goal(fields_of(fields["goal"])),
            steps=fields["steps"].integer() if "steps" in fields else DEFAULT_STEPS,
        )

    def rewritten(self, draft: Draft) -> bytes:
        """The same bytes, but for what differs in this draft."""
        encoding = str(yaml.reader.Reader(self._data).encoding)
        whole = self._data.decode(encoding)
        text = whole.removeprefix(_BOM)
        if draft.inventory != self.draft.inventory:
            text = self._with_inventory(splice.unshare(text, "inventory"), draft)
        if draft.rows != self.draft.rows:
            text = self._with_map(splice.unshare(text, "map"), draft)
        if draft.goal is not None and draft.goal != self.draft.goal:
            text = self._with_goal(splice.unshare(text, "goal"), draft.goal)
        if draft.steps != self.draft.steps:
            text = splice.put(splice.unshare(text, "steps"), None, "steps", draft.steps, "version")
        return (_BOM * whole.startswith(_BOM) + text).encode(encoding)

    def _with_map(self, text: str, draft: Draft) -> str:
        """A tile that is as it was keeps its character, and the legend only grows."""
        legend, spare, lines = dict(self._legend), spare_symbols(), []
        symbols = {tile: symbol for symbol, tile in reversed(legend.items())}
        old = {(x, y): symbol for y, row in enumerate(self._map) for x, symbol in enumerate(row)}

        def symbol_for(x: int, y: int, tile: Tile) -> str:
            if (x, y) in old and legend[old[x, y]] == tile:
                return old[x, y]
            if tile not in symbols:
                symbols[tile] = symbol = new_symbol(tile, legend, spare)
                legend[symbol] = tile
                lines.append(f"{splice.flow(symbol)}: {splice.flow(entry(tile))}")
            return symbols[tile]

        rows = [
            "".join(symbol_for(x, y, tile) for x, tile in enumerate(row))
            for y, row in enumerate(draft.rows)
        ]
        text = splice.put_rows(text, "map", rows)
        if not lines:
            return text
        if "legend" in self.fields:
            return splice.add(text, "legend", lines)
        return splice.add(text, None, ["legend:", *(f"  {line}" for line in lines)], "map")

    def _with_inventory(self, text: str, draft: Draft) -> str:
        old, new = named(self.draft.inventory), named(draft.inventory)
        if not new or "inventory" not in self.fields:
            return splice.put(text, None, "inventory", new, "goal")
        for name, count in new.items():
            if count != old.get(name):
                text = splice.put(text, "inventory", name, count)
        for name in old:
            if name not in new:
                text = splice.drop(text, "inventory", name)
        return text

    def _with_goal(self, text: str, goal: Goal) -> str:
        old = self.draft.goal
        if goal.version > self.fields["version"].integer():
            text = splice.put(splice.unshare(text, "version"), None, "version", goal.version)
        if old is None or old.kind != goal.kind:
            return splice.put(text, None, "goal", goal.fields)
        for name, value in goal.fields.items():
            if value != old.fields[name]:
                text = splice.put(text, "goal", name, value)
        return text


def blank(width: int, height: int) -> bytes:
    """A new level: dirt, with the player in the middle."""
    source = Source(b"version: 1\n\nmap: |\n  .\n\ngoal: {holds: iron_ore, count: 1}\n")
    middle = {(width // 2, height // 2): Tile(player=True)}
    return source.rewritten(source.draft.resized(width, height).with_tiles(middle))
