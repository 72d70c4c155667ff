import jax
import jax.numpy as jnp
import numpy as np
import pytest
from factoriax.agents.bonuses import RandomNetworkDistillation

from factoriax.trainer.loop.devices import AXIS
from factoriax.training import Transition
from tests.agents.members import trained
from tests.toy import Toy


def test_it_pays_the_step_that_leads_somewhere_new():
    familiar = jnp.tile(jnp.array([1.0, 0]), (4, 8, 1)).at[:, 0].set(jnp.array([0.9, 0]))
    rnd, step = RandomNetworkDistillation(), Transition(**dict.fromkeys(Transition._fields))

    def bonus(key):
        def learn(state, obs):
            return rnd.update(state, step._replace(obs=obs, ended=jnp.zeros((4, 8), bool)))

        seen = jnp.stack([familiar] * 200 + [familiar.at[2, 5].set(jnp.array([0.0, 1]))])
        return jax.lax.scan(learn, rnd.init(key, familiar[0]), seen)[1][-1]

    (paid,) = np.array(jax.jit(jax.vmap(bonus, axis_name=AXIS))(jax.random.key(0)[None]))
    assert paid[1, 5] == pytest.approx(31**0.5, rel=0.01)  # one outlier among 32
    assert (np.delete(paid, 8 + 5) <= 0).all()


def test_what_it_pays_does_not_depend_on_the_number_of_devices():
    obs = jax.random.normal(jax.random.key(0), (4, 8, 2)) * jnp.arange(8.0)[:, None]
    rnd, step = RandomNetworkDistillation(), Transition(**dict.fromkeys(Transition._fields))

    def share(obs):
        own = step._replace(obs=obs, ended=jnp.zeros(obs.shape[:2], bool))
        return rnd.update(rnd.init(jax.random.key(1), obs[0]), own)[1]

    def paid(devices):
        return jax.vmap(share, 1, 1, AXIS)(obs.reshape(4, devices, -1, 2)).reshape(4, 8)

    np.testing.assert_allclose(*jax.jit(lambda: (paid(1), paid(2)))(), atol=1e-5)


def test_it_reaches_what_is_learned_by_its_weight_and_is_not_logged():
    weights = "members.grid.agent.bonus_weight=[0,1]", "agent.bonus=rnd"
    _, plain, _ = trained(Toy(1.0), 10, "num_seeds=2")
    _, curious, sums = trained(Toy(1.0), 10, *weights, "num_seeds=1")
    for member, unchanged in enumerate((True, False)):
        pairs = zip(*map(jax.tree.leaves, (plain.weights, curious.weights)), strict=True)
        assert all(np.allclose(a[member], b[member], atol=1e-5) for a, b in pairs) == unchanged
    (episodes,) = sums.episodes
    np.testing.assert_array_equal(episodes.sums["return"], 5 * episodes.count)
