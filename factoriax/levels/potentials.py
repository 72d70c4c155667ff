"""Potentials for `reward=shaped`: the sub-steps done, and closeness to the next one."""

from factoriax.game.levels.potentials import closeness, recipe_potential, share_done, until_goal

__all__ = ["closeness", "recipe_potential", "share_done", "until_goal"]
