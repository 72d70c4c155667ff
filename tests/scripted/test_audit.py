import functools

import jax.numpy as jnp
import numpy as np
import pytest

import factoriax
from factoriax.audit import audit
from factoriax.engine import Action, EnvParams, ItemType, Machine
from factoriax.errors import InputError
from factoriax.game.engine import rewards
from factoriax.game.engine.queries import items_in
from factoriax.levels.layouts import Layout
from factoriax.levels.potentials import recipe_potential
from factoriax.scripted import scripted_player
from factoriax.tools.cli import main
from tests.toy import Toy

STEPS = 30


def workshop(key):
    layout = Layout(key, 3, 3)
    layout.put(layout.area(1, 0), machine=Machine.ASSEMBLER, direction=3)
    carried = {ItemType.PALLET: 1, ItemType.CONVEYOR_BELT: 1, ItemType.IRON_ORE: 5}
    return layout.state((1, 1), carried)


WORKSHOP = factoriax.Level(
    name="workshop",
    generate=workshop,
    params=EnvParams.create("skills", max_timesteps=STEPS),
    goal=lambda state: state.held[ItemType.PALLET] >= 2,
    potential=recipe_potential(held={"pallet": 2}),
)


def charges_only_for_withdrawing(prev, new, params):
    """The short way back, a withdrawal, is fair. Picking the pallet up is not."""
    change = items_in(new, Machine.PALLET) - items_in(prev, Machine.PALLET)
    return jnp.where(new.picked_up > 0, 0, change).astype(jnp.float32)


def pays_a_useless_action(prev, new, params):
    return (new.last_action == Action.MINE).astype(jnp.float32)


def pays_early_placing(prev, new, params):
    return ((new.placed > 0) & (new.timestep <= 2)).astype(jnp.float32)


REWARDS = {
    **{n: factoriax.REWARDS[f"dense_{n}"] for n in ("craft", "pickup", "belt", "assembler")},
    "near": rewards.dense_deposit_reward,
    "made_up": charges_only_for_withdrawing,
    "useless": pays_a_useless_action,
    "one_off": pays_early_placing,
    "shaped": WORKSHOP.reward_fn("shaped"),
    "broken": lambda prev, new, params: jnp.float32(jnp.nan),
}


def any_reward(prev, new, params):
    """Chosen by a setting that this level has no use for, so that one compile serves all."""
    return jnp.stack([r(prev, new, params) for r in REWARDS.values()])[params.miner_mining_rate]


ENV = factoriax.FactoriaxEnv(WORKSHOP, reward_fn=any_reward)


def craft(state, params):
    return jnp.int32(Action.CRAFT_PALLET)


@functools.cache
def audited(name):
    params = WORKSHOP.params.replace(miner_mining_rate=np.int32(list(REWARDS).index(name)))
    return audit(ENV, params, craft, depth=4, starts=24)


def spelled(result):
    return [" ".join(sorted(action.name for action in loop.actions)) for loop in result.loops]


@pytest.mark.parametrize(
    ("name", "loop"),
    [
        ("craft", "PICKUP PLACE_PALLET"),
        ("pickup", "PICKUP PLACE_PALLET"),
        ("belt", "PICKUP PLACE_CONVEYOR_BELT"),
        ("assembler", "DEPOSIT_IRON_ORE PICKUP PLACE_ASSEMBLER"),
        ("made_up", "DEPOSIT_IRON_ORE PICKUP PLACE_PALLET"),
        ("useless", "MINE"),
    ],
)
def test_finds_the_loop(name, loop):
    assert loop in spelled(audited(name))


def test_a_loop_is_reported_once_with_its_pay_and_its_episode():
    result = audited("belt")
    [loop] = result.loops
    assert (loop.pay_per_step, result.standing_still) == (2.5, None)
    assert 2.5 * (STEPS - loop.state.timestep - 1) <= loop.returns.total <= 2.5 * STEPS
    assert result.solving.total == result.idling.total == 0


def test_pay_for_standing_still_is_reported_apart_and_hides_no_loop():
    near = audited("near")
    assert not near.loops
    assert (near.standing_still.actions, near.standing_still.pay_per_step) == ((Action.NOOP,), 0.5)
    assert audited("pickup").loops and audited("pickup").standing_still
    assert audited("pickup").idling == pytest.approx((STEPS / 2, 50 * (1 - 0.99**STEPS)), rel=1e-5)


def test_pay_that_stops_is_no_loop():
    assert not audited("one_off").loops


def assert_clean(result):
    assert (spelled(result), result.standing_still) == ([], None)
    assert result.solving.total > result.idling.total
    assert result.solving.discounted > result.idling.discounted


def test_shaped_is_clean():
    assert_clean(audited("shaped"))


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="must be finite, but was nan"):
        audited("broken")
    with pytest.raises(InputError, match="depth must be from 1 to 32"):
        audit(ENV, WORKSHOP.params, depth=0)
    with pytest.raises(InputError, match="time limit must be from 1 to 20,000"):
        audit(ENV, WORKSHOP.params.replace(max_timesteps=10**9))
    with pytest.raises(InputError, match="has no player"):
        audit(Toy(), None)


def test_the_command_prints_loops_and_compares_them_with_solving(monkeypatch, capsys):
    # Handing the command this file's environment saves a compile; the slow tests build their own.
    params = WORKSHOP.params.replace(miner_mining_rate=np.int32(list(REWARDS).index("pickup")))
    monkeypatch.setattr("factoriax.tools.cli.audit.build_env", lambda _: (ENV, params))
    arguments = ["audit", "level=pickup_machines", "--depth=2", "--starts=8"]
    main(arguments)
    assert "No scripted player solves this level" in capsys.readouterr().out
    monkeypatch.setattr("factoriax.tools.cli.audit.scripted_player", lambda _: craft)
    main(arguments)
    lines = capsys.readouterr().out.splitlines()
    assert lines[2].startswith("Loop 1 pays 5.") and "PICKUP" in lines[2]
    assert any(line.startswith("Standing still pays") for line in lines)
    assert next(line for line in lines if line.startswith("loop 1")).endswith("beats solving")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("level", "actions"),
    [
        ("craft_pallets", ["PLACE_PALLET", "PICKUP"]),
        ("pickup_machines", ["PLACE_PALLET", "PICKUP"]),
        ("belt_line", ["PLACE_CONVEYOR_BELT", "PICKUP"]),
        ("assembler_production", ["DEPOSIT_IRON_ORE", "PICKUP", "PLACE_ASSEMBLER"]),
    ],
)
def test_the_command_finds_the_known_flaws_on_their_own_levels(level, actions, capsys):
    main(["audit", f"level={level}", "reward=dense"])
    loops = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Loop")]
    assert any(all(action in line for action in actions) for line in loops)


@pytest.mark.slow
@pytest.mark.parametrize("name", factoriax.LEVELS)
def test_shaped_is_clean_on_every_level(name):
    env, params = factoriax.make(name, "shaped")
    if name == "open_world" or env.level.players:  # no one scripted player solves it
        result = audit(env, params)
        assert (spelled(result), result.standing_still) == ([], None)
    else:
        assert_clean(audit(env, params, scripted_player(env.level)))
