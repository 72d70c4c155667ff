"""What a `Level` is, and `LEVELS`, which holds the built-in ones by name and takes yours too.

The submodules help to make one: `layouts` draws maps, `potentials` shapes rewards, `files` reads
level files, and `open_world` makes that level at any size.
"""

from factoriax.common.registry import on_first_use
from factoriax.game.levels import LEVELS, Level

__all__ = ["LEVELS", "Level"]

__getattr__ = on_first_use(__name__)
