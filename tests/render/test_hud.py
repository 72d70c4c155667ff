import dataclasses

import numpy as np
import pytest

from factoriax.engine import Action
from factoriax.engine.picture import rgb
from factoriax.errors import InputError
from factoriax.game.render.hud import HUD_WIDTH, draw_scene
from factoriax.game.render.video import scenes
from factoriax.render import frame
from tests.episode import PARAMS, record


def test_a_scene_tells_only_what_has_happened_so_far():
    first, later = scenes(record(), [0, 5])
    assert (first.action, first.total_reward) == (None, 0)
    assert (later.action, later.reward, later.total_reward) == (Action.CRAFT_PALLET, 1, 2)
    assert later.unlock_steps == {"mine": 1, "craft": 5, "wire": None, "never": None}


def test_a_frame_holds_the_map_with_the_levels_own_recipe_times():
    (scene,) = scenes(record(), [9])
    assert (frame(record(), 9, 200)[:, :600] == rgb(scene.state, 200, recipes=PARAMS.recipes)).all()
    with pytest.raises(InputError, match="from 0 to 13"):
        frame(record(), 14)


def test_the_hud_shows_each_part_of_a_scene():
    (scene,) = scenes(record(), [5])
    state = scene.state
    changes = [
        {},
        {"action": Action.UP},
        {"title": "\n<b>é" * 500},
        {"unlock_steps": dict.fromkeys(scene.unlock_steps)},
        {"unlock_steps": {f"a{bit}": bit for bit in range(64)}},
        {"state": state.replace(timestep=state.timestep + 1)},
        {"state": state.replace(mission=np.array([1, 2]))},
        {"state": state.replace(player_inventory=state.player_inventory * 2)},
        {"state": state.replace(player_inventory=np.full((1, 34), 1024))},
    ]
    frames = [np.asarray(draw_scene(dataclasses.replace(scene, **c), 9)) for c in changes]
    assert len({picture.shape for picture in frames}) == 1
    assert len({picture[:, -HUD_WIDTH:].tobytes() for picture in frames}) == len(changes)
