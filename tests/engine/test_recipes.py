import pytest

from factoriax.engine import Action, EnvParams, ItemType, Machine, Recipe, RecipeBook
from factoriax.errors import InputError

WIRE = Recipe("wire", {"coal": 1, "tin_ore": 2})


def test_names_and_numbers_give_the_same_recipe():
    by_number = Recipe(ItemType.WIRE, [(1, 1), (4, 2)], machine=Machine.ASSEMBLER)
    assert Recipe("WIRE", {"Coal": 1, "tin_ore": 2}) == by_number == WIRE


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"inputs": {}}, "one or two inputs"),
        ({"inputs": {"coal": 1, "hull": 1, "arm": 1}}, "one or two inputs"),
        ({"inputs": {"wire": 1}}, "twice"),
        ({"inputs": [("coal", 1), ("coal", 2)]}, "twice"),
        ({"inputs": {"empty": 1}}, "EMPTY"),
        ({"inputs": {"cole": 1}}, "Did you mean 'coal'"),
        ({"inputs": {"coal": 0}}, "from 1 to 1,000"),
        ({"inputs": {"coal": 1001}}, "from 1 to 1,000"),
        ({"ticks": 0}, "ticks must be from 1"),
        ({"ticks": 1.5}, "whole number"),
        ({"count": True}, "whole number"),
        ({"machine": "pallet"}, "ASSEMBLER or a FURNACE"),
    ],
)
def test_bad_recipes_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        Recipe(**{"output": "wire", "inputs": {"coal": 1}} | changes)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (Recipe("wire", {"hull": 1}), "Two recipes make WIRE"),
        (Recipe("hull", {"tin_ore": 5, "coal": 5}), "WIRE and HULL are ambiguous"),
    ],
)
def test_bad_books_are_refused(other, message):
    with pytest.raises(InputError, match=message):
        RecipeBook([WIRE, other])


def test_the_same_inputs_may_run_in_another_machine():
    hull = Recipe("hull", WIRE.inputs, machine="furnace")
    assert list(EnvParams.create([WIRE, hull]).recipes) == [WIRE, hull]


def test_default_params():
    params = EnvParams.create(blocked_actions=["mine", Action.PICKUP])
    assert (params.max_timesteps, params.max_machines, params.keep_surplus) == (1000, 30, False)
    assert params.blocked_actions == {Action.MINE, Action.PICKUP}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"recipes": "basic"}, "Unknown recipe book 'basic'. Did you mean 'base'"),
        ({"recipes": [WIRE, WIRE]}, "Two recipes"),
        ({"max_timesteps": 0}, "max_timesteps must be from 1"),
        ({"max_timesteps": 2**31}, "max_timesteps must be from 1"),
        ({"max_machines": -1}, "max_machines must be from 0"),
        ({"blocked_actions": ["jump"]}, "Unknown action 'jump'"),
    ],
)
def test_bad_params_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        EnvParams.create(**changes)
