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
        figures = each[0] if len(scores) == 1 else {"per_seed": each}
        summary = {"format_version": 1, "env_steps": 8192, "eval": figures, "members": members}
        (folder / "summary.json").write_text(json.dumps(summary))
    return folder
