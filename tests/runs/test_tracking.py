"""The real W&B client against a mock server on this machine."""

import os
import shlex
import sys
import threading
from pathlib import Path
from unittest import mock

import pytest
import wandb

from factoriax.runs import tracking
from factoriax.runs.folder import RunFolder
from factoriax.runs.members import members_of
from factoriax.runs.process import as_command
from factoriax.runs.schema import Config
from tests.runs.mock_wandb import MockWandb
from tests.runs.outcomes import wandb_logs

PROBES = ("STATS", "META", "MACHINE_INFO")


@pytest.fixture(scope="module")
def connected(tmp_path_factory):
    """The client knows only the mock: as its server, as its proxy, and with none of the user's
    settings or keys. Error reports and system probes are off.
    """
    home, server = tmp_path_factory.mktemp("home"), MockWandb()
    env = {k: v for k, v in os.environ.items() if "WANDB" not in k and "PROXY" not in k.upper()}
    env |= {f"WANDB_X_DISABLE_{probe}": "true" for probe in PROBES}
    env |= {f"WANDB_{kind}DIR": str(home) for kind in ("", "CONFIG_", "CACHE_", "DATA_")}
    env |= dict.fromkeys(("WANDB_BASE_URL", "HTTP_PROXY", "HTTPS_PROXY"), server.url)
    env |= {"WANDB_API_KEY": "0" * 40, "WANDB_ERROR_REPORTING": "false"}
    env |= {"NO_PROXY": "127.0.0.1", "NETRC": str(home / "netrc")}
    threading.Thread(target=server.serve_forever, daemon=True).start()
    wandb.teardown()  # it reads the environment once
    with server, mock.patch.dict(os.environ, env, clear=True):
        assert wandb.setup().settings.base_url == server.url
        yield server
        wandb.teardown()
        server.shutdown()


@pytest.fixture
def server(connected):
    connected.reset()
    connected.closing.clear()
    yield connected
    connected.closing.set()
    assert not connected.strays


def track(path, steps, resumed=False, ending="finished", seeds=1):
    """A run that logs these steps. Gives the ids of its members."""
    config, folder = Config(num_seeds=seeds), RunFolder(path)
    if not resumed:
        folder.metrics.unlink(missing_ok=True)
    tracker = tracking.Tracker(config, folder, members_of(config), resumed)
    rows = [{"seed": seed, "env_steps": step} for step in steps for seed in range(seeds)]
    folder.append(rows)
    tracker.log(rows)
    tracker.close(ending)
    return [f"{(path / 'wandb' / 'id').read_text('utf-8')}-{seed}" for seed in range(seeds)]


def offline_rows(path):
    """How many rows each offline run holds."""
    return [sum('"history"' in line for line in log.splitlines()) for log in wandb_logs(path)]


def test_a_resume_goes_on_in_its_run_and_a_restart_has_a_new_one(server, tmp_path):
    (first,) = track(tmp_path, [1, 2])
    assert track(tmp_path, [3], resumed=True) == [first]
    (second,) = track(tmp_path, [1, 2])
    assert {run: server.steps(run) for run in server.runs} == {first: [1, 2, 3], second: [1, 2]}


@pytest.mark.parametrize(
    ("ending", "told"),
    {
        "finished": (False, 0),
        "failed": (False, 1),
        "preempted": (True, 1),
        "interrupted": (False, 255),
    }.items(),
)
def test_the_server_learns_how_a_run_ended(ending, told, server, tmp_path):
    (run,) = track(tmp_path, [1], ending=ending)
    assert server.ending(run) == told


def test_a_refused_member_and_those_after_it_go_offline(server, tmp_path, capsys):
    server.on_start = lambda run: 403 if run and run.endswith("-1") else 200
    first, *others = track(tmp_path, [1, 2], seeds=3)
    said = capsys.readouterr().err
    assert "Warning" not in said
    assert (list(server.runs), server.steps(first)) == ([first], [1, 2])
    assert all(run in said.partition("To upload: wandb sync")[2] for run in others)
    assert len([*tmp_path.glob("wandb/offline-run-*")]) == 2


@pytest.mark.slow
def test_a_silent_server_sends_a_run_offline_until_it_answers(
    server, tmp_path, monkeypatch, capsys
):
    server.on_start = lambda run: server.closing.wait() and 200
    with monkeypatch.context() as patch:
        patch.setattr(tracking, "_START_SECONDS", 1)
        (run,) = track(tmp_path, [1, 2])
    assert "W&B is offline" in capsys.readouterr().err
    assert offline_rows(tmp_path) == [2]
    server.closing.set()
    track(tmp_path, [3], resumed=True)
    assert server.steps(run) == [1, 2, 3]


def test_a_malformed_key_sends_a_run_offline(server, tmp_path, monkeypatch, capsys):
    wandb.teardown()  # it keeps the key that it has read
    monkeypatch.setenv("WANDB_API_KEY", "short")
    track(tmp_path, [1])
    assert "W&B is offline (WANDB_API_KEY invalid" in capsys.readouterr().err
    assert not server.runs
    wandb.teardown()


def test_members_wait_for_the_server_together_and_give_up(server, tmp_path, monkeypatch, capsys):
    """No member is answered, and all three are waiting before the first has given up."""
    monkeypatch.setattr(tracking, "_FINISH_SECONDS", 1)
    together, finish = threading.Barrier(3, timeout=60), wandb.Run.finish
    monkeypatch.setattr(wandb.Run, "finish", lambda *a, **k: (together.wait(), finish(*a, **k)))
    server.on_end = lambda run: server.closing.wait() and 200
    track(tmp_path, [1], ending="preempted", seeds=3)
    assert not together.broken
    assert capsys.readouterr().err.count("Warning: W&B failed (Timed out") == 1


def test_wandb_files_the_sweep_under_our_project(server):
    from click.testing import CliRunner
    from wandb.cli import cli

    file = Path(__file__).parents[2] / "configs" / "sweep" / "wandb.yaml"
    result = CliRunner().invoke(cli.sweep, [str(file)])
    assert result.exit_code == 0, result.output
    (sweep,) = server.sweeps
    assert "'factoriax'" in str(sweep)
    assert "program: factoriax-train" in str(sweep)


def test_a_printed_command_is_quoted_for_the_systems_shell(monkeypatch):
    words = ["sync", r"C:\my runs\a", r"C:\b"]
    monkeypatch.setattr(sys, "platform", "linux")
    assert shlex.split(as_command(words)) == words
    monkeypatch.setattr(sys, "platform", "win32")
    assert as_command(words) == r'sync "C:\my runs\a" C:\b'
