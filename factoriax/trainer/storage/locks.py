"""Moved to `process`."""

from factoriax.trainer.host.process import holding

__all__ = ["holding"]
