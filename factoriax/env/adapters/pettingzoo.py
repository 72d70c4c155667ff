"""Our levels under PettingZoo's parallel API."""

from factoriax.game.env.adapters.pettingzoo import parallel_env

__all__ = ["parallel_env"]
