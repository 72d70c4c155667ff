"""The factory benchmark's table: `python results/factories.py [WORD ...]`.

It makes the rows whose names hold a word, or all of them, keeps the others in `factories.json`,
and prints the table. Runs are kept in `results/runs/factories/COMMIT/`, so a stopped one resumes.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from catalogue import HERE, commit
from factory_play import Designer, on_foot, save_designs
from showcase import export_policy

import factoriax
from factoriax.factories import FACTORY_LEVELS, frozen_tasks, score_blueprints
from factoriax.factories.scoring import succeeds
from factoriax.host.hardware import describe_hardware
from factoriax.host.process import use_compile_cache
from factoriax.render import save_video
from factoriax.scripted.builder import build
from factoriax.scripted.planner import plan
from factoriax.scripted.showing import run_after

IMITATION = "level=factories agent.imitation_steps=4e5 num_seeds=3"
SCORE_ALONE = "level=factories total_steps=3e6"
POLICY = HERE / "policies" / "factories"
ATTEMPTS = 64

Row = dict[str, Any]  # by level, the success and the score of each seed
_FILE = HERE / "factories.json"
_RUNS = HERE / "runs" / "factories" / commit()


def _row(scores_on: Callable[[str], np.ndarray]) -> Row:
    each = {level: scores_on(level) for level in FACTORY_LEVELS}
    return {level: [[float(succeeds(s).mean()), float(s.mean())]] for level, s in each.items()}


def _trained(command: str, name: str) -> Row:
    """The last policy of each seed, by the run's own evaluation."""
    words = [*command.split(), "devices=1", "wandb.mode=disabled"]
    summary = factoriax.train([*words, f"run_dir={_RUNS / name}"]).summary
    seeds = summary["eval"].get("per_seed", [summary["eval"]])
    row: Row = {
        level: [[s["levels"][level][key] for key in ("success_rate", "score")] for s in seeds]
        for level in FACTORY_LEVELS
    }
    return row | {"command": command, **{key: summary[key] for key in ("env_steps", "seconds")}}


def imitation() -> Row:
    row = _trained(IMITATION, "imitation")
    export_policy(_RUNS / "imitation", POLICY)
    return row


def planner(level: str) -> np.ndarray:
    tasks = frozen_tasks(level)
    seen = (tasks.at(n)._replace(solution=None, order=None) for n in range(len(tasks.item)))
    return score_blueprints(level, tasks, np.array([plan(level, task) for task in seen]))


def best_of_many(level: str) -> np.ndarray:
    """A task that has its full score gets no more attempts."""
    tasks, designer = frozen_tasks(level), Designer.of(POLICY, level)
    best = np.zeros(len(tasks.item))
    for done in range(0, ATTEMPTS, 2):
        if len(rows := np.flatnonzero((best < 1) | (not FACTORY_LEVELS[level].capped)).repeat(2)):
            np.maximum.at(best, rows, designer.scores(tasks.at(rows), seed=done))
    return best


def embodied(level: str) -> np.ndarray:
    tasks = frozen_tasks(level)
    return on_foot(level, tasks, Designer.of(POLICY, level).draw(tasks, seed=0))


def pictures() -> Row:
    """The first tasks and the first attempts, not chosen ones; and the first success, on foot."""
    level = "factory_assemble"
    tasks = frozen_tasks(level).at(slice(20))
    blueprints = Designer.of(POLICY, level).draw(tasks, seed=0)
    works = succeeds(score_blueprints(level, tasks, blueprints))
    save_designs(tasks, blueprints, works, HERE / "replays" / "factories.png")
    task = tasks.at(shown := int(works.argmax()))
    episode = run_after(task, level, build(task, blueprints[shown]))
    assert episode.goal_step is not None, "the line that is shown must deliver"
    save_video(episode, HERE / "replays" / "factory.gif")
    return {"working": int(works.sum()), "replayed_task": shown}


def scoring_speed() -> Row:
    tasks = frozen_tasks("factory_smelt").at(np.arange(8192) % 256)
    score_blueprints("factory_smelt", tasks.at(slice(512)), tasks.solution[:512])  # compiles
    began = time.perf_counter()
    score_blueprints("factory_smelt", tasks, tasks.solution)
    return {"blueprints_per_second": 8192 / (time.perf_counter() - began)}


def _at_random(among: str) -> Callable[[], Row]:
    return lambda: _row(lambda lv: Designer.of(POLICY, lv).scores(frozen_tasks(lv), 0, among))


ROWS: dict[str, Callable[[], Row]] = {
    "Imitation, then PPO": imitation,
    "PPO from the score alone": lambda: _trained(SCORE_ALONE, "score_alone"),
    f"Published policy, best of {ATTEMPTS}": lambda: _row(best_of_many),
    "Published policy, built on foot": lambda: _row(embodied),
    "Random actions": _at_random("actions"),
    "Random choices at the ports": _at_random("ports"),
    "Planner": lambda: _row(planner),
    "pictures": pictures,
    "scoring speed": scoring_speed,
}


def _cell(level: str, seeds: list[list[float]]) -> str:
    if FACTORY_LEVELS[level].capped:
        return " / ".join(f"{100 * success:.1f}" for success, _ in seeds)
    return " / ".join(f"{score:.2f}" for _, score in seeds)


def _stored() -> dict[str, Row]:
    return dict(json.loads(_FILE.read_bytes())) if _FILE.exists() else {}


def main(words: list[str]) -> None:
    use_compile_cache()
    for name, make in ROWS.items():
        if not words or any(word in name for word in words):
            row = make() | {"commit": commit(), "hardware": describe_hardware(1)}
            _FILE.write_text(json.dumps(_stored() | {name: row}, indent=1) + "\n", "utf-8")
    for name, row in _stored().items():
        if FACTORY_LEVELS.keys() <= row.keys():
            print(f"| {name} | {' | '.join(_cell(lv, row[lv]) for lv in FACTORY_LEVELS)} |")


if __name__ == "__main__":
    main(sys.argv[1:])
