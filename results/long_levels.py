"""Trains `agent=ppo_long` on the long levels, and publishes what docs/recipes.md reports of it.

    python results/long_levels.py

Runs are kept in `results/runs/long_levels/`, so a stopped one resumes and a finished one is reused.
"""

import json
import subprocess
import sys
from pathlib import Path

import matplotlib.style
from catalogue import HERE
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from showcase import export_policy, save_replay

from factoriax.tools.report.figures import STYLE
from factoriax.trainer.storage.folder import RunFolder

# The recipe was tuned on seeds from 100 up. On one device, a run does not depend on the cores.
_RECIPE = "agent=ppo_long seed=0 devices=1 wandb.mode=disabled"
_LEVELS = {"easy_rocket": "", "science_tiers": "total_steps=3e7", "rocket": "total_steps=1e7"}
_POLICY = HERE / "policies" / "easy_rocket_ppo"


def trained(level: str) -> RunFolder:
    """Return the folder of a level's run, which is made or finished first if need be."""
    folder = RunFolder(HERE / "runs" / "long_levels" / level)
    if not folder.summary.exists():
        words = f"level={level} {_RECIPE} {_LEVELS[level]}".split()
        train = [sys.executable, "train.py", *words, f"run_dir={folder.path}"]
        subprocess.run(train, cwd=HERE.parent, check=True)
    return folder


def row_of(level: str, folder: RunFolder) -> str:
    """Return a run's row of the table, from an evaluation on 1,000 new layouts."""
    command = [sys.executable, "-m", "factoriax", "eval", str(folder.path), "--json"]
    found = json.loads(subprocess.check_output([*command, "--episodes", "1000", "--seed", "1"]))
    steps = json.loads(folder.summary.read_bytes())["env_steps"]
    return (
        f"| `{level}` | {steps / 1e6:.0f}M | {found['score']:.1f} | {found['success_rate']:.1%} |"
    )


def save_curve(folder: RunFolder, picture: Path) -> None:
    """Draw the score and the share of launches, in the training episodes from true starts."""
    rows = [row for row in folder.rows() if "episode/score" in row]
    titles = {"score": "Achievements, of 25", "success": "Episodes with a launch"}
    with matplotlib.style.context(STYLE):
        figure = Figure(figsize=(9, 3.2))
        for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
            axes.plot([row["env_steps"] for row in rows], [row[f"episode/{key}"] for row in rows])
            axes.set(title=title, xlabel="environment steps", xlim=0, ylim=0)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.savefig(picture, dpi=90)


def main() -> None:
    runs = {level: trained(level) for level in _LEVELS}
    export_policy(runs["easy_rocket"].path, _POLICY)
    save_curve(runs["easy_rocket"], _POLICY / "curve.png")
    save_replay(runs["easy_rocket"].path, _POLICY / "replay.gif")
    print("| Level | Steps | Score | Success |\n|---|---|---|---|")
    for level, folder in runs.items():
        print(row_of(level, folder))


if __name__ == "__main__":
    main()
