"""The published policies, and the replays in `results/replays/`."""

import dataclasses
import shutil
from pathlib import Path

import jax
import numpy as np
from catalogue import HERE, POLICIES, REPLAYS, folder_of
from jax import Array

from factoriax import load_policy
from factoriax.analysis import Recording
from factoriax.engine import EnvState
from factoriax.render import save_video
from factoriax.trainer.storage import checkpoints
from factoriax.trainer.storage.folder import RunFolder
from factoriax.trainer.storage.saved_run import SavedRun


def export_policy(run: Path, to: Path) -> None:
    """A run folder with the weights of the member that did best in validation, and no more."""
    saved = SavedRun(run)
    index, whole = saved.index(None), saved.checkpoint
    kept = ("state-weights-", "state-diverged")
    arrays = {k: array[[index]] for k, array in whole.arrays.items() if k.startswith(kept)}
    arrays["best-objective"] = np.array([-np.inf])  # there is no other policy to call the best
    shutil.rmtree(to, ignore_errors=True)
    to.mkdir(parents=True)
    folder, seed = RunFolder(to), saved.members[index].seed
    words = tuple(word for word in saved.config.command.overrides if "run_dir=" not in word)
    command = dataclasses.replace(saved.config.command, overrides=words)  # with no local path
    alone = dataclasses.replace(saved.config, seed=seed, num_seeds=1, run_dir=None, command=command)
    folder.write_config(alone)
    checkpoints.save(folder.checkpoints, dataclasses.replace(whole, arrays=arrays), keep=1)
    for mark in to.rglob("commit_success.txt"):  # Orbax writes the absolute path into these
        mark.write_text("Checkpoint commit was successful\n", "utf-8")


def save_replay(run: Path, video: Path) -> None:
    """The first layout that is drawn, not a chosen one, up to the goal or the end."""
    policy = load_policy(run)
    env, params = policy.env, policy.params
    keys = jax.random.split(jax.random.key(0), 1 + int(params.max_timesteps))

    def step(state: EnvState, key: Array) -> tuple[EnvState, tuple[Array, Array]]:
        action, _ = policy(key, env.observe(state, params), env.action_mask(state, params))
        return env.advance(key, state, action, params)[0], (action, state.goal_reached)

    _, start = env.reset(keys[0], params)
    actions, late = jax.device_get(jax.lax.scan(step, start, keys[1:])[1])
    save_video(Recording.from_actions(env, params, start, actions[~late]), video, max_frames=201)


def _outdated(made: Path, command: str) -> bool:
    summary = folder_of(command) / "summary.json"
    return summary.exists() and (
        not made.exists() or made.stat().st_mtime < summary.stat().st_mtime
    )


def update_showcase() -> None:
    for name, command in POLICIES.items():
        if _outdated(HERE / "policies" / name / "config.yaml", command):
            export_policy(folder_of(command), HERE / "policies" / name)
    for name, command in REPLAYS.items():
        video = HERE / "replays" / f"{name}.gif"
        if _outdated(video, command):
            video.parent.mkdir(exist_ok=True)
            save_replay(folder_of(command), video)
