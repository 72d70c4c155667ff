"""Goals that are made of other goals."""

import dataclasses
import functools
import operator
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from factoriax.game.engine.params import EnvParams
from factoriax.game.engine.state import EnvState
from factoriax.game.levels.memory import marks_of, with_mark
from factoriax.game.levels.potentials import Progress, recipe_steps
from factoriax.game.levels.targets import Count, Target


@dataclasses.dataclass(frozen=True)
class _Several(Target):
    parts: tuple[Target, ...]

    def _joined(self, word: str) -> str:
        phrases = (f"({p.phrase})" if isinstance(p, _Several) else p.phrase for p in self.parts)
        return f", {word} ".join(phrases)

    def quantity(self, state: EnvState) -> Array:
        return sum((part.met(state) for part in self.parts), jnp.int32(0))

    def track(self, state: EnvState, was_due: ArrayLike, is_due: ArrayLike) -> EnvState:
        for part in self.parts:
            state = part.track(state, was_due, is_due)
        return state


@dataclasses.dataclass(frozen=True)
class AllOf(_Several):
    """Every part holds at the same step."""

    @property
    def phrase(self) -> str:
        return self._joined("and")

    def met(self, state: EnvState) -> Array:
        return self.quantity(state) == len(self.parts)

    def steps(self, state: EnvState, params: EnvParams) -> Progress:
        # What is held and placed shares one plan, or the same ore would count towards each part.
        wanted: dict[str, dict[Any, int]] = {"holds": {}, "placed": {}}
        each = []
        for part in self.parts:
            if isinstance(part, Count) and part.kind in wanted:
                counts = wanted[part.kind]
                counts[part.thing] = max(part.count, counts.get(part.thing, 0))
            else:
                each.append(_finished_if(part.met(state), part.steps(state, params)))
        if any(wanted.values()):
            plan = recipe_steps(wanted["holds"], wanted["placed"], state, params)
            each.append(_finished_if(plan.done >= plan.total, plan))
        return _added(each)


@dataclasses.dataclass(frozen=True)
class AnyOf(_Several):
    """Some part holds."""

    @property
    def phrase(self) -> str:
        return self._joined("or")

    def met(self, state: EnvState) -> Array:
        return self.quantity(state) > 0

    def steps(self, state: EnvState, params: EnvParams) -> Progress:
        """Those of the part that is furthest along."""
        each = [part.steps(state, params) for part in self.parts]
        shares = jnp.stack([jnp.clip(steps.done / steps.total, 0, 1) for steps in each])
        leading = [steps.targets & (shares[i] == shares.max()) for i, steps in enumerate(each)]
        total = max(steps.total for steps in each)
        return Progress(shares.max() * total, total, functools.reduce(operator.or_, leading))


@dataclasses.dataclass(frozen=True)
class InOrder(_Several):
    """Each part has held, no earlier than the one before it."""

    mark: int  # holds how many have

    @property
    def phrase(self) -> str:
        return self._joined("then")

    def quantity(self, state: EnvState) -> Array:
        return marks_of(state)[self.mark]

    def met(self, state: EnvState) -> Array:
        return self.quantity(state) == len(self.parts)

    def track(self, state: EnvState, was_due: ArrayLike, is_due: ArrayLike) -> EnvState:
        done = before = self.quantity(state)
        for index, part in enumerate(self.parts):
            state = part.track(state, (before >= index) & was_due, (done >= index) & is_due)
            done = done + ((done == index) & is_due & part.met(state))
        return with_mark(state, self.mark, done)

    def steps(self, state: EnvState, params: EnvParams) -> Progress:
        each, done = [], self.quantity(state)
        for index, part in enumerate(self.parts):
            steps, due = _finished_if(done > index, part.steps(state, params)), done >= index
            each.append(Progress(steps.done * due, steps.total, steps.targets & due))
        return _added(each)


def _finished_if(met: Array, steps: Progress) -> Progress:
    done = jnp.where(met, steps.total, jnp.clip(steps.done, 0, steps.total))
    return Progress(done, steps.total, steps.targets & ~met)


def _added(each: Sequence[Progress]) -> Progress:
    done, totals, targets = zip(*each, strict=True)
    return Progress(sum(done, jnp.float32(0)), sum(totals), functools.reduce(operator.or_, targets))
