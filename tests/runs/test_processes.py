"""Real processes: signals, several devices and hosts, and the sweepers."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from factoriax.tools.cli import main
from factoriax.trainer.storage.checkpoints import steps_in
from factoriax.trainer.storage.folder import RunFolder
from tests.runs.outcomes import arrays, assert_same_run, summary, wandb_logs
from tests.toy import SMALL

ROOT = Path(__file__).parents[2]
TOY = ["train.py", "level._target_=tests.toy.Toy", *SMALL]
REAL = ["train.py", "level=mining", "replay.enabled=false", *SMALL]
slow = pytest.mark.slow
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")


def start(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | {"PYTHONUTF8": "1"} | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def finish(process, code=0):
    try:
        output, _ = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == code, output
    return output


def wait_for_step(folder, step, process):
    while not any(row["env_steps"] >= step for row in RunFolder(folder).rows()):
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)


def start_two(*arguments, each=((), ()), variables=({}, {})):
    """The two processes of one run, on this machine's loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    cluster = ["distributed.enabled=true", f"distributed.coordinator={address}"]
    cluster += ["distributed.num_processes=2", "devices=1"]
    return [
        start(*arguments, *cluster, f"distributed.process_id={index}", *own, **variables[index])
        for index, own in enumerate(each)
    ]


@posix
@pytest.mark.parametrize(
    ("program", "kills"),
    [
        pytest.param([*TOY, "agent=ppo_gru"], 1, marks=[slow, pytest.mark.guard], id="toy"),
        pytest.param([*REAL, "agent=ppo"], 5, marks=slow, id="mlp"),
        pytest.param([*REAL, "agent=ppo_gru"], 5, marks=[slow, pytest.mark.guard], id="gru"),
    ],
)
def test_a_run_that_is_killed_and_stopped_ends_as_an_unbroken_one(program, kills, tmp_path):
    interval, chance = 1280, random.Random(0)
    budget = 4 * interval * (kills + 2)
    command = [*program, f"total_steps={budget}", f"checkpoint.every_steps={interval}"]
    finish(start(*command, f"run_dir={tmp_path / 'unbroken'}"))
    folder = tmp_path / "broken"
    for signum in [signal.SIGKILL] * kills + [signal.SIGTERM]:
        reached = max([0, *(row["env_steps"] for row in RunFolder(folder).rows())])
        process = start(*command, f"run_dir={folder}")
        wait_for_step(folder, reached + interval + 200, process)
        time.sleep(chance.uniform(0, 0.2) * (signum == signal.SIGKILL))  # most often, in a save
        process.send_signal(signum)
        finish(process, -signum if signum == signal.SIGKILL else 128 + signum)
    assert RunFolder(folder).rows()[-1]["env_steps"] <= steps_in(folder / "checkpoints")[0] < budget
    assert "Resuming" in finish(start(*command, f"run_dir={folder}"))
    assert_same_run(folder, tmp_path / "unbroken")


@pytest.mark.parametrize("hosts", [1, pytest.param(2, marks=slow)])
def test_two_devices_train_save_and_resume(hosts, tmp_path, capsys):
    def train(steps):
        settings = [*TOY, "agent.lr=0.05", f"total_steps={steps}", f"run_dir={tmp_path}"]
        processes = start_two(*settings) if hosts == 2 else [start(*settings, "devices=2")]
        return [finish(process) for process in processes]

    train(320)
    first, *others = train(1280)
    assert "Resuming from step 320" in first
    assert not any("Evaluation" in output or "Resuming" in output for output in others)
    assert [row["env_steps"] for row in RunFolder(tmp_path).rows()] == list(range(64, 1281, 64))
    assert summary(tmp_path)["hardware"]["devices"] == 2
    halves = arrays(tmp_path)["state-running_return"].reshape(2, -1)
    cues = arrays(tmp_path)["state-actors-0-states-cue"].reshape(2, -1)
    assert (halves[0] != halves[1]).any() or (cues[0] != cues[1]).any()
    main(["eval", str(tmp_path), "--json"])
    assert yaml.safe_load(capsys.readouterr().out) == summary(tmp_path)["eval"]
    assert summary(tmp_path)["eval"]["score"] > 4.5


@slow
def test_hosts_with_unequal_cores_use_as_many_as_the_smaller_has(tmp_path):
    settings = [*TOY, "agent.num_envs=128", "total_steps=4096", f"run_dir={tmp_path}"]
    cores = [{"JAX_NUM_CPU_DEVICES": count} for count in "32"]
    for process in start_two(*settings, each=[["devices=null"]] * 2, variables=cores):
        finish(process)
    assert summary(tmp_path)["hardware"]["devices"] == 4


@slow
@pytest.mark.parametrize(
    ("failing", "setting", "cause"),
    [(0, "init_from=nowhere", "nowhere is not a run folder"), (1, "agent.lr=fast", "agent.lr")],
)
def test_a_process_that_fails_alone_stops_the_other_with_its_message(
    failing, setting, cause, tmp_path
):
    each = [[setting] * (index == failing) for index in range(2)]
    for process in start_two(*TOY, "total_steps=1e9", f"run_dir={tmp_path}", each=each):
        output = finish(process, code=1)
        assert f"Error: Process {failing} failed: {cause}" in output
        assert "Traceback" not in output


@slow
@posix
@pytest.mark.parametrize("killed", [0, 1])
def test_a_process_that_is_killed_stops_the_other(killed, tmp_path):
    processes = start_two(*TOY, "total_steps=1e9", "log.every_steps=64", f"run_dir={tmp_path}")
    try:
        wait_for_step(tmp_path, 64, processes[0])
    finally:
        processes[killed].kill()
        processes.pop(killed).communicate()
    # The first process is JAX's coordinator, and without it JAX aborts the others.
    output = finish(processes[0], code=1 if killed else -signal.SIGABRT)
    assert ("Error: Process 0 failed" if killed else "another task died") in output
    assert "Traceback" not in output


@slow
def test_processes_that_fail_alike_go_on_to_a_sweeps_next_job(tmp_path):
    jobs = ["--multirun", "total_steps=640", "agent.minibatches=7,2", f"run_dir={tmp_path}"]
    unswept = [word for word in TOY if "minibatches" not in word]
    for process in start_two(unswept[0], *jobs, *unswept[1:]):
        assert "Error: agent.minibatches=7 does not divide" in finish(process, code=2)
    assert summary(tmp_path / "1")["env_steps"] == 640


def test_a_multirun_without_a_login_goes_on_after_a_failed_job(tmp_path):
    sweep, home = tmp_path / "sweep", {"NETRC": str(tmp_path / "none"), "WANDB_API_KEY": ""}
    settings = ["total_steps=640", "wandb.mode=online", "agent.lr=1e30,0.01", f"run_dir={sweep}"]
    with socket.socket() as held:  # it does not listen: nothing is sent without a key
        held.bind(("127.0.0.1", 0))
        home["WANDB_BASE_URL"] = f"http://127.0.0.1:{held.getsockname()[1]}"
        output = finish(start(*TOY, *settings, "--multirun", **home), code=1)
    assert "Job 0 failed: The loss became NaN" in output
    assert "Traceback" not in output
    assert output.count("W&B is offline (no login). To upload: wandb sync") == 2
    assert summary(sweep / "1")["env_steps"] == 640
    assert [RunFolder(sweep / job).read_config().wandb.group for job in "01"] == ["sweep"] * 2
    assert len(wandb_logs(sweep)) == 2


@slow
@posix
def test_submitit_runs_each_job_and_reports_the_one_that_fails(tmp_path):
    pytest.importorskip("submitit")
    jobs = ["sweep=local", "agent.minibatches=7,2", "total_steps=640", f"run_dir={tmp_path}"]
    assert "agent.minibatches=7 does not divide" in finish(start(*REAL, *jobs), code=2)
    assert summary(tmp_path / "1")["env_steps"] == 640
