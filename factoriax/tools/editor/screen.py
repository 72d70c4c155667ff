"""The editor's picture: the brushes, the map, the level's settings, and any dialog on top."""

from PIL import Image

from factoriax.game.engine.names import words
from factoriax.game.engine.picture.colours import INK
from factoriax.game.render.hud import spoken
from factoriax.game.render.sheet import ACCENT, FAINT, LINE, MUTED, text_width
from factoriax.tools.editor.brushes import BUILDINGS, GROUNDS, OTHERS
from factoriax.tools.editor.draft import Stacks, Tile
from factoriax.tools.editor.editor import Editor
from factoriax.tools.editor.panel import Panel
from factoriax.tools.editor.view import SIDE, strip

LEFT, _RIGHT, _FOOT = 276, 264, 58
SIZE = (LEFT + SIDE + _RIGHT, SIDE + _FOOT)
_KEYS = {
    "Drag": "paint",
    "Shift+drag": "fill a rectangle",
    "Right button": "erase",
    "R": "turn what is under the mouse",
    "Wheel": "zoom",
    "Arrows": "scroll",
    "Ctrl+Q": "close",
}
_ADVICE = {
    "player": "A click moves the first player. With Shift, it adds another.",
    "turn": "Turns a machine or a player clockwise.",
    "erase": "Removes a machine or a player, and otherwise the ground.",
    "conveyor_belt": "Belts point the way that you drag.",
}
_STACKS_SHOWN = 12


def _tools(panel: Panel, editor: Editor, tools: list[str]) -> None:
    for place, tool in enumerate(tools):
        sample = editor.brush._replace(tool=tool).on(Tile())
        icon = None if tool in ("turn", "erase") else Image.fromarray(strip((sample,), 20))
        chosen = tool == editor.brush.tool
        panel.button(f"tool:{tool}", spoken(tool), place, 2, icon=icon, chosen=chosen)
    panel.below(len(tools), 2)


def _brushes(editor: Editor) -> Panel:
    panel = Panel(LEFT, SIDE)
    panel.row("Ground")
    _tools(panel, editor, list(GROUNDS))
    panel.button("o", f"{editor.brush.ore:,} ore a tile", value="O")
    panel.below()
    panel.heading("Machines")
    _tools(panel, editor, list(BUILDINGS))
    panel.button("r", f"Facing {spoken(editor.brush.facing.name)}", value="R")
    panel.below()
    panel.heading("Tools")
    _tools(panel, editor, list(OTHERS))
    panel.y += 6
    panel.paragraph(_ADVICE.get(editor.brush.tool, ""), MUTED)
    return panel


def _stacks(panel: Panel, held: Stacks) -> None:
    shown = held if len(held) <= _STACKS_SHOWN else held[: _STACKS_SHOWN - 1]
    for first in range(0, len(shown), 4):
        for column, (item, count) in enumerate(shown[first : first + 4]):
            panel.icon(item, column * panel.room // 4)
            panel.write(str(count), column * panel.room // 4 + 23, dy=2)
        panel.y += 23
    if len(shown) < len(held):
        panel.write(f"{len(held) - len(shown)} more", 3 * panel.room // 4, MUTED, dy=-21)


def _settings(editor: Editor) -> Panel:
    panel, document, draft = Panel(_RIGHT, SIDE), editor.document, editor.draft
    panel.write(document.path.name, size=17)
    panel.y += 24
    saved = "Saved" if document.exists else "Not saved yet"
    panel.paragraph("Unsaved changes" if document.changed else saved, MUTED)
    panel.y += 6
    panel.button("ctrl+z", "Undo", 0, 2, value="Ctrl+Z", enabled=bool(document.done))
    panel.button("ctrl+y", "Redo", 1, 2, value="Ctrl+Y", enabled=bool(document.undone))
    panel.button("space", "Run", 2, 2, value="Space")
    panel.button("p", "Play", 3, 2, value="P")
    panel.below(4, 2)
    panel.button("ctrl+s", "Save", value="Ctrl+S")
    panel.below()
    panel.heading("Level")
    panel.button("m", "{} x {} tiles".format(*draft.size), value="M")
    panel.button("t", f"{draft.steps:,} steps", 1, value="T")
    panel.button("g", "Goal", 2, value="G")
    panel.below(3)
    panel.paragraph(draft.goal.sentence if draft.goal else "Several parts, as in the file.", most=3)
    panel.y += 8
    panel.button("i", "Inventory" if draft.inventory else "Inventory: empty", value="I")
    panel.below()
    _stacks(panel, draft.inventory)
    fields = document.source.fields
    if "scatter" in fields:
        panel.heading("Scatter")
        panel.paragraph("Its pieces show only in Run and Play.")
    if "summary" in fields:
        panel.heading("The file's summary")
        panel.paragraph(fields["summary"].text(), most=3)
    return panel


def describe(tile: Tile) -> str:
    parts = [spoken(tile.block.name) + (f", {tile.ore:,} ore" if tile.ore else "")]
    if tile.occupied:
        who = "player" if tile.player else words(tile.machine)
        parts.append(f"{who} facing {spoken(tile.facing.name)}")
    parts += [f"{slot}: {count:,} {words(item)}" for slot, item, count in tile.slots]
    if tile.inventory is not None:
        held = ", ".join(f"{count:,} {words(item)}" for item, count in tile.inventory)
        parts.append(f"its own inventory: {held or 'empty'}")
    return "; ".join(parts)


def _foot(editor: Editor) -> Panel:
    panel, x = Panel(SIZE[0], _FOOT), 0
    panel.image.paste(FAINT, (0, 0, SIZE[0], 1))
    panel.y -= 4
    if editor.trial is not None:
        panel.write("Starting the game, which may have to compile. Q comes back here.", 0, ACCENT)
    elif (spot := editor.spot) is not None:
        panel.write(f"{spot} {describe(editor.draft.at(spot))}")
    panel.y += LINE + 6
    for key, meaning in _KEYS.items():
        panel.write(key, x, ACCENT)
        x += text_width(key) + 6
        panel.write(meaning, x, MUTED)
        x += text_width(meaning) + 20
    return panel


def draw(editor: Editor) -> Panel:
    screen = Panel(*SIZE)
    screen.hold(_brushes(editor), 0, 0)
    screen.image.paste(editor.view.picture(editor.draft, editor.spot), (LEFT, 0))
    screen.hold(_settings(editor), LEFT + SIDE, 0)
    screen.hold(_foot(editor), 0, SIDE)
    if editor.dialog is not None:
        screen.image, screen.buttons = (
            Image.blend(screen.image, Image.new("RGB", SIZE, INK), 0.5),
            {},
        )
        box = editor.dialog.panel()
        screen.hold(box, (SIZE[0] - box.image.width) // 2, (SIZE[1] - box.image.height) // 2)
    return screen
