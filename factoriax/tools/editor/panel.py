"""A sheet with buttons. Each stands for a command: the name of a key, if one does the same."""

from PIL import Image

from factoriax.game.engine.picture.colours import INK, WHITE, Colour, mix
from factoriax.game.render.sheet import ACCENT, FAINT, LINE, MARGIN, MUTED, PAPER, Sheet, text_width
from factoriax.tools.editor.view import Point

ROW = 30
WARNING = (180, 40, 30)
_GAP = 4

Box = tuple[int, int, int, int]


class Panel(Sheet):
    def __init__(self, width: int, height: int) -> None:
        super().__init__(width, height)
        self.buttons: dict[str, Box] = {}

    def button(
        self,
        command: str,
        label: str,
        place: int = 0,
        columns: int = 1,
        *,
        value: str = "",
        icon: int | Image.Image | None = None,
        chosen: bool = False,
        enabled: bool = True,
    ) -> None:
        """Draws the button at this place in a grid that starts at `y`. `below` leaves the grid."""
        top, pitch = self.y, (self.room + _GAP) // columns
        x, width, height = place % columns * pitch, pitch - _GAP, ROW - _GAP
        self.y += place // columns * ROW
        box = left, upper, right, lower = MARGIN + x, self.y, MARGIN + x + width, self.y + height
        self.buttons[command] = box
        self.image.paste(ACCENT if chosen else FAINT, box)
        face = mix(WHITE, ACCENT, 0.16) if chosen else WHITE if enabled else PAPER
        self.image.paste(face, (left + 1, upper + 1, right - 1, lower - 1))
        self.y += 3
        if isinstance(icon, Image.Image):
            self.image.paste(icon, (left + 3, self.y))
        elif icon is not None:
            self.icon(icon, x + 3)
        self.write(label, x + (8 if icon is None else 28), INK if enabled else MUTED, dy=2)
        self.write(value, x + width - text_width(value) - 7, ACCENT if enabled else MUTED, dy=2)
        self.y = top

    def below(self, buttons: int = 1, columns: int = 1) -> None:
        self.y += -(-buttons // columns) * ROW

    def paragraph(self, text: str, colour: Colour = INK, most: int = 8) -> None:
        lines = [""]
        for word in text.split():
            if lines[-1] and len(lines) < most and text_width(lines[-1] + word) > self.room:
                lines.append("")
            lines[-1] += f"{word} "
        for line in lines:
            self.write(line, colour=colour)
            self.y += LINE

    def hold(self, other: "Panel", x: int, y: int) -> None:
        """Takes in another panel, with its buttons."""
        self.image.paste(other.image, (x, y))
        for command, (left, top, right, bottom) in other.buttons.items():
            self.buttons[command] = left + x, top + y, right + x, bottom + y

    def command_at(self, point: Point) -> str | None:
        for command, (left, top, right, bottom) in self.buttons.items():
            if left <= point[0] < right and top <= point[1] < bottom:
                return command
        return None
