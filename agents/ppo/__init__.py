"""Proximal policy optimisation (Schulman et al., 2017), with an optional imitation warm start."""

from .algorithm import PPO

__all__ = ["PPO"]
