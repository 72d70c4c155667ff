"""The example with a `rate` goal: won by building, and by no way of feeding it."""

import functools
from pathlib import Path

import jax
import numpy as np
import pytest

import factoriax
from factoriax.analysis import Recording
from factoriax.audit import audit
from factoriax.common.compiling import quick_jit
from factoriax.engine import Action, ItemType, Machine, from_arrays, to_arrays
from factoriax.game.engine.rules import act, run_machines
from factoriax.game.levels.rates import measure_rates
from tests.lowering import host_waits

# .......
# C>>A.P.
# .......
# ~~.@..~
ENV, PARAMS = factoriax.make(Path(__file__).parents[2] / "examples/levels/steady_wire.yaml")
ARM = "UP RIGHT FACE_UP PLACE_ARM ROTATE_RIGHT "  # ends below the arm
MINER = "LEFT*4 FACE_UP PLACE_MINER ROTATE_RIGHT "  # from there
AT_PALLET = "UP RIGHT RIGHT FACE_UP "
BEHIND_ARM = "UP FACE_UP PICKUP {} RIGHT FACE_UP PLACE_ARM ROTATE_RIGHT "  # replaces the assembler


@functools.cache
def start():
    """The example's, with machines to spare."""
    state = jax.device_get(quick_jit(ENV.start)(jax.random.key(0), PARAMS))
    inventory = state.player_inventory.copy()
    inventory[0, [ItemType.ARM, ItemType.PALLET, ItemType.CONVEYOR_BELT]] += 4
    return state.replace(player_inventory=inventory)


def play(script, state=None, params=PARAMS):
    words = [(*word.split("*"), 1)[:2] for word in script.split()]
    actions = [Action[name] for name, times in words for _ in range(int(times))]
    return Recording.from_actions(ENV, params, state or start(), actions + [0] * 120)


def most_wire_in_pallets(recording):
    tiles = recording.states().tiles
    wire = (tiles.machine == Machine.PALLET) & (tiles.buffer.item == ItemType.WIRE)
    return (tiles.buffer.count * wire).sum(axis=1).max()


CHEATS = {
    "into_the_pallet": AT_PALLET + "DEPOSIT_WIRE*20",
    "withdraw_and_return": AT_PALLET + "DEPOSIT_WIRE*5 WITHDRAW " * 8,
    "pick_up_and_return": AT_PALLET + "DEPOSIT_WIRE*5 PICKUP PLACE_PALLET " * 8,
    "onto_a_belt": "UP RIGHT FACE_UP PLACE_CONVEYOR_BELT ROTATE_RIGHT DEPOSIT_WIRE*20",
    "ore_onto_the_belt": ARM + "LEFT LEFT FACE_UP" + " DEPOSIT_COPPER_ORE NOOP" * 20,
    "ore_hoarded_in_the_assembler": "UP FACE_UP" + " DEPOSIT_COPPER_ORE*2 NOOP" * 2 + " RIGHT "
    "FACE_UP PLACE_ARM ROTATE_RIGHT LEFT FACE_UP" + " DEPOSIT_COPPER_ORE*2 NOOP*2" * 8,
    "a_second_pallet": BEHIND_ARM.format("PLACE_PALLET DEPOSIT_WIRE*20"),
    "beside_a_miner_that_digs": ARM + MINER + "ROTATE_UP RIGHT*5 FACE_UP DEPOSIT_WIRE*20",
    # The miner fills a pallet. It is then taken away, and the pallet feeds the assembler.
    "a_hoard_that_a_miner_dug": "UP LEFT LEFT FACE_UP PICKUP PLACE_PALLET LEFT FACE_UP PLACE_MINER "
    "ROTATE_RIGHT NOOP*20 PICKUP RIGHT*4 FACE_UP PLACE_ARM ROTATE_RIGHT LEFT*2 FACE_UP PICKUP "
    "PLACE_ARM ROTATE_RIGHT",
}


@pytest.mark.parametrize("name", CHEATS)
def test_wire_that_a_player_helped_along_does_not_count(name):
    recording = play(CHEATS[name])
    assert most_wire_in_pallets(recording) >= 4
    assert recording.goal_step is None and not recording.scores.any()


def test_building_wins_and_the_shaping_leads_there():
    recording = play(ARM + MINER)
    unlocked = recording.unlock_steps
    assert unlocked["miner_digs"] == 11 < unlocked["first_wire"] < unlocked["steady"]
    assert recording.goal_step == unlocked["steady"] == len(recording) < 40
    assert recording.scores[-1] == most_wire_in_pallets(recording) == 4
    assert recording.states().memory.produced[-1, ItemType.WIRE] == 4
    # The miner digs, the first wire is made, and each wire but the last arrives.
    gains = [
        unlocked["miner_digs"],
        unlocked["first_wire"],
        *np.flatnonzero(np.diff(recording.scores))[:-1] + 2,
    ]
    assert (recording.rewards[np.array(gains) - 1] > 0.01).all()


def test_shaping_sums_to_the_same_whatever_is_done():
    final = PARAMS.replace(bootstrap_time_limit=np.False_)  # so that nothing is left to bootstrap
    recordings = [play(script, params=final) for script in ("", ARM + MINER, *CHEATS.values())]
    returns = [r.rewards @ 0.99 ** np.arange(len(r)) for r in recordings]
    returns[1] -= 0.99 ** (recordings[1].goal_step - 1)
    np.testing.assert_allclose(returns, returns[0], atol=1e-5)


def test_feeding_a_working_line_wins_no_sooner():
    helped = play(ARM + MINER + "RIGHT*5 FACE_UP DEPOSIT_WIRE*20")
    assert helped.goal_step == play(ARM + MINER).goal_step


def test_a_line_that_is_jammed_on_the_map_does_not_count():
    """Ore in the pallet keeps wire out, though the empty copy of the line works."""
    recording = play(AT_PALLET + "DEPOSIT_COPPER_ORE LEFT FACE_UP PLACE_ARM ROTATE_RIGHT " + MINER)
    assert recording.states().memory.trial.most[-1] >= 4
    assert not recording.scores.any()


def test_arrivals_leave_the_window_and_rebuilding_starts_it_again():
    ore = np.where(start().tiles.ore > 0, 6, 0).astype(np.uint16)
    scores = play(ARM + MINER, start().replace(tiles=start().tiles.replace(ore=ore))).scores
    assert scores.max() > 0 and scores[-1] == 0
    assert scores.sum() == 20 * scores.max()  # each wire counts for 20 ticks
    scores = play(ARM + MINER + "NOOP*8 FACE_RIGHT PLACE_PALLET").scores
    assert scores[20] > 0 and scores[21] == 0 and scores[-1] == 4


def test_the_memory_survives_as_arrays():
    last = jax.tree.map(lambda leaf: leaf[-1], play(ARM + MINER).states())
    again = quick_jit(lambda state: from_arrays(to_arrays(state)))(last)
    assert jax.tree.all(jax.tree.map(np.array_equal, again, last))


@pytest.mark.slow
def test_a_saved_recording_replays_the_memory(tmp_path):
    recording = play(ARM + MINER)
    recording.save(tmp_path / "episode.npz")
    replayed, played = Recording.load(tmp_path / "episode.npz").states(), recording.states()
    assert played.memory.marks[-1].any() and played.memory.trial.arrivals[-1].any()
    assert jax.tree.all(jax.tree.map(np.array_equal, replayed, played))


@pytest.mark.slow
def test_wire_that_one_of_several_players_hands_in_does_not_count():
    """Two players act in each tick: one deposits, and the other takes it out on every other."""
    both = start().replace(
        player_positions=np.array([[5, 2], [5, 0]], np.int32),
        player_directions=np.array([3, 4], np.int32),
        player_inventory=np.repeat(start().player_inventory, 2, axis=0),
    )

    def one_tick(before, actions):
        state = before
        for player in (0, 1):
            state = act(state.replace(selected_player=np.int32(player)), actions[player], PARAMS)
        state = measure_rates(before, run_machines(state, PARAMS), PARAMS)
        return state, (state.tiles.buffer.count.sum(), state.memory.trial.arrivals.sum())

    actions = np.array(
        [[Action.DEPOSIT_WIRE, Action.DEPOSIT_WIRE], [Action.DEPOSIT_WIRE, Action.WITHDRAW]] * 5
    )
    stored, arrivals = quick_jit(lambda: jax.lax.scan(one_tick, both, actions)[1])()
    assert stored.tolist() == [2, 0] * 5 and not arrivals.any()


@pytest.mark.slow
def test_an_accelerators_step_has_no_branch_and_no_open_loop():
    def step(state, action):
        return ENV.advance(jax.random.key(0), state, action, PARAMS)

    assert host_waits(step, start(), np.int32(0)) == 0


@pytest.mark.slow
def test_the_audit_finds_no_loop():
    assert not audit(ENV, PARAMS).loops
