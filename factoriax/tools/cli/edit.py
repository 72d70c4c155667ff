"""`factoriax edit`: draw a level with the mouse, try it, and save it as YAML."""

import argparse
import re
from pathlib import Path

from factoriax.errors import InputError
from factoriax.tools.editor.document import NEW_SIZE, Document
from factoriax.tools.editor.editor import Editor
from factoriax.tools.play.window import display


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "a level in YAML, a new one, or JSON from the reference's editor"
    parser.add_argument("file", type=Path, metavar="FILE", help=about)
    about = "of a new level, in tiles (default: {}x{})".format(*NEW_SIZE)
    parser.add_argument("--size", metavar="WxH", help=about)


def _size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"(\d{1,9}) *x *(\d{1,9})", text.strip().lower())):
        raise InputError(f"--size is a width and a height, such as 16x12, not {text!r}.")
    return int(sides[1]), int(sides[2])


def run(args: argparse.Namespace) -> None:
    document = Document(args.file, None if args.size is None else _size(args.size))
    with display(otherwise="write the level's YAML in a text editor."):
        from factoriax.tools.editor.window import (
            Window,  # imports pygame, which `display` has found
        )

        Window(Editor(document)).run()
