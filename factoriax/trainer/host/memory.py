"""Moved to `hardware`."""

from factoriax.trainer.host.hardware import (
    describe_memory,
    free_memory,
    needed_by,
    require_memory,
    require_memory_to_save,
)

__all__ = [
    "describe_memory",
    "free_memory",
    "needed_by",
    "require_memory",
    "require_memory_to_save",
]
