"""Weights that a checkpoint stores under names that we choose.

Flax draws a layer's first weights from its name, so renaming a layer would change every seeded
result. A label names it in checkpoints alone.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self, TypeVar

import jax
from flax import linen, traverse_util

M = TypeVar("M", bound=linen.Module)
_Path = tuple[str, ...]


def labelled(label: str, module: M, **inner: str) -> M:
    """Labels a Flax module that has just been made. `inner` labels its submodules, by name."""
    if module.is_mutable_collection("labels"):
        module.put_variable("labels", "label", label)
        for name, own in inner.items():
            module.put_variable("labels", name, {"label": own})
    return module


@jax.tree_util.register_pytree_with_keys_class
@dataclasses.dataclass(frozen=True)
class LabelledWeights:
    """A Flax module's parameters. Its leaves keep their order, and its paths use the labels."""

    leaves: tuple[Any, ...]
    paths: tuple[_Path, ...]
    names: tuple[str, ...]

    @classmethod
    def of(cls, variables: Mapping[str, Any]) -> Self:
        """From what a module's `init` gives."""
        labels = traverse_util.flatten_dict(variables.get("labels", {}))
        found = sorted(traverse_util.flatten_dict(variables["params"]).items())
        paths = tuple(path for path, _ in found)
        names = tuple(
            "-".join(labels.get((*path[: i + 1], "label"), part) for i, part in enumerate(path))
            for path in paths
        )
        return cls(tuple(leaf for _, leaf in found), paths, names)

    @property
    def variables(self) -> dict[str, Any]:
        """For the module's `apply`."""
        params = traverse_util.unflatten_dict(dict(zip(self.paths, self.leaves, strict=True)))
        return {"params": params}

    def tree_flatten_with_keys(self) -> tuple[list[tuple[Any, Any]], Any]:
        keys = map(jax.tree_util.DictKey, self.names)
        return list(zip(keys, self.leaves, strict=True)), (self.paths, self.names)

    @classmethod
    def tree_unflatten(cls, labels: Any, leaves: Any) -> Self:
        return cls(tuple(leaves), *labels)
