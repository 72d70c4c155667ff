"""Everything that a run writes besides checkpoints. Only the first process writes."""

from collections.abc import Sequence
from typing import Any

from factoriax import FactoriaxEnv
from factoriax.agents.agent import Weights
from factoriax.agents.evaluation import Evaluation
from factoriax.agents.streams import EVALUATION
from factoriax.runs.clock import Clock
from factoriax.runs.display import evaluation_table
from factoriax.runs.evaluator import Evaluator, Figures, combined, member_of
from factoriax.runs.folder import Row, RunFolder
from factoriax.runs.hardware import describe_hardware
from factoriax.runs.members import members_of, tuning_of
from factoriax.runs.schema import Config
from factoriax.runs.tracking import Tracker
from factoriax.settings import flatten


class Outputs:
    def __init__(
        self, config: Config, folder: RunFolder, evaluator: Evaluator, resumed: bool
    ) -> None:
        self.config, self.folder, self.evaluator = config, folder, evaluator
        self.members = members_of(config)
        self.tuning = tuning_of(config, self.members)
        self.tracker = Tracker(config, folder, self.members, resumed)

    def log(self, rows: Sequence[Row]) -> None:
        self.folder.append(rows)
        self.tracker.log(rows)

    def evaluate(self, weights: Weights, index: int, purpose: int) -> Evaluation:
        own_weights, tuning = member_of((weights, self.tuning), index)
        return self.evaluator(own_weights, tuning, self.members[index].seed, purpose)

    def replay(self, evaluation: Evaluation, index: int, env_steps: int, name: str) -> None:
        if self.config.replay.enabled and isinstance(self.evaluator.env, FactoriaxEnv):
            path = self.folder.path / name
            path.parent.mkdir(exist_ok=True)
            self.evaluator.save_replay(
                evaluation, path.with_suffix(".gif"), path.with_suffix(".npz")
            )
            self.tracker.log_replay(self.members[index].seed, env_steps, path.with_suffix(".gif"))

    def final_figures(self, weights: Weights, env_steps: int, diverged: Sequence[bool]) -> Figures:
        """Evaluates the members that did not diverge, and saves a replay of the best."""
        healthy = [index for index, failed in enumerate(diverged) if not failed]
        evaluations = [self.evaluate(weights, index, EVALUATION) for index in healthy]
        each = [self.evaluator.figures(evaluation) for evaluation in evaluations]
        seeds = [self.members[index].seed for index in healthy]
        for seed, figures in zip(seeds, each, strict=True):
            self.tracker.summarise(seed, flatten(figures, separator="/"))
        best = max(range(len(each)), key=lambda i: each[i][self.config.objective])
        self.replay(evaluations[best], healthy[best], env_steps, "episode")
        return combined(seeds, each, list_each=len(self.members) > 1)

    def finish(
        self, figures: Figures, env_steps: int, diverged: Sequence[bool], clock: Clock, devices: int
    ) -> dict[str, Any]:
        from factoriax.runs.curves import save_curves  # matplotlib is slow to import

        save_curves(self.folder.rows(), self.folder.path / "curves.png")
        seconds = clock.seconds()
        steps = env_steps * len(self.members)
        summary = {
            "env_steps": env_steps,
            "steps_per_second": steps / seconds["train"] if steps else 0.0,
            "seconds": seconds,
            "eval": figures,
            "members": [
                {**member._asdict(), "diverged": bool(failed)}
                for member, failed in zip(self.members, diverged, strict=True)
            ],
            "hardware": describe_hardware(devices),
        }
        self.folder.write_summary(summary)
        print(evaluation_table(figures, self.members, self.config.objective))
        if failed := [str(m.seed) for m, bad in zip(self.members, diverged, strict=True) if bad]:
            print(f"Diverged, and left out: seed {', '.join(failed)}")
        print(f"Saved in {self.folder.path}", flush=True)
        return summary
