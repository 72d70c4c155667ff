"""Another name for `factoriax.scripted`."""

from factoriax.scripted import scripted_player

__all__ = ["scripted_player"]
