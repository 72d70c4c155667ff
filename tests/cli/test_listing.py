import functools

import factoriax
from factoriax.factories import FACTORY_LEVELS
from factoriax.game.levels.level import LEVEL_REWARDS
from factoriax.tools.cli import main


def listed(capsys, *arguments):
    main(["list", *arguments])
    lines = capsys.readouterr().out.splitlines()
    return [line.split(maxsplit=1) for line in lines if line.startswith(" ")]


def test_every_name_has_a_line_with_a_summary(capsys):
    lines = listed(capsys)
    levels = [*factoriax.LEVELS, *FACTORY_LEVELS]
    names = [*levels, *LEVEL_REWARDS, *factoriax.REWARDS, *factoriax.OBSERVATIONS]
    assert [line[0] for line in lines] == names
    assert [line for line in lines if len(line) < 2] == []


def test_one_kind_with_a_users_own_entry(capsys, monkeypatch):
    def view(state, params, player_idx, scale):
        """My own
        view.

        Details.
        """

    monkeypatch.setitem(factoriax.OBSERVATIONS, "mine", functools.partial(view, scale=2))
    lines = listed(capsys, "observations")
    assert len(lines) == len(factoriax.OBSERVATIONS)
    assert lines[-1] == ["mine", "My own view."]
