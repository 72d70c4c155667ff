"""Our environments through Gymnasium. Importing this registers `factoriax/<level>-v0` for each
level that is for one player."""

from factoriax.game.env.adapters.gymnasium import GymnasiumEnv, GymnasiumVectorEnv, ShareTimeLimit

__all__ = ["GymnasiumEnv", "GymnasiumVectorEnv", "ShareTimeLimit"]
