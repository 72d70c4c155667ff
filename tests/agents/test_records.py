from types import SimpleNamespace

import numpy as np
from factoriax.agents.bonuses import Records


def bonuses(*counts, ends_at=None):
    """Each count is `(held, on the map)`, in the states of one environment."""
    states = [
        SimpleNamespace(player_inventory=np.array([[[held]]]), machine_counts=np.array([[placed]]))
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


def test_a_new_episode_forgets_the_records_and_its_start_pays_nothing():
    paid = bonuses((9, 0), (1, 5), (2, 5), ends_at=0)
    np.testing.assert_allclose(paid, [1, 3 / 2], rtol=1e-6)
