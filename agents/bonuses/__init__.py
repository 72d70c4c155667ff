"""Exploration bonuses."""

from .records import Records
from .rnd import RandomNetworkDistillation

__all__ = ["RandomNetworkDistillation", "Records"]
