"""Writes docs/images/editor.png. Run it as `python -m tests.editor.picture`."""

from pathlib import Path

from factoriax.tools.editor import screen
from factoriax.tools.editor.document import Document
from factoriax.tools.editor.editor import Editor

ROOT = Path(__file__).parents[2]

if __name__ == "__main__":
    editor = Editor(Document(ROOT / "examples/levels/wire_line.yaml"))
    editor.press("tool:conveyor_belt")
    editor.point_at(editor.view.point_of((3, 1)))
    screen.draw(editor).image.save(ROOT / "docs/images/editor.png", optimize=True)
