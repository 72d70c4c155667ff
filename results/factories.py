"""The leaderboard's own entries, its tables and its pictures.

    python results/factories.py [WORD...]

It makes the entries whose file names hold a word, or else all, and then the rest from the files in
`submissions/`. Work is kept in `results/runs/factories/COMMIT/`, so a stopped command resumes.
"""

import dataclasses
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from catalogue import HERE, commit
from factory_pictures import save_pictures
from factory_solvers import ATTEMPTS, ROCKET_ATTEMPTS, annealed, answers_of
from showcase import export_policy

from factoriax.factories import Submission
from factoriax.scripted.planner import plan

SUBMISSIONS, POLICY = HERE / "submissions", HERE / "policies" / "factories"
_RUNS, _PAGE = HERE / "runs" / "factories" / commit(), HERE.parent / "docs" / "leaderboard.md"
_ALWAYS = "devices=1", "wandb.mode=disabled", "replay.enabled=false"


def _ours(*words: object) -> str:
    """Runs a command on one core. More threads add in another order, and train another network."""
    command, cores = [sys.executable, *map(str, words)], os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})  # of this thread, and so of the process that it starts
    try:
        return subprocess.check_output(command, cwd=HERE.parent, encoding="utf-8")
    finally:
        os.sched_setaffinity(0, cores)


def _trained(command: str, folder: Path, also_on: str = "", **track: Any) -> Submission:
    """The designs of the run's last policy, on its own levels and perhaps on one more."""
    _ours("train.py", *command.split(), *_ALWAYS, f"run_dir={folder}")
    answers, file = dict[str, list[str]](), folder / "designs.json"
    for level in ([], ["--level", also_on])[: 1 + bool(also_on)]:
        _ours("-m", "factoriax", "eval", folder, *level, "--submission", file)
        answers |= Submission.load(file).answers
    method = f"python train.py {command}"
    return dataclasses.replace(Submission.load(file), answers=answers, method=method, **track)


def designer(folder: Path) -> Submission:
    command = "level=factory_mix agent=ppo_designer eval.every_steps=2e6"
    entry = _trained(command, folder, "factory_rocket", name="Designer")
    export_policy(folder, POLICY)
    return entry


def score_alone(folder: Path) -> Submission:
    command = "level=factories agent.outlook=true agent.epochs=1 agent.gae_lambda=0.95"
    return _trained(command, folder, name="PPO with no teacher", learned_from="score")


def untrained(folder: Path) -> Submission:
    command = "level=factories level.tasks=16 agent.lr=0 total_steps=4096"
    return _trained(command, folder, name="Untrained network", learned_from="nothing")


def tile_head(folder: Path) -> Submission:
    command = "level=factory_haul level.tasks=32768 level.missing=all agent=ppo_tiles"
    command += " agent.network.side=8 agent.imitation_steps=4e5 total_steps=1.1e6"
    return _trained(command, folder, name="A head for each tile", sees="raw")


def planner(folder: Path) -> Submission:
    return Submission(
        name="Planner",
        sees="raw",
        learned_from="nothing",
        evaluations=0,
        method="factoriax.scripted.planner.plan",
        answers=answers_of(plan, folder),
    )


def annealer(folder: Path) -> Submission:
    attempts = f"{ATTEMPTS} attempts, or {ROCKET_ATTEMPTS} on factory_rocket"
    return Submission(
        name="Annealer",
        sees="raw",
        learned_from="nothing",
        evaluations=ATTEMPTS,
        method=f"factoriax.scripted.annealer.anneal, with {attempts}",
        answers=answers_of(annealed, folder),
    )


ENTRIES: list[Callable[[Path], Submission]] = [
    *(annealer, planner, designer, score_alone, untrained, tile_head)
]


def main(words: list[str]) -> None:
    chosen = [make for make in ENTRIES if not words or any(w in make.__name__ for w in words)]
    if not chosen and words != ["tables"]:
        sys.exit(f"Name some of {', '.join(make.__name__ for make in ENTRIES)}, or tables alone.")
    SUBMISSIONS.mkdir(exist_ok=True)
    for make in chosen:
        make(_RUNS / make.__name__).save(SUBMISSIONS / f"{make.__name__}.json.gz")
    tables = _ours("-m", "factoriax", "score", SUBMISSIONS)
    before, _, rest = _PAGE.read_text("utf-8").partition("<!-- tables -->")
    _PAGE.write_text(f"{before}<!-- tables -->\n\n{tables}\n{rest[rest.index('<!--') :]}", "utf-8")
    shown = (Submission.load(SUBMISSIONS / f"{name}.json.gz") for name in ("annealer", "designer"))
    save_pictures(*shown)


if __name__ == "__main__":
    main(sys.argv[1:])
