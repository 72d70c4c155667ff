"""Run folders with made-up figures, in the format that training writes."""

import json

import numpy as np
import yaml


def validating(scores):
    """For `logged`: each seed has this score in every validation."""
    return lambda seed, _: {"eval/score": scores[seed], "eval/success_rate": 0}


def write_run(folder, scores, settings=None, own=None, finished=True, rows=8, logged=None):
    """`scores` is each seed's last score, or None where it diverges. `own` is settings by seed.

    `logged(seed, row_number)` gives more metrics for a row, or others.
    """
    config = {"format_version": 1, "seed": min(scores), "num_seeds": len(scores)}
    config |= {"run_dir": str(folder), "level": {"name": "mining"}, "reward": {"name": "dense"}}
    config |= {"total_steps": 8192, "distributed": {"process_id": None}}
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(config | (settings or {})))
    lines = []
    for seed, score in scores.items():
        for step in range(1, (rows if score is not None else rows // 2) + 1):
            now = (score or 1) * float(np.tanh(3 * step / rows))
            row = {"seed": seed, "env_steps": 1000 * step, "ppo/entropy": None}
            if step > 1:  # no episode has ended before
                row |= {"episode/score": now, "episode/return": 3 * now}
                row |= {"episode/success": min(now / 30, 1), "achievements/first": step / rows}
                row |= {r"achievements/$\frac{<b>$": min(now / 40, 1)}
            row |= logged(seed, step) if logged else {}
            lines.append(json.dumps(row) + "\n")
    (folder / "metrics.jsonl").write_text("".join(lines) + ("" if finished else '{"seed": 0, "en'))
    if finished:
        each = [
            {"seed": seed, "score": score, "return": 3 * score, "success_rate": min(score / 30, 1)}
            for seed, score in scores.items()
            if score is not None
        ]
        members = [
            {"seed": seed, "settings": (own or {}).get(seed, {}), "diverged": score is None}
            for seed, score in scores.items()
        ]
        figures = each[0] if len(each) == len(scores) == 1 else {"per_seed": each}
        summary = {"format_version": 1, "env_steps": 8192, "eval": figures, "members": members}
        (folder / "summary.json").write_text(json.dumps(summary))
    return folder


def write_trial(folder, agent, steps, seeds=(0,), budget=400_000, pace=1e-5, **options):
    """A run whose success reaches 95% after these steps, or which diverges if they are None.

    It validates every 20,000 steps, and a step takes `pace` seconds. Under a cost it stops at the
    target. The options are `objective`, `pruned_at` (steps), `timed` and other `settings`.
    """
    objective = options.get("objective", "steps_to_target")
    stop = {"target": 0.95, "measure": "success_then_score"} if "target" in objective else {}
    end = min(budget, options.get("pruned_at") or budget)
    reached = bool(stop and steps and steps <= end)
    end = int(np.ceil(steps / 1000)) * 1000 if reached else end
    marks = [*range(20_000, end, 20_000), end]

    def logged(_, row):
        success = float(1 / (1 + 19 ** (2 - 3 * marks[row - 1] / (steps or 1e9))))
        figures = {"success_rate": success, "score": 30 * success, "return": -success}
        return {"env_steps": marks[row - 1]} | {f"eval/{k}": v for k, v in figures.items()}

    last = logged(0, len(marks))["eval/score"] if steps else None
    settings = {"agent": agent, "objective": objective, "stop": stop, "total_steps": budget}
    settings |= {"level": {"name": "deploy_miner"}} | options.get("settings", {})
    write_run(folder, dict.fromkeys(seeds, last), settings, rows=len(marks), logged=logged)
    summary = json.loads((folder / "summary.json").read_bytes())
    costs = {"steps_to_target": end, "seconds_to_target": end * pace} if reached else {}
    summary |= {"env_steps": end, "total_steps": budget, "seconds": {"train": end * pace}}
    summary["stopped"] = "target" if reached else "callback" if end < budget else None
    summary["members"] = [member | costs for member in summary["members"]]
    (folder / "summary.json").write_text(json.dumps(summary))
    if options.get("timed", True):
        lines = [json.dumps({"env_steps": mark, "seconds": mark * pace}) + "\n" for mark in marks]
        (folder / "seconds.jsonl").write_text("".join(lines))
    return folder


def write_study(folder, trials=30, seed=0, **options):
    """A study in which the rate matters most, the batch less, and the other settings not at all.

    Of the slow trials, every other one is pruned.
    """
    random = np.random.default_rng(seed)
    for number in range(trials):
        agent = {
            "lr": float(10 ** random.uniform(-4, -1.5)),
            "entropy": float(10 ** random.uniform(-3, -1)),
            "gae_lambda": float(random.uniform(0.7, 0.98)),
            "num_envs": int(random.choice([32, 64, 128, 256])),
            "epochs": int(random.integers(1, 5)),
            "activation": str(random.choice(["relu", "tanh"])),
            "hidden": [int(random.choice([64, 128, 256]))] * 2,
        }
        slowness = (np.log10(agent["lr"]) + 2.5) ** 2 + 0.2 * np.log2(agent["num_envs"] / 32)
        steps = 90_000 * float(np.exp(slowness + random.normal(0, 0.1)))
        pruned_at = 160_000 if steps > 300_000 and number % 2 else None
        pace = 4e-6 * (1 + agent["epochs"])
        write_trial(folder / str(number), agent, steps, pace=pace, pruned_at=pruned_at, **options)
    return folder
