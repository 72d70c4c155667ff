import pytest

import factoriax


@pytest.mark.slow
def test_the_receiver_of_the_relay_soon_learns_to_withdraw_on_every_seed(tmp_path):
    """The giver, who shares the policy, learns never to withdraw. That must not stop the other."""
    settings = {
        "level": "team_relay",
        "seed": 200,
        "num_seeds": 4,
        "devices": 1,
        "total_steps": 7e4,
        "agent.anneal_lr": False,
        "agent.schedules.entropy": None,
        "log.every_steps": 16384,
        "eval.episodes": 64,
        "eval.every_steps": 7e4,
        "replay.enabled": False,
        "wandb.mode": "disabled",
        "run_dir": str(tmp_path / "run"),
    }
    rows = factoriax.train(settings).metrics
    key = "achievements/first_fuel"
    latest = {row["seed"]: row[key] for row in rows if key in row}
    assert len(latest) == 4
    assert min(latest.values()) > 0.5, latest
