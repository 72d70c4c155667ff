"""The level that is drawn is the level that is played and trained on."""

from pathlib import Path

import jax
import numpy as np
import pytest

import factoriax
from factoriax.analysis import Recording
from factoriax.engine import BlockType, Direction, ItemType, Machine, to_arrays
from factoriax.engine.picture import rgb
from factoriax.levels.files import load_level
from factoriax.tools.editor.document import Document
from factoriax.tools.editor.view import strip
from factoriax.tools.play import window
from tests import traces
from tests.levels.test_files import start_of

D, W, R = BlockType.DIRT, BlockType.WATER, BlockType.IRON
BELT, RIGHT, DOWN = Machine.CONVEYOR_BELT, Direction.RIGHT, Direction.DOWN
MINE = {
    "block": [[R, R, D, D, D], [D] * 5, [W, W, D, D, D], [W, W, D, D, D]],
    "ore": [[40, 40, 0, 0, 0], *[[0] * 5] * 3],
    "machine": [
        [0, Machine.MINER, BELT, BELT, 0],
        [0, 0, 0, BELT, 0],
        [0, 0, 0, Machine.PALLET, 0],
        [0] * 5,
    ],
    "direction": [[0, RIGHT, RIGHT, DOWN, 0], [0, 0, 0, DOWN, 0], [0, 0, 0, RIGHT, 0], [0] * 5],
    "player_position": [[4, 3]],
    "player_direction": [Direction.LEFT],
    "inventory": [12 * (np.arange(len(ItemType)) == ItemType.ARM)],
}


@pytest.fixture
def mine(edit):
    user = edit(size=(5, 4))
    user.draw_a_mine()
    return user


def test_the_saved_level_is_the_drawn_one(mine, edit):
    text, again = mine.saved(), edit()
    assert (again.editor.draft, again.saved()) == (mine.editor.draft, text)
    env, params = factoriax.make(mine.document.path)
    traces.assert_same_arrays(start_of(env.level), MINE)
    assert (env.level.summary, params.max_timesteps) == ("Have 3 x iron ore in pallets.", 30)


def test_the_map_looks_as_it_does_in_the_game():
    path = Path(__file__).parents[1] / "data/level_v1.yaml"
    game = rgb(jax.jit(load_level(path).generate)(jax.random.key(0)), 24)
    assert np.array_equal(np.vstack([strip(row, 24) for row in Document(path).draft.rows]), game)


@pytest.mark.slow
def test_running_and_playing_use_the_unsaved_level_and_come_back(mine, monkeypatch):
    import pygame

    from tests.editor.user import key_event

    modes, show, drawn = [], window.show, mine.editor.draft
    scripts = iter(["right " * 10 + "q", "up left q"])

    def show_with_keys(mode):
        modes.append(mode)
        for key in next(scripts).split():
            pygame.event.post(key_event(key))
        show(mode)

    monkeypatch.setattr(window, "show", show_with_keys)
    mine.keys("space")
    mine.keys("p z z")  # keys that come while it compiles are dropped
    running, playing = modes
    assert running.scene.state.goal_reached and running.scene.state.position.tolist() == [4, 3]
    assert playing.scene.state.position.tolist() == [4, 2] and len(playing.game) == 2
    assert pygame.display.get_surface().get_size() == mine.window.shown.image.size
    mine.hover((1, 1))
    assert (mine.editor.spot, mine.editor.draft) == ((1, 1), drawn)
    assert not mine.editor.closed and not mine.document.path.exists()


@pytest.mark.slow
def test_training_starts_from_the_drawn_level(mine, edit, tmp_path):
    mine.saved()
    edit().saved()
    level = ["level=file", f"level.path={mine.document.path}", f"run_dir={tmp_path / 'run'}"]
    short = ["agent.num_envs=8", "agent.rollout_steps=32", "total_steps=512", "eval.episodes=4"]
    results = factoriax.train([*level, *short])
    episode = Recording.load(results.run_dir / "episode.npz")
    traces.assert_same_arrays(to_arrays(episode.start), MINE)
    assert len(episode) == 30 and episode.goal_step is not None
