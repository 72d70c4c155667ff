"""The level editor. Only `window.py` needs pygame."""
