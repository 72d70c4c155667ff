"""One tile: its ground, its machine, what that holds, and a player on top."""

from factoriax.game.engine.constants import CRAFTERS, ORE_OF_BLOCK, BlockType, ItemType, Machine
from factoriax.game.engine.picture.colours import GROUND, INK, WHITE, YELLOW, mix
from factoriax.game.engine.picture.item_art import draw_item
from factoriax.game.engine.picture.look import BAR_STEPS, Look
from factoriax.game.engine.picture.machine_art import draw_machine, draw_player
from factoriax.game.engine.picture.pen import TURN, Pen

# The centre and size of each lump of ore, by how many are shown.
_LUMPS = (
    (),
    ((16, 16, 13),),
    ((10.5, 12, 15), (22, 21, 13)),
    ((10, 10.5, 16), (23.5, 14, 12), (15, 23.5, 13)),
)
_CORNERS = ((4.5, 4.5), (27.5, 4.5), (4.5, 27.5), (27.5, 27.5))


def _ground(pen: Pen, look: Look) -> None:
    block = BlockType(look.block)
    colour = GROUND[block]
    pen.box(colour if block == BlockType.WATER else mix(colour, INK, 0.08), 0, 0, 32, 32, False)
    pen.box(colour, 0.5, 0.5, 31.4, 31.4, outline=False)
    if block == BlockType.WATER:
        for x, y in ((4, 10), (14, 23)):
            crests = (x, y, x + 3.5, y - 2, x + 7, y, x + 10.5, y - 2, x + 14, y)
            pen.line(mix(colour, WHITE, 0.55), 1.3, *crests)
    elif block in ORE_OF_BLOCK:
        # Under a machine or a player, the ore moves out to the corners.
        covered = look.machine or look.player
        for lump in [(*corner, 8) for corner in _CORNERS] if covered else _LUMPS[look.lumps]:
            draw_item(pen.inset(*lump), ORE_OF_BLOCK[block])


def _badge(pen: Pen, item: int, x: float, y: float, size: float) -> None:
    """An item on a white disc, which sets it off from any machine."""
    if item:
        pen = pen.inset(x, y, size)
        pen.disc(WHITE, 16, 16, 16)
        draw_item(pen.inset(16, 16, 25), ItemType(item))


def _contents(pen: Pen, look: Look) -> None:
    turned = TURN.get(look.direction, 1)

    def along(offset: float) -> tuple[float, float]:
        point = complex(16, 16) + offset * turned
        return point.real, point.imag

    match look.machine:
        case Machine.CONVEYOR_BELT:  # the leading chevron stays in sight
            for place in range(look.amount):
                _badge(pen, look.item, *along(-1.5 - 4 * (look.amount - 1 - place)), 14)
        case Machine.MINER:
            _badge(pen, look.item, *along(-4.5), 14)
        case Machine.CROSSING:
            _badge(pen, look.in0, 16, 16 - 4 * bool(look.in1), 12)
            _badge(pen, look.in1, 16, 16 + 4 * bool(look.in0), 12)
        case Machine.ARM | Machine.SPLITTER:
            _badge(pen, look.item, 16, 16, 13)
        case _:
            _badge(pen, look.item, 16, 14.5, 17)
            _badge(pen, look.in0, 6, 6, 11)
            _badge(pen, look.in1, 26, 6, 11)
    if look.item and look.machine in (Machine.PALLET, *CRAFTERS):
        pen.box(INK, 5, 24.5, 27, 29)
        pen.box(YELLOW, 5.7, 25.2, 5.7 + 20.6 * look.amount / BAR_STEPS, 28.3, outline=False)


def draw_tile(pen: Pen, look: Look) -> None:
    _ground(pen, look)
    if look.machine:
        draw_machine(pen, Machine(look.machine), look.direction)
        _contents(pen, look)
    if look.player:
        draw_player(pen, look.player - 1)
