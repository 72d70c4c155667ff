"""`_target_` as Hydra reads it, functions as arguments, and NNX modules."""

import functools
import json

import hydra
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from omegaconf import OmegaConf

from factoriax import load_policy
from factoriax.errors import InputError
from factoriax.trainer.building.algorithms import bound, build_algorithm
from factoriax.trainer.building.environments import build_tasks
from factoriax.trainer.building.observations import observation_of
from factoriax.trainer.building.rewards import build_reward
from factoriax.trainer.config.loading import load_config
from factoriax.trainer.config.schema import as_data, parse_config
from factoriax.trainer.plugins import instantiate
from tests.runs import plugins
from tests.runs.outcomes import arrays
from tests.toy import TOY

OURS = plugins.__name__
TAKES = {"_target_": f"{OURS}.Takes"}


def described(value):
    if isinstance(value, functools.partial):
        return "partial", described(value())
    if isinstance(value, plugins.Takes):
        return "made", jax.tree.map(described, value.given)
    return type(value).__name__, OmegaConf.is_config(value) or value


@pytest.mark.parametrize(
    "keys",
    [
        {"_args_": [1, TAKES], "a": [TAKES], "b": {"c": TAKES}},
        {"_partial_": True, "a": TAKES | {"_partial_": True, "_args_": [2]}},
        {"_recursive_": False, "a": {"_target_": "absent.Class"}},
        {"_convert_": "none", "a": [1], "b": {"c": 2}},
        {"_target_": f"{OURS}.Takes.three"},
    ],
)
def test_a_target_gives_what_it_gives_in_hydra(keys):
    expected = hydra.utils.instantiate({"_convert_": "all"} | TAKES | keys)
    assert described(instantiate(TAKES | keys, "part")) == described(expected)


def test_text_is_not_resolved_again():
    texts = {"a": "${oc.env:HOME}", "b": ["???", {"c": r"\${d}"}]}
    assert instantiate(TAKES | texts, "part").given == ([], texts)


@pytest.mark.parametrize(
    "keys",
    [
        "_target_=@.constant _args_=[2]",
        "_target_=@.constant _args_=[2] _partial_=true",
        "_target_=@.constant _args_=[4] through={_target_:math.sqrt,_partial_:true}",
        "_target_=@.Constant value=2",
        "_target_=@.makes_constant value={_target_:math.sqrt,_args_:[4]}",
    ],
)
def test_an_observation_or_a_reward_is_the_target_or_what_it_makes(keys):
    words = keys.replace("@", OURS).split()
    config = load_config([f"++{part}.{w}" for part in ("observation", "reward") for w in words])
    assert observation_of(config.observation)(None, None, None) == 2
    ((_, term),) = build_reward(config.reward, "", None).terms.values()
    assert term(None, None, None) == 2


def test_a_level_takes_hydras_keys():
    words = [f"level._target_={OURS}.short_mining", "level._args_=[2]", "level._partial_=true"]
    assert build_tasks(load_config(words))[0].env.name == "mining_2"


def test_a_function_as_an_argument_stays_one_and_is_stored():
    functions = [jax.nn.relu, jnp.tanh, jnp.bfloat16, plugins.Takes, plugins.Takes.three]
    bonus = functools.partial(jax.nn.leaky_relu, negative_slope=0.5)
    config = load_config(
        {"agent.network": {"_target_": plugins.Wraps, "inner": functions, "act": bonus}}
    )
    network = build_algorithm(parse_config(json.loads(json.dumps(as_data(config))))).network
    assert list(network.inner) == functions
    assert network.act(-2.0) == -1


def test_a_function_with_no_name_is_refused():
    with pytest.raises(InputError, match=r"<lambda> does not name what was given"):
        load_config({"agent.network": {"_target_": plugins.Wraps, "inner": lambda x: x}})


def first_weights(seed, *settings):
    config = load_config([*TOY, *settings])
    algorithm = bound(build_algorithm(config), build_tasks(config), None)
    weights = algorithm.init(jax.random.key(seed), jnp.zeros((8, 2))).weights
    return dict(zip(weights.names, weights.leaves, strict=True))


@pytest.mark.slow
def test_nested_and_nnx_modules_draw_their_weights_from_the_seed():
    dense = "{_target_:flax.linen.Dense,features:5}"
    nested = first_weights(0, f"agent.network={{_target_:{OURS}.Wraps,inner:{dense}}}")
    assert nested["network-inner-kernel"].shape == (2, 5)
    own = f"agent.network._target_={OURS}.NnxNetwork", "agent.network._partial_=true"
    first, same, other = (first_weights(s, *own)["network-layers-0-kernel"] for s in (0, 0, 1))
    assert (first == same).all() and (first != other).all()


@pytest.mark.slow
@pytest.mark.guard
def test_nnx_modules_learn_and_load(toy, tmp_path):
    own = f"agent.network._target_={OURS}.NnxNetwork", f"agent.core._target_={OURS}.NnxMemory"
    results = toy(tmp_path, *own, "agent.network.width=6", "agent.lr=0.05", "total_steps=1280")
    assert results.summary["eval"]["score"] > 4.5
    assert arrays(tmp_path)["state-weights-network-layers-0-bias"].any()  # it began at 0
    policy = load_policy(tmp_path, greedy=True)
    seen = np.eye(2, dtype="f")[1], np.ones(2, bool), policy.initial_carry()
    assert policy(jax.random.key(0), *seen)[0] == 1
