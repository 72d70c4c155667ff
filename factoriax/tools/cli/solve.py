"""`factoriax solve`: search one layout for a win, shorten it, and save it as a recording."""

import argparse
import dataclasses
import itertools
import json
import random
import sys
import time
from pathlib import Path
from typing import Any

import jax

from factoriax.common.output_files import check_output
from factoriax.common.settings import flatten
from factoriax.errors import InputError
from factoriax.game.env.requirements import require
from factoriax.game.recordings.recording import Recording
from factoriax.game.recordings.recording_file import RECORDING
from factoriax.trainer.building.environments import build_env
from factoriax.trainer.building.levels import level_files, level_named
from factoriax.trainer.building.rewards import wants_default
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.config.overrides import as_overrides
from factoriax.trainer.config.schema import Config, as_data
from factoriax.trainer.host.hardware import keep_to_the_cpu
from factoriax.trainer.host.process import saving, say, without_x64
from factoriax.trainer.host.signals import StopRequest
from factoriax.trainer.search import progress_file
from factoriax.trainer.search.archive import Archive
from factoriax.trainer.search.batches import first_states
from factoriax.trainer.search.discovery import Discovery
from factoriax.trainer.search.episodes import episode_of
from factoriax.trainer.search.explorer import Explorer
from factoriax.trainer.search.plans import begin
from factoriax.trainer.search.simulator import Simulator
from factoriax.trainer.storage.identity import file_digest
from factoriax.trainer.tracking.display import activity, progress_bar, show_search

_KEYS = "level", "reward", "seed", "search.steps", "search.aim"
_EXPLORING = 0.8  # of the steps, at most. The rest are for shortening.
_SECONDS_PER_SAVE = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help=f"as for training: {', '.join(_KEYS)}"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the recording")


def _checked(override: str) -> list[str]:
    """A level file may stand where a level's name does."""
    key, _, value = override.lstrip("+~").partition("=")
    if key not in _KEYS and key.partition(".")[0] not in _KEYS:
        raise InputError(f"solve has no use for {key}. It takes {', '.join(_KEYS)}.")
    if key == "level" and level_named(value).path:
        return as_overrides({"level": "file", "level.path": value})
    return [override]


def _settings(config: Config) -> dict[str, Any]:
    """What a search must keep to go on. A level file counts by its contents."""
    data = as_data(config)
    data["level"]["path"] = [file_digest(str(path)) for path in level_files(config.level)]
    kept = flatten({key: data[key] for key in ("level", "reward", "seed")})
    return dict(json.loads(json.dumps(kept | {"search.aim": config.search.aim})))


def _under(config: Config, reward: str | None) -> Config:
    return dataclasses.replace(config, reward=dataclasses.replace(config.reward, name=reward))


def _earlier(out: Path, progress: Path, settings: dict[str, Any]) -> dict[str, Any] | None:
    check_output(out, RECORDING)
    if not progress.exists():
        if out.exists():
            raise InputError(
                f"{out} exists, and no search of ours lies beside it. Name a new file."
            )
        return None
    stored = progress_file.read(progress)
    old = stored["settings"]
    if changed := [key for key in old if old[key] != settings.get(key)]:
        what = "level file" if changed[0] == "level.path" else changed[0]
        raise InputError(f"{progress} holds a search with another {what}. Name a new file.")
    return stored


@without_x64()
def run(args: argparse.Namespace) -> None:
    keep_to_the_cpu()  # a search takes a few episodes at a time, and would wait for a card
    config = load_config([taken for typed in args.overrides for taken in _checked(typed)])
    progress = args.out.with_name(f"{args.out.name}.search.json")
    if progress.is_file() and wants_default(config.reward):
        config = _under(config, progress_file.read(progress)["settings"].get("reward.name"))
    wrapped, params = build_env(config)
    require("search", wrapped)
    env: Any = wrapped.unwrapped
    if wants_default(config.reward):
        config = _under(config, env.level.reward)
    settings = _settings(config)
    stored = _earlier(args.out, progress, settings)

    budget, for_return = config.search.steps, config.search.aim == "return"
    with activity("Compiling"):
        simulator = Simulator(env, params, not for_return)
        (start,) = simulator.saved(first_states(env, params, jax.random.key(config.seed)[None]))
        (root,) = simulator.results([begin(start)])
    archive = Archive(root, for_return, general=False)
    rng = random.Random(f"{config.seed} {stored['steps'] if stored else 0}")
    explorer = Explorer(simulator, Discovery(int(params.max_timesteps)), archive, rng)
    if stored:
        with activity(f"Resuming from step {stored['steps']:,}"):
            progress_file.restore(stored, explorer)
    _search(explorer, config, progress, settings)

    steps = simulator.steps
    (episode,) = simulator.results([episode_of(archive.best, skills=False)])
    first = simulator.restored(start)
    recording = Recording.from_actions(env, simulator.params, first, episode.actions)
    with saving(args.out):
        recording.save(args.out)
    unlocked = sum(step is not None for step in recording.unlock_steps.values())
    print(
        f"{'No win' if recording.goal_step is None else 'Won'} after {steps:,} steps of search. "
        f"Saved {args.out}: {len(recording):,} actions, a return of {recording.rewards.sum():.4g}, "
        f"{unlocked} of {len(recording.unlock_steps)} achievements."
    )
    if recording.goal_step is None:
        say(f"That is the furthest attempt. To go on, run this with search.steps={2 * budget}.")
        sys.exit(1)


def _search(explorer: Explorer, config: Config, progress: Path, settings: dict[str, Any]) -> None:
    simulator, archive, budget = explorer.simulator, explorer.archive, config.search.steps
    exploring = explorer.explore(int(_EXPLORING * budget), config.search.aim == "return")
    saved_at = time.monotonic()
    try:
        with StopRequest(), progress_bar(min(simulator.steps, budget), budget) as bar:
            for _ in itertools.chain(exploring, explorer.shorten(budget)):
                show_search(bar, simulator.steps, archive.best, len(simulator.env.achievement_ids))
                if time.monotonic() - saved_at > _SECONDS_PER_SAVE:
                    progress_file.save(progress, explorer, settings)
                    saved_at = time.monotonic()
    finally:
        progress_file.save(progress, explorer, settings)
