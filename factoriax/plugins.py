"""Users' code, named by `_target_`: Hydra's `instantiate`, with short errors that name the code."""

from factoriax.trainer.plugins import BrokenRuleError, blamed, require_shapes

__all__ = ["BrokenRuleError", "blamed", "require_shapes"]
