"""A user's own config file, which chooses its groups in its defaults list."""

import re

import pytest

from factoriax.errors import InputError
from factoriax.trainer.config.loading import load_config


def loaded(folder, text, *overrides):
    (folder / "mine.yaml").write_text(text)
    return load_config(overrides, folder, "mine")


@pytest.mark.parametrize(
    ("line", "typed", "advice"),
    [
        ("level: mining", "seed=1", "override level: mining"),
        ("level: mining", "level.max_timesteps=5", "override level"),
        ("level: [mining, belt_line]", "seed=1", "override level: mix"),
        ("agent: pqn", "seed=1", "override agent: pqn"),
        ("agent: pqn", "agent.lr=0.1", "override agent"),
        ("reward: dense", "seed=1", "override reward: dense"),
        ("reward: dense", "reward.terms.time_cost=1", "override reward"),
        ("observation: pixels", "seed=1", "override observation: pixels"),
        ("sweep: local", "seed=1", "override sweep: local"),
    ],
)
def test_a_choice_under_its_groups_key_is_shown_its_place(line, typed, advice, tmp_path):
    with pytest.raises(InputError, match=advice):
        loaded(tmp_path, f"defaults: [train, _self_]\n{line}", typed)


@pytest.mark.parametrize("typed", ["trust=false", "level.layout=fixed", None])
def test_a_file_with_no_defaults_list_is_told_to_have_one(typed, tmp_path):
    with pytest.raises(InputError, match=r"defaults: \[train, \{override level"):
        loaded(tmp_path, "level: mining", *filter(None, [typed]))


def test_a_file_whose_keys_ours_would_replace_is_refused(tmp_path):
    with pytest.raises(InputError, match="train before _self_"):
        loaded(tmp_path, "defaults: [_self_, train]\nlevel: mining")


def test_the_advice_does_what_the_command_does(tmp_path):
    with pytest.raises(InputError) as refusal:
        loaded(tmp_path, "defaults: [train, _self_]\nlevel: mining")
    (advice,) = re.findall("`(defaults.*)`", str(refusal.value))
    assert loaded(tmp_path, advice) == load_config(["level=mining"])
