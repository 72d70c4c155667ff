"""The parts of the benchmark. `docs/performance.md` gives the method."""

import contextlib
import dataclasses
import sys
from collections.abc import Callable, Iterator
from typing import Any

from factoriax.config.loading import load_config
from factoriax.errors import InputError
from factoriax.levels.scenarios import SCENARIOS
from measuring.busy_factory import BUSY_CHUNKS, factory_lists
from measuring.commands import time_commands
from measuring.serving import CHUNK
from measuring.workers import Worker, alternate, reference_flags, worker

Found = dict[str, Any]

_LEAST_CHUNKS = 20  # so that short episodes are timed for long enough
_BATCHES = (1, 16, 256, 16_384)
_SIDES = (8, 16, 64, 128)
_BATCH_ON_ANY_MAP = 64


@dataclasses.dataclass(frozen=True)
class Suite:
    reference: str | None  # an interpreter that has the reference
    batch: int
    repeats: int

    @contextlib.contextmanager
    def _sides(self) -> Iterator[Callable[[Found, Found], Found]]:
        """Gives a function that builds work on our side, then the reference's, and times both."""
        flags = reference_flags()
        with contextlib.ExitStack() as stack:
            ours = stack.enter_context(worker())
            theirs = stack.enter_context(worker(self.reference, flags)) if self.reference else None

            def compare(request: Found, their_request: Found) -> Found:
                sides = {"ours": (ours, ours.ask(**request))}
                if theirs is not None:
                    built = theirs.ask(**their_request)
                    if "missing" in built:
                        raise InputError(
                            f"{self.reference} lacks the reference: {built['missing']}."
                        )
                    sides["reference"] = theirs, built
                return alternate(sides, self.repeats)

            yield compare

    def _alone(self, side: Worker, /, **request: Any) -> Found:
        built = side.ask(**request)
        return built if "missing" in built else alternate({"it": (side, built)}, self.repeats)["it"]

    def steps(self) -> Found:
        """We play whole episodes, since we slow down as machines appear. The reference's cost does
        not depend on the state, so it plays the first 100 steps.
        """
        found = {}
        with self._sides() as compare:
            for name in ("Mining-v1", "EasyRocket-v1", "Rocket-v1"):
                request = {"case": "fresh", "level": name, "batch": self.batch}
                chunks = max(int(SCENARIOS[name].params.max_timesteps) // CHUNK, _LEAST_CHUNKS)
                found[name] = compare(request | {"chunks": chunks}, request | {"chunks": 1})
            request = {"case": "busy", "batch": self.batch, "chunks": BUSY_CHUNKS}
            busy = request | {"factory": factory_lists(16)}
            found["busy 16x16"] = compare(busy, busy)
        return found

    def scaling(self) -> Found:
        with worker() as ours:
            busy: Found = {"case": "busy", "chunks": 1}
            local = busy | {"batch": _BATCH_ON_ANY_MAP, "observation": "superficial_local"}
            return {
                "batch": {
                    n: self._alone(ours, **busy, factory=factory_lists(16), batch=n)
                    for n in _BATCHES
                },
                "side": {n: self._alone(ours, **local, factory=factory_lists(n)) for n in _SIDES},
            }

    def training(self) -> Found:
        overrides = ["level=easy_rocket", "agent=ppo_plain"]
        settings = load_config(overrides).agent
        request = {"case": "training", "overrides": overrides, "warm_up": 8, "updates": 4}
        theirs = {"case": "training", "level": "EasyRocket-v1", "settings": settings, "updates": 1}
        with self._sides() as compare:
            found = {"ppo_plain": compare(request, theirs)}
        with worker() as ours:
            usual = request | {"overrides": ["level=easy_rocket"], "warm_up": 64, "updates": 16}
            return found | {"ppo": {"ours": self._alone(ours, **usual)}}

    def others(self) -> Found:
        """From the reference's interpreter if there is one, with stock flags."""
        with worker(self.reference or sys.executable) as side:
            return {
                name: self._alone(side, case=case, batch=self.batch, chunks=1)
                for name, case in (("Craftax-Classic", "craftax"), ("NAVIX DoorKey-8x8", "navix"))
            }

    def commands(self) -> Found:
        return time_commands(self.repeats)


PARTS = ("steps", "scaling", "training", "others", "commands")
