"""What a Minari dataset calls to rebuild its environment."""

from factoriax.common.registry import on_first_use

__getattr__ = on_first_use(__name__)
