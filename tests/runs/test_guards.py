"""What a run says, refuses and schedules, short of training."""

import os
import signal
import subprocess
import sys
import types

import jax
import jax.numpy as jnp
import numpy as np
import psutil
import pytest

from factoriax import load_policy, train
from factoriax.analysis import Recording
from factoriax.trainer.building.environments import (
    build_env,
    build_tasks,
    spelled_out,
    unused_radius,
)
from factoriax.trainer.building.members import alone, members_of
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.host.hardware import needed_by
from factoriax.trainer.host.signals import StopRequest
from factoriax.trainer.runs import training
from factoriax.trainer.runs.schedule import Schedule
from tests.toy import SMALL, TOY

SWEPT = [
    "level=craft_miners",
    "reward=shaped",
    "reward.terms.time_cost=1",
    "members.grid.agent.gamma=[0.5]",
    "members.grid.reward.terms.time_cost.weight=[7]",
]


@pytest.mark.parametrize("level", ["fill_pallet", "belt_line", "science_tiers", "rocket"])
def test_a_run_validates_five_to_eleven_times(level):
    config = load_config([f"level={level}"])
    schedule = Schedule(config, build_tasks(config))
    assert 5 <= sum(schedule.due("validate", n + 1) for n in range(config.budget)) <= 11


@pytest.mark.parametrize(("row", "validated"), [(1, [2, 4, 6, 8, 10]), (3, [3, 6, 9, 10])])
def test_the_validations_added_to_a_short_run_split_no_row(row, validated):
    config = load_config(["level=mining", *SMALL, "total_steps=640", f"log.every_steps={64 * row}"])
    schedule = Schedule(config, build_tasks(config))
    assert [n for n in range(1, 11) if schedule.due("validate", n)] == validated


def test_a_member_alone_has_its_own_settings():
    config = load_config(SWEPT)
    env, params = build_env(alone(config, members_of(config)[0]))
    assert (params.discount, params.bootstrap_time_limit) == (0.5, True)
    assert env.reward_fn.terms["time_cost"][0] == 7


@pytest.mark.slow
def test_a_replay_and_a_loaded_policy_pay_what_the_member_was_paid(tmp_path):
    short = ["level.max_timesteps=20", "total_steps=128", "eval.episodes=1"]
    results = train([*SWEPT, *SMALL, *short, f"run_dir={tmp_path}"])
    replay, policy = Recording.load(tmp_path / "episode.npz"), load_policy(tmp_path)
    again = Recording.from_actions(policy.env, policy.params, replay.start, replay.actions)
    for episode in (replay, again):
        assert episode.rewards.sum() == pytest.approx(results.summary["eval"]["return"], abs=1e-4)


def test_a_radius_that_is_ignored_is_named_unless_it_is_the_levels():
    stored = load_config(["level=mining", "observation=x_ray_global"])
    stored = spelled_out(stored, build_tasks(stored))
    for view, warned in (("x_ray_global", True), ("x_ray_local", False), (None, False)):
        given = ["level=mining", f"observation={view}", "observation.radius=1"]
        config = load_config(given) if view else stored
        warning = unused_radius(config, build_tasks(config)) or ""
        assert ("observation.radius is ignored" in warning) == warned


def test_a_string_of_overrides_keeps_its_backslashes():
    words = training._words(r"""run_dir=C:\runs\a#1 "wandb.group=b c" """)
    assert words == [r"run_dir=C:\runs\a#1", "wandb.group=b c"]


def test_a_programs_need_counts_what_it_makes_on_the_way():
    sort = jax.jit(lambda a: jnp.sort(jnp.outer(a, a).ravel())[7])
    assert needed_by(sort.lower(np.zeros(1000, np.float32)).compile()) > 4e6


@pytest.mark.parametrize("count", [65536, 4096])  # by the shapes, and by the program
def test_what_cannot_fit_is_refused(toy, tmp_path, monkeypatch, count):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=1.2e6))
    with pytest.raises(ValueError, match="Training needs at least"):
        toy(tmp_path, f"agent.num_envs={count}", "total_steps=1e6", "devices=1")
    assert not (tmp_path / "checkpoints").exists()


@pytest.mark.parametrize(("free", "cause"), [(1e6, "on each device"), (3e7, "saves a checkpoint")])
def test_a_buffer_that_cannot_fit_is_named(toy, tmp_path, monkeypatch, free, cause):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=free))
    buffer = "agent=dqn", "agent.buffer_length=65536", "devices=1"
    with pytest.raises(ValueError, match=f"{cause}.* Lower agent.buffer_length=65536.$"):
        toy(tmp_path, *buffer)


def test_a_run_without_jit_is_refused(toy, tmp_path):
    with jax.disable_jit(), pytest.raises(ValueError, match="JAX_DISABLE_JIT"):
        toy(tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_any_number_of_episodes_is_evaluated_in_little_memory(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=5e5))
    settings = "eval.episodes=20001", "eval.every_steps=1e9", "agent.lr=0", "total_steps=64"
    figures = toy(tmp_path, *settings).summary["eval"]
    assert (figures["episodes"], figures["length"]) == (20001, 5)
    assert figures["success_rate"] == pytest.approx(1 / 32, rel=0.15)


def test_ctrl_c_stops_at_once_until_there_is_work_to_save():
    with StopRequest() as stop:
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        stop.work_to_save = True
        signal.raise_signal(signal.SIGINT)
    assert stop.signum == signal.SIGINT


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send SIGINT to one process")
def test_ctrl_c_does_not_wait_for_a_compile(tmp_path):
    script = """
import contextlib, os, signal, threading
from jax.stages import Lowered
from factoriax.trainer.command.train import main
once = threading.Lock()
def endless(*_):  # like XLA's, it takes no notice of Ctrl-C
    while True:
        with contextlib.suppress(KeyboardInterrupt):
            if once.acquire(blocking=False):
                os.kill(os.getpid(), signal.SIGINT)
            threading.Event().wait()
Lowered.compile = endless
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""
    command = [sys.executable, "-c", script, *TOY, f"run_dir={tmp_path}"]
    env = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
    assert (done.returncode, "Traceback" in done.stderr) == (130, False), done.stderr
