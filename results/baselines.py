"""Trains the baselines that are not yet finished, and writes `baselines.csv` and `baselines.md`.

    python results/baselines.py [WORD...]

With words, only the commands that contain one of them run, and the other rows stay. Runs are kept
in `results/runs/baselines/`, so a stopped one resumes; delete a run's folder to repeat it.
"""

import csv
import re
import subprocess
import sys
from pathlib import Path

from factoriax.agents import train
from factoriax.levels.missions import MISSIONS
from factoriax.levels.skills import SKILLS

HERE = Path(__file__).parent
COMMANDS = [
    *(f"level={level.name} reward=shaped" for level in (*SKILLS, *MISSIONS)),
    "level=memory_corridor reward=shaped agent=ppo_gru",
    "level=mining",
    "level=mining agent=ppo_cnn observation=superficial_global total_steps=3e5",
    "level=craft_pallets reward=shaped agent=ppo_cnn observation=pixels",
    "level=gymnax level.id=CartPole-v1",
    "level=navix level.id=Navix-DoorKey-5x5-v0",
]
_SHOWN = ("success", "score", "steps", "seconds")


def folder_of(command: str) -> Path:
    return HERE / "runs" / "baselines" / re.sub(r"\W+", "-", command)


def measure(command: str) -> dict[str, str]:
    quiet = ["wandb.mode=disabled", "replay.enabled=false", f"run_dir='{folder_of(command)}'"]
    summary = train([*command.split(), *quiet]).summary
    commit = subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=HERE, text=True)
    return {
        "command": command,
        "success": f"{summary['eval']['success_rate']:.3f}",
        "score": f"{summary['eval']['score']:.2f}",
        "steps": str(summary["env_steps"]),
        "seconds": f"{summary['seconds']['total']:.0f}",
        "commit": commit.strip(),
        "hardware": "{processor}, {cores} cores, JAX {jax}".format(**summary["hardware"]),
    }


def write(rows: list[dict[str, str]]) -> None:
    with (HERE / "baselines.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    lines = [
        "# Baselines\n",
        "Written by `python results/baselines.py`. Each row is seed 0, evaluated on 256 unseen",
        "episodes; seconds include compiling. `baselines.csv` adds the commit and the hardware.\n",
        "| `python train.py` with | " + " | ".join(_SHOWN) + " |",
        "|---" * (1 + len(_SHOWN)) + "|",
        *(f"| `{r['command']}` | " + " | ".join(r[key] for key in _SHOWN) + " |" for r in rows),
    ]
    (HERE / "baselines.md").write_text("\n".join(lines) + "\n")


def main(words: list[str]) -> None:
    table = HERE / "baselines.csv"
    stored = csv.DictReader(table.read_text().splitlines()) if table.exists() else ()
    rows = {row["command"]: row for row in stored}
    for command in COMMANDS:
        finished = command in rows and (folder_of(command) / "summary.json").exists()
        if not finished and (not words or any(word in command for word in words)):
            rows[command] = measure(command)
            write([rows[name] for name in COMMANDS if name in rows])


if __name__ == "__main__":
    main(sys.argv[1:])
