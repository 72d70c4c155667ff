"""Moved to `registry`."""

from factoriax.common.registry import on_first_use

__all__ = ["on_first_use"]
