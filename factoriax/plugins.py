"""For a plug-in that calls other people's code: short errors that name the code at fault.

```python
with blamed(network):
    require_shapes("Its output", network(obs), wanted)
```
"""

from factoriax.trainer.plugins import BrokenRuleError, blamed, require_shapes

__all__ = ["BrokenRuleError", "blamed", "require_shapes"]
