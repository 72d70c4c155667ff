import numpy as np
import pytest

from factoriax import LEVELS
from factoriax.engine import MINEABLE_BLOCKS, BlockType, Machine
from factoriax.errors import InputError
from factoriax.game.levels.missions import MISSIONS
from factoriax.game.levels.skills import SKILLS
from factoriax.levels.open_world import open_world
from tests.layouts import drawn


def beside(area):
    padded = np.pad(area, ((0, 0), (1, 1), (1, 1)))
    return padded[:, 2:, 1:-1] | padded[:, :-2, 1:-1] | padded[:, 1:-1, 2:] | padded[:, 1:-1, :-2]


def reachable(arrays):
    walkable = np.isin(arrays["machine"], (Machine.NONE, Machine.CONVEYOR_BELT))
    walkable &= arrays["block"] != BlockType.WATER
    area = np.zeros_like(walkable)
    x, y = arrays["player_position"][:, 0].T
    area[np.arange(len(x)), y, x] = True
    assert walkable[area].all()
    while ((grown := area | beside(area) & walkable) != area).any():
        area = grown
    return area


def counts(plane, value):
    return set((plane == value).sum(axis=(1, 2)))


@pytest.mark.parametrize("level", [*SKILLS, *MISSIONS], ids=lambda level: level.name)
def test_every_layout_has_the_same_pieces_within_reach(level):
    arrays = drawn(level)
    for plane in ("machine", "ore", "buffer_count"):
        assert len(set(arrays[plane].sum(axis=(1, 2)))) == 1
    pieces = (arrays["machine"] > 0) | (arrays["ore"] > 0)
    in_reach = beside(reachable(arrays))
    if level.name == "pickup_machines":  # picking one up opens the way to the next
        assert (in_reach & pieces).any(axis=(1, 2)).all()
    else:
        assert in_reach[pieces].all()


@pytest.mark.parametrize("level", MISSIONS[:-1], ids=lambda level: level.name)
def test_a_mission_names_distinct_machines_that_stand_on_the_map_once(level):
    arrays = drawn(level)
    for machines, mission in zip(arrays["machine"], arrays["mission"], strict=True):
        targets = set(mission[: level.mission_length])
        assert [(machines == kind).sum() for kind in targets] == [1] * level.mission_length
    assert len(set(arrays["mission"][:, 0])) == 3


def test_open_world_covers_its_shares():
    arrays = drawn(LEVELS["open_world"])
    assert counts(arrays["block"], BlockType.WATER) == {102}
    assert all(counts(arrays["block"], block) == {31} for block in MINEABLE_BLOCKS)
    assert np.array_equal(arrays["ore"], 1000 * np.isin(arrays["block"], MINEABLE_BLOCKS))


def test_no_lake_cuts_an_ore_off():
    arrays = drawn(open_world(12, 9, {"water": 0.6, "tin": 0.001, "coal": 0.1}))
    blocks, area = arrays["block"], reachable(arrays)
    assert blocks.shape[1:] == (9, 12)
    assert [counts(blocks, b) for b in (BlockType.WATER, BlockType.TIN, BlockType.COAL)] == [
        {65},
        {1},
        {11},
    ]
    assert all((area & (blocks == block)).any(axis=(1, 2)).all() for block in MINEABLE_BLOCKS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"width": 3}, "width"),
        ({"height": 257}, "height"),
        ({"shares": {"gold": 0.1}}, "Unknown share 'gold'"),
        ({"shares": {"iron": "much"}}, "from 0 to 1"),
        ({"shares": {"iron": float("nan")}}, "from 0 to 1"),
        ({"shares": {"iron": 0}}, "above 0"),
        ({"shares": {"water": 0.99}}, "dry row"),
        ({"shares": {"iron": 0.5, "coal": 0.5}}, "no tile to start on"),
    ],
)
def test_open_world_refuses_bad_settings(arguments, message):
    with pytest.raises(InputError, match=message):
        open_world(**arguments)
