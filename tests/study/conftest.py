"""Runs the command of a study, in which a formula stands in for training."""

import math
import os
import sys
import types
from pathlib import Path
from unittest import mock

import pytest

from factoriax.trainer.command import train as cli
from factoriax.trainer.runs import training
from factoriax.trainer.runs.stopping import Validation
from tests.toy import TOY

BUDGET = 6400


def steps_needed(lr):
    """640 at a rate of 0.01, and ten times as many at a tenth of it or at ten times it."""
    return 640 * math.exp(abs(math.log(lr / 0.01)))


def pretend_to_train(plan, callback, luck):
    """Success rises in a line to the target, with up to twenty validations."""
    settings, stopped, hits = plan.settings, None, {}
    rates = {one.seed: one.settings.get("agent.lr", settings.agent["lr"]) for one in plan.members}
    every = max(settings.total_steps // 20, 320)
    for steps in range(every, settings.total_steps + 1, every):
        rows = {}
        for seed, lr in rates.items():
            success = min(steps / (steps_needed(lr) * luck(lr, seed)), 1.0)
            rows[seed] = {"eval/objective": success, "eval/success_rate": success}
            if success == 1 and settings.ranks_by_cost and seed not in hits:
                hits[seed], rows[seed]["stop/confirmation"] = steps, 1
        first = rows[settings.seed]["eval/objective"]
        is_asked_to = callback and callback(Validation(steps, steps / 1000, first, rows))
        if len(hits) == len(rates) or (is_asked_to and steps < settings.total_steps):
            stopped = "target" if len(hits) == len(rates) else "callback"
            break
    members = [
        {
            "objective": 1e6 / hits[seed]
            if seed in hits
            else row["eval/objective"] - settings.ranks_by_cost,
            "steps_to_target": hits.get(seed),
        }
        for seed, row in rows.items()
    ]
    summary = {"env_steps": steps, "seconds": {"train": steps / 1000}, "stopped": stopped}
    return training.Results(Path(settings.run_dir), summary | members[0] | {"members": members}, [])


@pytest.fixture
def study(monkeypatch, tmp_path):
    """`study.run(*words)` gives the plans that it trained, and `study.trials()` Optuna's trials.

    Unless `toy=False`, the level is the toy with fixed sizes. There are no finalists unless asked.
    """
    optuna = pytest.importorskip("optuna", minversion="5")
    study = types.SimpleNamespace(plans=[], during=lambda plan: None, luck=lambda lr, seed: 1)

    def train(plan, callback=None):
        study.plans.append(plan)
        study.during(plan)
        return pretend_to_train(plan, callback, study.luck)

    def run(*words, toy=True, first=("sweep=optuna", "hydra.sweeper.finalists=0")):
        level = [*TOY, f"total_steps={BUDGET}", "agent.epochs=1", "agent.optimizer=adam"] * toy
        monkeypatch.setattr(sys, "argv", ["train.py", *first, "run_dir=study", *level, *words])
        study.plans.clear()
        cli.main()
        return [*study.plans]

    def trials(storage=None):
        journal = optuna.storages.journal.JournalFileBackend
        storage = storage or optuna.storages.JournalStorage(journal("study/study.log"))
        return optuna.load_study(study_name="factoriax", storage=storage).trials

    study.run, study.trials = run, trials
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("hydra._internal.logging_config.configure_logging", lambda _: None)
    monkeypatch.setattr(training, "run", train)
    with mock.patch.dict(os.environ):
        yield study
