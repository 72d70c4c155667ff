"""The window's picture: a frame, a guide for the person at the keys, and the list of keys."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from PIL import Image

from factoriax.game.engine.constants import (
    MACHINE_ITEM_OFFSET,
    ORE_OF_BLOCK,
    STEP,
    Action,
    BlockType,
    Direction,
    ItemType,
    Machine,
)
from factoriax.game.engine.picture.colours import INK, Colour
from factoriax.game.levels import Level
from factoriax.game.render.hud import Scene, draw_scene, spoken, tile_size
from factoriax.game.render.sheet import ACCENT, FAINT, LINE, MARGIN, MUTED, Sheet, text_width

_MAP_SIDE = 560
_WIDTH = 300
_KEYS_HEIGHT = 76  # three lines, which the narrowest map needs
_LETTERS_A_LINE = 42
_MENU_ROW = 24


class Menu(NamedTuple):
    family: str  # such as `CRAFT_`
    actions: Sequence[Action]
    cursor: int = 0


def _paragraph(sheet: Sheet, text: str, colour: Colour = INK, x: int = 0) -> None:
    for line in textwrap.wrap(text, _LETTERS_A_LINE, max_lines=4):
        sheet.write(line, x, colour)
        sheet.y += LINE


def _item_row(sheet: Sheet, item: int, text: str, value: str = "") -> None:
    sheet.icon(item, size=17)
    sheet.write(text, 24)
    sheet.write_right(value, MUTED)
    sheet.y += LINE + 2


def _in_front(sheet: Sheet, scene: Scene) -> None:
    state, tiles = scene.state, scene.state.tiles
    player = state.selected_player
    x, y = state.player_positions[player] + STEP[state.player_directions[player]]
    if not (0 <= x < tiles.width and 0 <= y < tiles.height):
        sheet.heading("In front", "the edge of the map")
        return
    at = y * tiles.width + x
    block, kind = BlockType(int(tiles.block[at])), Machine(int(tiles.machine[at]))
    sheet.heading("In front", spoken(block.name))
    if block in ORE_OF_BLOCK:
        ore = ORE_OF_BLOCK[block]
        _item_row(sheet, ore, f"{int(tiles.ore[at]):,} {spoken(ore.name)}", "in the ground")
    if kind:
        way = int(tiles.direction[at])
        facing = f"faces {spoken(Direction(way).name)}" if way else ""
        _item_row(sheet, kind + MACHINE_ITEM_OFFSET, spoken(kind.name), facing)
    for role, slot in zip(("stored", "input", "input", "output"), tiles.slots, strict=True):
        item, count = ItemType(int(slot.item[at])), int(slot.count[at])
        if count:
            _item_row(sheet, item, f"{count:,} {spoken(item.name)}", role)
        elif item:
            _item_row(sheet, item, spoken(item.name), f"ready in {int(tiles.countdown[at])}")


def _menu(sheet: Sheet, scene: Scene, menu: Menu) -> None:
    verb = spoken(menu.family).strip()
    sheet.heading(verb.capitalize(), "Enter chooses, Esc closes")
    if not menu.actions:
        sheet.row(f"There is nothing that you can {verb} now.")
    rows = (sheet.image.height - sheet.y) // _MENU_ROW - 2
    first = max(0, menu.cursor - rows + 1)
    for index, action in enumerate(menu.actions[first : first + rows], first):
        item = ItemType[action.name.removeprefix(menu.family)]
        if index == menu.cursor:
            sheet.fill(FAINT, sheet.room + 14, _MENU_ROW - 2, -7)
            sheet.fill(ACCENT, 3, _MENU_ROW - 2, -7)
        sheet.y += 2
        held = scene.state.player_inventory[scene.state.selected_player, item]
        _item_row(sheet, item, spoken(item.name), f"{held:,} held")
        sheet.y += 2
    if menu.family == "CRAFT_" and menu.actions:
        item = ItemType[menu.actions[menu.cursor].name.removeprefix(menu.family)]
        recipe = scene.params.recipes.get(item)
        needs = (f"{n} {spoken(part.name)}" for part, n in recipe.inputs) if recipe else ()
        sheet.row(f"Takes {' and '.join(needs)}.")


def _hints(sheet: Sheet, scene: Scene, level: Level, skipped: int) -> None:
    locked = [a for a in level.achievements if scene.unlock_steps.get(a.id, 0) is None]
    if not locked:
        return
    sheet.heading("Still to do", str(len(locked)))
    first = skipped % len(locked)
    for achievement in locked[first:] + locked[:first]:
        if sheet.y + 3 * LINE > sheet.image.height:
            break
        sheet.check_box(False)
        sheet.write(achievement.name.replace("_", " "), 19)
        sheet.y += LINE
        _paragraph(sheet, achievement.hint, MUTED, 19)
        sheet.y += 4


def _keys(width: int, keys: Mapping[str, str]) -> Image.Image:
    sheet, x = Sheet(width, _KEYS_HEIGHT), 0
    sheet.image.paste(FAINT, (0, 0, width, 1))
    for key, meaning in keys.items():
        if x + text_width(f"{key}  {meaning}") > sheet.room:
            sheet.y, x = sheet.y + LINE + 2, 0
        sheet.write(key, x, ACCENT)
        x += text_width(key) + 6
        sheet.write(meaning, x)
        x += text_width(meaning) + 20
    return sheet.image


def draw_window(
    scene: Scene,
    level: Level | None,
    menu: Menu | None,
    keys: Mapping[str, str],
    hints_skipped: int,
    over: bool,
) -> Image.Image:
    frame = draw_scene(scene, tile_size(scene.state, _MAP_SIDE), _MAP_SIDE)
    sheet = Sheet(_WIDTH, frame.height)
    sheet.image.paste(FAINT, (0, MARGIN, 1, frame.height - MARGIN))
    _paragraph(sheet, level.summary if level else "")
    if over:
        ending = (
            "The goal was reached." if scene.state.goal_reached else "The goal was not reached."
        )
        sheet.row(f"The end. {ending}", colour=ACCENT)
    _in_front(sheet, scene)
    if menu is not None:
        _menu(sheet, scene, menu)
    elif level is not None:
        _hints(sheet, scene, level, hints_skipped)
    window = Image.new("RGB", (frame.width + _WIDTH, frame.height + _KEYS_HEIGHT))
    window.paste(frame)
    window.paste(sheet.image, (frame.width, 0))
    window.paste(_keys(window.width, keys), (0, frame.height))
    return window
