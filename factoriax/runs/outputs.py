"""Everything that a run writes besides checkpoints. Only the first process writes."""

import math
import os
import statistics
from collections.abc import Sequence
from typing import Any

from factoriax.building.members import members_of, ranked
from factoriax.building.objective import value_of
from factoriax.config.schema import Config
from factoriax.host.clock import Clock
from factoriax.host.hardware import describe_hardware
from factoriax.host.process import say
from factoriax.runs.evaluator import Evaluations, Evaluator, Figures, combined
from factoriax.settings import flatten
from factoriax.storage.folder import Row, RunFolder
from factoriax.storage.plugin_code import digests
from factoriax.tracking.diagnosis import gaming_warnings
from factoriax.tracking.display import activity, evaluation_table, nth
from factoriax.tracking.tracker import Tracker
from factoriax.training.algorithm import Weights
from factoriax.training.streams import EVALUATION


class Outputs:
    def __init__(
        self, config: Config, folder: RunFolder, evaluator: Evaluator, resumed: bool
    ) -> None:
        self.config, self.folder, self.evaluator = config, folder, evaluator
        self.members = members_of(config)
        self.code = digests(config)  # now, since the files may be edited while it trains
        self.tracker = Tracker(config, folder, self.members, resumed)

    def log(self, rows: Sequence[Row]) -> None:
        self.folder.append(rows)
        self.tracker.log(rows)

    def evaluate(self, weights: Weights, index: int, purpose: int) -> Evaluations:
        return self.evaluator(weights, index, self.members[index].seed, purpose)

    def replay(self, evaluation: Evaluations, index: int, env_steps: int, name: str) -> None:
        if self.config.replay.enabled and self.evaluator.has_replays:
            path = self.folder.path / name
            path.parent.mkdir(exist_ok=True)
            self.evaluator.save_replay(
                evaluation, self.members[index], path.with_suffix(".gif"), path.with_suffix(".npz")
            )
            self.tracker.log_replay(self.members[index].seed, env_steps, path.with_suffix(".gif"))

    def final_figures(
        self, weights: Weights, env_steps: int, validation: dict[int, float]
    ) -> Figures:
        """Evaluates the members that did not diverge, and saves a replay of the best.

        `validation` has their best objectives by seed: minus infinity for one that had none.
        """
        indices = {member.seed: index for index, member in enumerate(self.members)}
        evaluations, each = {}, []
        for position, seed in enumerate(validation):
            with activity(nth("Evaluating", position, len(validation))):
                evaluations[seed] = self.evaluate(weights, indices[seed], EVALUATION)
            each.append(self.evaluator.figures(evaluations[seed]))
            self.tracker.summarise(seed, flatten(each[-1], separator="/"))
        best = ranked(validation)[0]
        self.replay(evaluations[best], indices[best], env_steps, "episode")
        return combined(env_steps, list(validation), each, list_each=len(self.members) > 1)

    def finish(
        self,
        figures: Figures,
        env_steps: int,
        validation: dict[int, float],
        clock: Clock,
        devices: int,
    ) -> dict[str, Any]:
        from factoriax.tracking.curves import save_curves  # matplotlib is slow to import

        rows = self.folder.rows()
        save_curves(rows, self.evaluator.algorithm.name, self.folder.path / "curves.png")
        seconds = clock.seconds()
        steps = env_steps * len(self.members)
        objective = self.config.objective
        bests = {seed: best for seed, best in validation.items() if math.isfinite(best)}
        summary = {
            "env_steps": env_steps,
            "total_steps": self.config.total_steps,
            "steps_per_second": steps / seconds["train"] if steps else 0.0,
            "seconds": seconds,
            "objective": statistics.fmean(bests.values())
            if bests
            else value_of(objective, figures),
            "eval": figures,
            "members": [
                member._asdict()
                | {"diverged": member.seed not in validation, "validation": bests.get(member.seed)}
                for member in self.members
            ],
            "hardware": describe_hardware(devices),
        }
        if self.code:
            summary["code"] = self.code
        if self.config.searches:
            summary["search_steps"] = sum(row.get("search/steps", 0) for row in rows)
        self.folder.write_summary(summary)
        print(evaluation_table(figures, self.members, objective, validation))
        if failed := [str(m.seed) for m in self.members if m.seed not in validation]:
            print(f"Diverged, and left out: seed {', '.join(failed)}")
        print(f"Saved in {os.fsencode(self.folder.path).decode(errors='replace')}", flush=True)
        for warning in gaming_warnings(self.config, self.evaluator.tasks, rows):
            say(warning)
        return summary
