import functools

import jax
import numpy as np
import pytest

from factoriax import OBSERVATIONS
from factoriax.common.compiling import quick_jit
from factoriax.engine import BlockType, ItemType, from_arrays
from factoriax.errors import InputError
from factoriax.game.engine import observations
from tests.engine.worlds import HEIGHT, WIDTH, empty, settings


@pytest.mark.parametrize(
    ("profile", "channels", "scalars"), [("superficial", 3, 72), ("x_ray", 10, 81)]
)
@pytest.mark.parametrize(("view", "tiles"), [("global", HEIGHT * WIDTH), ("local", 21 * 21)])
def test_sizes(profile, channels, scalars, view, tiles):
    function = OBSERVATIONS[f"{profile}_{view}"]
    obs = jax.eval_shape(lambda w: function(from_arrays(w), settings(), 0), empty())
    size = observations.observation_size(
        profile=profile, view=view, radius=10, map_height=HEIGHT, map_width=WIDTH
    )
    assert function is getattr(observations, f"{view}_{profile}")
    assert observations.NUM_PLAYER_SCALARS[profile] == scalars
    assert (obs.shape, obs.dtype, size) == ((size,), np.float32, channels * tiles + scalars)


def test_default_sizes():
    size = functools.partial(observations.observation_size, profile="superficial")
    assert (size(view="local"), size(view="global")) == (3 * 15 * 15 + 72, 3 * 32 * 32 + 72)


@pytest.mark.parametrize(
    ("profile", "view", "message"), [("xray", "local", "x_ray"), ("x_ray", "near", "global, local")]
)
def test_unknown_names_list_the_choices(profile, view, message):
    with pytest.raises(InputError, match=message):
        observations.observation_size(profile=profile, view=view)


def test_a_view_is_the_given_players():
    world = empty()
    world["inventory"][1, ItemType.COAL] = 256
    look = quick_jit(
        lambda w: observations.local_superficial(from_arrays(w), settings(), 1, radius=1)
    )
    obs = np.asarray(look(world))
    dirt, off = BlockType.DIRT, BlockType.OUT_OF_BOUNDS
    np.testing.assert_allclose(obs[:9] * 9, [dirt, dirt, off, dirt, dirt, off, off, off, off], 1e-6)
    position, flags, counts = np.split(obs[27:], [4, 38])
    np.testing.assert_allclose(position, [4 / 5, 3 / 4, 3 / 4, 0], 1e-6)
    assert np.flatnonzero(flags).tolist() == [ItemType.WAFER]
    assert counts[ItemType.COAL] == counts.sum() == 0.25
