"""A factory after its hands-off run, with its faults marked."""

from pathlib import Path

from PIL import Image, ImageDraw

from factoriax.common.output_files import Kind
from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.picture.colours import WHITE
from factoriax.game.engine.picture.overview import rgb
from factoriax.game.factories.inspection import Inspection
from factoriax.game.render.hud import MIN_HEIGHT, tile_size
from factoriax.game.render.sheet import LINE, MARGIN, PAPER, Sheet

_COLOURS = {"starved": (230, 159, 0), "blocked": (213, 30, 30), "jammed": (170, 40, 200)}
_WIDTH = 300


def _begun(height: int, title: str, rate: str) -> Sheet:
    sheet = Sheet(_WIDTH, height)
    sheet.write(title, size=17)
    sheet.y += 26
    sheet.row("Items a tick", rate)
    return sheet


def _has_our_label(path: Path) -> bool:
    """Whether the label of the rate stands where we write it, pixel for pixel."""
    blank = _begun(MIN_HEIGHT, "", "")

    def label(image: Image.Image) -> bytes:
        left = image.width - _WIDTH
        return image.crop((left, blank.y - LINE, left + _WIDTH // 2, blank.y)).tobytes()

    try:
        with Image.open(path, formats=["PNG"]) as image:
            return label(image) == label(blank.image)
    except (OSError, Image.DecompressionBombError):
        return False


FAULTS_PICTURE = Kind("a picture of faults", _has_our_label)


def draw_faults(found: Inspection, params: EnvParams, title: str) -> Image.Image:
    size = tile_size(found.end)
    world = Image.fromarray(rgb(found.end, size, recipes=params.recipes))
    pen, height = ImageDraw.Draw(world), max(world.height, MIN_HEIGHT)
    for fault in found.faults:
        box = [fault.x * size, fault.y * size, (fault.x + 1) * size - 1, (fault.y + 1) * size - 1]
        pen.rectangle(box, outline=WHITE, width=size // 7 + 1)
        pen.rectangle(box, outline=_COLOURS[fault.trouble], width=max(size // 7, 1))
    sheet = _begun(height, title, f"{found.rate:.3g}")
    sheet.heading("Faults", str(len(found.faults)))
    for fault in found.faults[: (height - sheet.y - MARGIN) // LINE]:
        sheet.fill(_COLOURS[fault.trouble], 12, 14)
        sheet.write(f"{fault.machine} ({fault.x}, {fault.y})", 18)
        sheet.row("", fault.trouble)
    image = Image.new("RGB", (world.width + _WIDTH, height), PAPER)
    image.paste(world, (0, (height - world.height) // 2))
    image.paste(sheet.image, (world.width, 0))
    return image
