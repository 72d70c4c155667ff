"""Recipes and recipe books, checked when they are made."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from factoriax.common.checks import member, whole_number
from factoriax.errors import InputError
from factoriax.game.engine.constants import (
    CRAFTERS,
    MAX_SLOT_COUNT,
    MAX_TICKS,
    NUM_ITEMS,
    ItemType,
    Machine,
)


@dataclasses.dataclass(frozen=True, init=False)
class Recipe:
    """How one item is made from one or two others: by hand at once, or in a machine over time.

    Items and machines may be given by name: `Recipe("pallet", {"iron_ore": 5}, ticks=4)`.

    Attributes:
        output: The item that it makes.
        inputs: One or two pairs of an item and how many of it are used, from 1 to 1,000. They may
            be given as a mapping.
        ticks: How long a machine takes, from 1 to 30,000.
        machine: The kind that runs it, which is `ASSEMBLER` or `FURNACE`.
        count: How many of the output one run makes, from 1 to 1,000.

    Raises:
        InputError: If a name is unknown, a number is out of range, an item occurs twice, or there
            are not one or two inputs.
    """

    output: ItemType
    inputs: tuple[tuple[ItemType, int], ...]
    ticks: int
    machine: Machine
    count: int

    def __init__(
        self,
        output: ItemType | str,
        inputs: Mapping[ItemType, int] | Mapping[str, int] | Iterable[tuple[ItemType, int]],
        ticks: int = 1,
        machine: Machine | str = Machine.ASSEMBLER,
        count: int = 1,
    ) -> None:
        product = member(ItemType, output, "item")
        name = f"The recipe for {product.name}"
        needs = tuple(
            (
                member(ItemType, item, "item"),
                whole_number(n, f"{name}: an input", 1, MAX_SLOT_COUNT),
            )
            for item, n in (inputs.items() if isinstance(inputs, Mapping) else inputs)
        )
        items = [product, *(item for item, _ in needs)]
        maker = member(Machine, machine, "machine")
        if len(needs) not in (1, 2):
            raise InputError(f"{name} needs one or two inputs, not {len(needs)}.")
        if len(set(items)) < len(items):
            raise InputError(f"{name} names an item twice.")
        if ItemType.EMPTY in items:
            raise InputError(f"{name} names EMPTY, which is not an item.")
        if maker not in CRAFTERS:
            raise InputError(f"{name} must run in an ASSEMBLER or a FURNACE, not {maker.name}.")
        vars(self).update(
            output=product,
            inputs=needs,
            ticks=whole_number(ticks, f"{name}: ticks", 1, MAX_TICKS),
            machine=maker,
            count=whole_number(count, f"{name}: count", 1, MAX_SLOT_COUNT),
        )


def of_item(table: ArrayLike, item: Array) -> Array:
    """Return `table[item]` with no check of bounds, for a table that has a row for each item."""
    return jnp.asarray(table).at[item].get(mode="promise_in_bounds", wrap_negative_indices=False)


@dataclasses.dataclass(frozen=True)
class RecipeTable:
    """A book as arrays indexed by output item. An item with no recipe has zeros."""

    input_items: np.ndarray  # [34, 2]
    input_counts: np.ndarray  # [34, 2]
    count: np.ndarray
    ticks: np.ndarray


@dataclasses.dataclass(frozen=True, init=False)
class RecipeBook:
    """A level's recipes. It is hashable, and can be iterated over in the order that it was given.

    Attributes:
        recipes: The recipes, which may be given as any iterable.

    Raises:
        InputError: If two recipes make the same item, or take the same items in the same kind of
            machine, which could then not tell which to run.
    """

    recipes: tuple[Recipe, ...]

    def __init__(self, recipes: Iterable[Recipe]) -> None:
        vars(self).update(recipes=tuple(recipes))
        for index, recipe in enumerate(self.recipes):
            for other in self.recipes[:index]:
                if other.output == recipe.output:
                    raise InputError(f"Two recipes make {recipe.output.name}.")
                same_items = dict(other.inputs).keys() == dict(recipe.inputs).keys()
                if same_items and other.machine == recipe.machine:
                    raise InputError(
                        f"The recipes for {other.output.name} and {recipe.output.name} are "
                        f"ambiguous: both take the same items in the {recipe.machine.name}."
                    )

    def __iter__(self) -> Iterator[Recipe]:
        return iter(self.recipes)

    def __len__(self) -> int:
        return len(self.recipes)

    def get(self, item: int) -> Recipe | None:
        """Return the recipe that makes this `ItemType`, or None if there is none."""
        return next((recipe for recipe in self.recipes if recipe.output == item), None)

    def reachable(self, items: Iterable[int]) -> set[int]:
        """Return these items and all that can be made from them, in any number of steps."""
        found = set(map(int, items))
        for _ in self.recipes:
            found |= {int(r.output) for r in self.recipes if found.issuperset(dict(r.inputs))}
        return found

    def needed_for(self, item: int) -> list[Recipe]:
        """Return the recipes of this item and of all that goes into it, in the book's order."""
        wanted = {item}
        for _ in self.recipes:
            wanted |= {part for r in self.recipes if r.output in wanted for part, _ in r.inputs}
        return [recipe for recipe in self.recipes if recipe.output in wanted]

    def can_craft(self, held: Array, item: Array) -> Array:
        """Return whether an item has a recipe whose inputs are all in an inventory.

        Args:
            held: `int32[34]`, the inventory's count of each item.
            item: An `ItemType`, or an array of them.

        Returns:
            A bool for each item, in the shape of `item`.
        """
        items, counts = self.table.input_items.T, self.table.input_counts.T
        first, second = (
            of_item(held, of_item(items[i], item)) >= of_item(counts[i], item) for i in (0, 1)
        )
        return (of_item(self.table.count, item) > 0) & first & second

    @functools.cached_property
    def table(self) -> RecipeTable:
        """The recipes as NumPy arrays that are indexed by the output, for traced code to read."""
        pairs, singles = np.zeros((2, NUM_ITEMS, 2), np.int32), np.zeros((2, NUM_ITEMS), np.int32)
        for recipe in self.recipes:
            pairs[:, recipe.output, : len(recipe.inputs)] = np.transpose(recipe.inputs)
            singles[:, recipe.output] = recipe.count, recipe.ticks
        return RecipeTable(pairs[0], pairs[1], singles[0], singles[1])
