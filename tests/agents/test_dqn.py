import shutil

import jax
import numpy as np
import pytest
from factoriax.agents import DQN

from factoriax import train
from factoriax.errors import InputError
from factoriax.trainer.building.algorithms import bound
from factoriax.trainer.host.population import Population
from factoriax.trainer.loop.state import Hyperparameters
from factoriax.trainer.loop.tasks import Task
from factoriax.trainer.storage.checkpoints import steps_in
from tests.agents.test_pqn import Chain
from tests.runs.outcomes import assert_same_run
from tests.toy import TOY


def members_on(*envs, seeds=(0,), **settings):
    tasks, small = [Task(env, None) for env in envs], {"hidden": (8,), "minibatches": 1}
    dqn = DQN(stagger=False, num_envs=2, rollout_steps=5, n_steps=2, **small, **settings)
    members = Population(
        bound(dqn, tasks, None), tasks, seeds, Hyperparameters({}, {}), jax.devices()[:1]
    )
    members.staged_update(total_steps=0)()
    return members


def test_the_buffer_against_worked_numbers():
    """The rewards are 1, 2 and 3. The first episode terminates, and the second runs out of time."""
    members = members_on(Chain(True), Chain(False), gamma=0.5, buffer_length=10)
    (state,), _ = members.advance(members.init(), members.empty_sums(), 3, 3)
    ring = jax.device_get(state.algorithm_per_env)
    # The third rollout has replaced the first. A sum stops at an end, and with its rollout.
    np.testing.assert_array_equal(ring.obs.scalars[0].argmax(-1), [1, 2, 0, 1, 2, 2, 0, 1, 2, 0])
    rewards = [3.5, 3, 2, 3.5, 3, 3, 2, 3.5, 3, 1]
    np.testing.assert_allclose(ring.reward, [rewards] * 2, rtol=1e-6)  # whatever the scale was
    assert state.reward_scale.mean_square > 1
    terminated = [0, 0, 0.25, 0, 0, 0, 0.25, 0, 0, 0.5]
    truncated = [0.25, 0.5, 0.25, 0.25, 0.5, 0.5, 0.25, 0.25, 0.5, 0.5]
    np.testing.assert_allclose(ring.discount, [terminated, truncated])
    following = [3, 3, 2, 3, 3, 3, 2, 3, 3, 1]  # 3 is only ever seen before a reset
    np.testing.assert_array_equal(ring.next_obs.scalars.argmax(-1), [following] * 2)
    assert (ring.next_legal == np.array([True, True, False])).all() and (ring.choice < 2).all()


def test_the_target_has_the_scale_that_its_weights_were_fitted_to():
    members = members_on(Chain(True), buffer_length=10)
    states, _ = members.advance(members.init(), members.empty_sums(), 1, 2)
    before = float(states[0].reward_scale.size)
    (state,), _ = members.advance(states, members.empty_sums(), 1, 2)
    assert state.algorithm[1].reward_scale == pytest.approx(before)
    assert state.reward_scale.size != pytest.approx(before)


def test_several_members_update_their_buffers_in_place():
    members = members_on(Chain(True), seeds=(0, 1), buffer_length=200_000)
    ring = sum(
        a.size * a.dtype.itemsize for a in jax.tree.leaves(members.arguments[0].algorithm_per_env)
    )
    sizes = members.program.memory_analysis()
    assert sizes.alias_size_in_bytes >= ring > 20 * sizes.temp_size_in_bytes
    assert ring < members.waiting_memory() < 1.1 * ring


def test_it_resumes_exactly(tmp_path):
    words = [*TOY, "agent=dqn", "total_steps=640", "agent.buffer_length=16", "agent.target_every=3"]
    words += ["checkpoint.every_steps=256", "eval.every_steps=640"]
    whole = train([*words, f"run_dir={tmp_path / 'whole'}"]).run_dir
    broken = shutil.copytree(whole, tmp_path / "broken")
    shutil.rmtree(broken / "checkpoints" / "640")
    (broken / "summary.json").unlink()
    assert steps_in(broken / "checkpoints") == [512]
    train([*words, f"run_dir={broken}"])
    assert_same_run(broken, whole)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("memory=8", "takes no memory"), ("buffer_length=7", "multiple"), ("n_steps=9", "exceed")],
)
def test_settings_that_cannot_work_are_refused(setting, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        train([*TOY, "agent=dqn", f"agent.{setting}", f"run_dir={tmp_path}"])
