"""Weights that a checkpoint stores under names that we choose.

Flax draws a layer's first weights from its name, so renaming a layer would change every seeded
result. A label names it in checkpoints alone.
"""

import dataclasses
from collections.abc import Iterable
from typing import Self, TypeVar

import jax
from flax import linen, traverse_util
from flax.typing import VariableDict
from jax import Array

M = TypeVar("M", bound=linen.Module)
_Path = tuple[str, ...]
_Naming = tuple[tuple[_Path, ...], tuple[str, ...]]


def labelled(label: str, module: M, **inner: str) -> M:
    """Give a Flax module the name under which checkpoints store its weights.

    Args:
        label: The name. It stands in place of Flax's own, such as `Dense_0`.
        module: A submodule that has just been made inside a compact method.
        **inner: A label for any of that module's own submodules, by Flax's name for it.

    Returns:
        The same module.
    """
    if module.is_mutable_collection("labels"):
        module.put_variable("labels", "label", label)
        for name, inner_label in inner.items():
            module.put_variable("labels", name, {"label": inner_label})
    return module


@jax.tree_util.register_pytree_with_keys_class
@dataclasses.dataclass(frozen=True)
class LabelledWeights:
    """A Flax module's parameters, as a tree whose keys are made of the layers' labels.

    Attributes:
        leaves: The arrays, in the sorted order of Flax's paths. Labels never change that order.
        paths: Flax's path to each array.
        names: Each array's name in a checkpoint, such as `torso-hidden2-kernel`. It is the path,
            with each module's label where it has one.
    """

    leaves: tuple[Array, ...]
    paths: tuple[_Path, ...]
    names: tuple[str, ...]

    @classmethod
    def of(cls, variables: VariableDict) -> Self:
        """Return the weights from the variables that a module's `init` gave."""
        labels = traverse_util.flatten_dict(variables.get("labels", {}))
        found = sorted(traverse_util.flatten_dict(variables["params"]).items())
        paths = tuple(path for path, _ in found)
        names = tuple(
            "-".join(labels.get((*path[: i + 1], "label"), part) for i, part in enumerate(path))
            for path in paths
        )
        return cls(tuple(leaf for _, leaf in found), paths, names)

    @property
    def variables(self) -> VariableDict:
        """The variables to pass to the module's `apply`."""
        params = traverse_util.unflatten_dict(dict(zip(self.paths, self.leaves, strict=True)))
        return {"params": params}

    def tree_flatten_with_keys(self) -> tuple[list[tuple[jax.tree_util.DictKey, Array]], _Naming]:
        keys = map(jax.tree_util.DictKey, self.names)
        return list(zip(keys, self.leaves, strict=True)), (self.paths, self.names)

    @classmethod
    def tree_unflatten(cls, naming: _Naming, leaves: Iterable[Array]) -> Self:
        return cls(tuple(leaves), *naming)
