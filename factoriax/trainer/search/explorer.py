"""Go-Explore on one layout: return to a saved state, and explore from it in a short burst."""

import random
from collections.abc import Callable, Iterable, Iterator

from factoriax.trainer.search.archive import Archive
from factoriax.trainer.search.bursts import Bursts
from factoriax.trainer.search.discovery import Discovery
from factoriax.trainer.search.plans import Plan
from factoriax.trainer.search.simulator import Job, Simulator

_COST_OF_A_REQUEST = 8  # in ticks
_EPISODES_FOR_MORE, _EPISODES_FOR_OTHER_WINS = 300, 100  # its patience, in time limits
_EDITS_OF_PATIENCE = 400


class Explorer:
    def __init__(
        self, simulator: Simulator, discovery: Discovery, archive: Archive, rng: random.Random
    ) -> None:
        self.simulator, self.discovery, self.archive, self._rng = simulator, discovery, archive, rng
        self._time_limit = int(simulator.params.max_timesteps)
        self._ways = Bursts(discovery, archive, self._time_limit, rng)

    def explore(self, until: int, for_return: bool) -> Iterator[None]:
        """Up to that count of steps, or until it has won and done no better for a while."""
        simulator, archive = self.simulator, self.archive
        merit, began = archive.merit(archive.best), simulator.steps
        risen_at = began
        for _ in simulator.run(self._bursts()):
            yield
            if archive.merit(archive.best) > merit:
                merit, risen_at = archive.merit(archive.best), simulator.steps
            episodes = _EPISODES_FOR_MORE if for_return else _EPISODES_FOR_OTHER_WINS
            patience = max(episodes * self._time_limit, (risen_at - began) // 4)
            content = simulator.steps - risen_at > patience
            if simulator.steps >= until or (archive.best.success and content):
                return

    def shorten(self, until: int) -> Iterator[None]:
        """Edits the best plan, up to that count of steps or until edits have stopped helping."""

        def edits() -> Iterator[Job[None]]:
            best, failures = self.archive.best, 0
            while failures < _EDITS_OF_PATIENCE and self.simulator.steps < until and best.plan:
                yield self._ways.edit(best)
                failures = failures + 1 if self.archive.best is best else 0
                best = self.archive.best

        return self.simulator.run(edits())

    def replay(self, plans: Iterable[Plan]) -> None:
        """Puts the states along these plans in the archive."""
        self.simulator.results(self._ways.along(self.archive.root, plan) for plan in plans)

    def _bursts(self) -> Iterator[Job[None]]:
        """Each kind gets a fixed share of the steps, however long its bursts are."""
        shares: dict[Callable[[], Job[None]], float] = {
            self._ways.roam: 1.0,
            self._ways.build: 6.0 if self._ways.has_kit else 0.7,
            self._ways.stock_up: 1.0,
            self._ways.experiment: 3.0,
            self._ways.graft: 2.0,
            self._ways.edit_best: 1.5,
            self._ways.edit_quickest: 1.5,
        }
        spent, runs = (dict.fromkeys(shares, start) for start in (100.0, 1.0))

        def counted(kind: Callable[[], Job[None]]) -> Job[None]:
            job, played = kind(), None
            runs[kind] += 1
            spent[kind] += 100  # or one with nothing to do would be drawn for ever
            try:
                while True:
                    played = yield job.send(played)  # type: ignore[arg-type]
                    spent[kind] += _COST_OF_A_REQUEST + sum(played.ticks)
            except StopIteration:
                return

        while True:
            weights = [share * runs[kind] / spent[kind] for kind, share in shares.items()]
            yield counted(self._rng.choices(list(shares), weights)[0])
