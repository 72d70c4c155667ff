from types import SimpleNamespace

import numpy as np
from factoriax.agents.bonuses import Records

from factoriax.engine import ItemType, Machine


def bonuses(*counts, ends_at=None):
    """Each count is `(held, on the map)`, in the states of one environment."""
    item, machine = (
        np.eye(len(ItemType))[ItemType.SCIENCE_LAB],
        np.eye(len(Machine))[Machine.SCIENCE_LAB],
    )
    states = [
        SimpleNamespace(
            player_inventory=held * item[None, None], machine_counts=placed * machine[None]
        )
        for held, placed in counts
    ]
    records, paid = Records().initial_carry(states[0]), []
    for step in range(len(states) - 1):
        records, bonus = Records().step(records, *states[step : step + 2], step == ends_at)
        records *= step != ends_at  # as the trainer does
        paid.append(float(bonus[0]))
    return np.exp(paid)


def test_only_a_new_record_pays_so_no_loop_does():
    paid = bonuses((1, 0), (0, 1), (1, 0), (0, 1), (1, 0), (2, 0))
    np.testing.assert_allclose(paid, [2, 1, 1, 1, 3 / 2], rtol=1e-6)


def test_picking_up_a_machine_that_the_level_gave_pays_nothing():
    np.testing.assert_allclose(bonuses((0, 1), (1, 0), (2, 0)), [1, 3 / 2], rtol=1e-6)


def test_a_new_episode_forgets_the_records_and_its_start_pays_nothing():
    paid = bonuses((9, 0), (1, 5), (2, 5), ends_at=0)
    np.testing.assert_allclose(paid, [1, 3 / 2], rtol=1e-6)
