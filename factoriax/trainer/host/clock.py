"""Moved to `process`."""

from factoriax.trainer.host.process import Clock

__all__ = ["Clock"]
