"""The cases of `against_peers.py`, by part. `docs/performance.md` gives the method."""

import contextlib
import dataclasses
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from factoriax import LEVELS
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.host.hardware import cores
from factoriax.trainer.storage.checkpoints import load_newest
from measuring import commands
from measuring.busy_factory import BUSY_CHUNKS, factory_lists
from measuring.commands import ENDLESS, Row, for_seconds, steady_rate, train_command, watch
from measuring.serving import CHUNK
from measuring.workers import alternate, module_command, reference_flags, variables, worker

Found = dict[str, Any]
Cases = dict[str, Callable[[], Found]]
Enough = Callable[[list[Row]], bool]

PARTS = ("steps", "mining", "others", "training", "scaling", "commands")
OTHER_GAMES = ("Craftax-Classic", "NAVIX DoorKey-8x8")
_SCENARIOS = {"Mining-v1": "mining", "EasyRocket-v1": "easy_rocket", "Rocket-v1": "rocket"}
_LEAST_CHUNKS = 20  # so that short episodes are timed for long enough
_ROW = "log.every_steps=16384"  # one update of `ppo_plain`


def _plain_settings() -> Found:
    return dict(load_config(["level=mining", "agent=ppo_plain"]).agent)


@contextlib.contextmanager
def _on_cores(count: int) -> Iterator[None]:
    """The processes that start meanwhile inherit the limit. It needs Linux."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@dataclasses.dataclass(frozen=True)
class Peers:
    reference: str | None  # an interpreter that has the reference, Craftax and NAVIX
    batch: int
    repeats: int
    score: float  # on Mining
    limit: float  # the most seconds of training in which to reach it
    window: float  # the seconds of training that give a speed

    def _in_turns(self, ours: Found | None, theirs: Found | None = None, flags: str = "") -> Found:
        with contextlib.ExitStack() as stack:
            sides = {}
            if ours:
                side = stack.enter_context(worker())
                sides["ours"] = side, side.ask(**ours)
            if theirs and self.reference:
                side = stack.enter_context(worker(self.reference, flags))
                sides["reference" if ours else "other"] = side, side.ask(**theirs)
            return alternate(sides, self.repeats)

    def _ours(self, overrides: list[str], enough: Enough) -> Found:
        """From an empty cache. SIGTERM makes the run save, which shows the network's size."""
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
            command = train_command([*overrides, _ROW], folder)
            rows = watch(command, folder, commands.with_cache(cache), enough).rows
            saved = load_newest(Path(folder, "checkpoints"))
        arrays = saved.arrays.items() if saved else ()
        weights = sum(array.size for key, array in arrays if key.startswith("state-weights-"))
        return {"steps_per_second": steady_rate(rows), "weights": weights, "rows": rows}

    def _theirs(self, module: str, game: str, enough: Enough, flags: str = "") -> Found:
        python = self.reference if module == "libraries" else None
        with tempfile.TemporaryDirectory() as folder:
            command = [*module_command(module, python), game, json.dumps(_plain_settings()), folder]
            rows = watch(command, folder, variables(flags), enough).rows
        return {"steps_per_second": steady_rate(rows), "rows": rows}

    def _speed(self, *overrides: str, on_cores: int | None = None) -> Found:
        """Of our training on EasyRocket, and what the network's passes cost for each step."""
        run = ["level=easy_rocket", *overrides]
        with _on_cores(on_cores) if on_cores else contextlib.nullcontext():
            found = self._ours([*run, *ENDLESS], for_seconds(self.window))
        passes = 1 + 3 * load_config(run).agent["epochs"]  # a backward pass costs two forward ones
        speed, weights = found["steps_per_second"], found["weights"]
        return {"steps_per_second": speed, "weights": weights, "flop": 2 * weights * passes}

    def steps(self) -> Cases:
        """We play whole episodes, since we slow down as machines appear. The reference's cost does
        not depend on the state, so it plays the first 100 steps.
        """
        cases: Cases = {}
        for name, level in _SCENARIOS.items():
            request = {"case": "fresh", "level": name, "batch": self.batch}
            chunks = max(int(LEVELS[level].params.max_timesteps) // CHUNK, _LEAST_CHUNKS)
            sides = request | {"chunks": chunks}, request | {"chunks": 1}
            cases[name] = partial(self._in_turns, *sides, reference_flags())
        busy = {"case": "busy", "batch": self.batch, "chunks": BUSY_CHUNKS}
        busy["factory"] = factory_lists(16)
        return cases | {"busy 16x16": partial(self._in_turns, busy, busy, reference_flags())}

    def mining(self) -> Cases:
        def enough(rows: list[Row]) -> bool:
            reached = any((row.score or 0) >= self.score for row in rows)
            late = rows[-1].seconds - rows[0].seconds >= self.limit
            return for_seconds(self.window)(rows) and (reached or late)

        def case(side: Callable[..., Found], *arguments: Any) -> Callable[[], Found]:
            return lambda: {"target": self.score} | side(*arguments)

        plain = ["level=mining", "agent=ppo_plain", *ENDLESS]
        cases = {
            "our default": case(self._ours, ["level=mining", *commands.ONLY_TRAINING], enough),
            "our ppo_plain": case(self._ours, plain, enough),
            "rejax's PPO, our environment": case(self._theirs, "rejax_ppo", "mining", enough),
        }
        textbook = case(self._theirs, "libraries", "Mining-v1", enough, reference_flags())
        return cases | ({"textbook PPO, the reference": textbook} if self.reference else {})

    def others(self) -> Cases:
        def measure(game: str) -> Found:
            request = {"case": "fresh", "level": game, "batch": self.batch, "chunks": 1}
            trained = self._theirs("libraries", game, for_seconds(self.window))
            return self._in_turns(None, request) | {"training": trained["steps_per_second"]}

        return {game: partial(measure, game) for game in OTHER_GAMES if self.reference}

    def training(self) -> Cases:
        return {
            "matrices": partial(self._in_turns, {"case": "matrices", "side": 2048}),
            "ppo": self._speed,
            "ppo_plain": partial(self._speed, "agent=ppo_plain"),
        }

    def scaling(self) -> Cases:
        def busy(side: int, batch: int, observation: str | None = None) -> Callable[[], Found]:
            request = {"case": "busy", "factory": factory_lists(side), "batch": batch, "chunks": 1}
            return partial(self._in_turns, request | {"observation": observation})

        return {
            **{f"steps by batch: {n}": busy(16, n) for n in (16, 256, 4096)},
            **{f"steps by map: {n}": busy(n, 64, "superficial_local") for n in (16, 32, 64)},
            "training, 512 environments": partial(self._speed, "agent.num_envs=512"),
            **{
                f"training, cores: {n}": partial(self._speed, on_cores=n)
                for n in (1, 2, 4, 8, 16)
                if n < cores()
            },
        }

    def commands(self) -> Cases:
        def cold_and_warm() -> Found:
            with tempfile.TemporaryDirectory() as cache:
                runs = {"cold": commands.README_RUN, "warm": [*commands.README_RUN, "seed=1"]}
                own = commands.with_cache(cache)
                return {name: commands.timed(run, own) for name, run in runs.items()}

        return {"fill_pallet": cold_and_warm}
