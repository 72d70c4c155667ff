"""Our levels under the API of JaxMARL's `MultiAgentEnv`. It needs nothing of JaxMARL's."""

from factoriax.game.env.adapters.jaxmarl import JaxMARLEnv

__all__ = ["JaxMARLEnv"]
