"""Moved to `compiling`."""

from factoriax.common.compiling import refuse_stale_fork

__all__ = ["refuse_stale_fork"]
