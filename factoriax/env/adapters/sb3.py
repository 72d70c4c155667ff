"""One compiled batch as a Stable-Baselines3 `VecEnv`. It needs `stable-baselines3` installed."""

from factoriax.game.env.adapters.sb3 import SB3VecEnv

__all__ = ["SB3VecEnv"]
