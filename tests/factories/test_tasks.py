import hashlib

import numpy as np
import pytest

from factoriax.engine import BlockType, ItemType, Machine
from factoriax.errors import InputError
from factoriax.factories import FACTORY_LEVELS, KINDS, fresh_tasks, frozen_tasks
from factoriax.game.factories import sets
from factoriax.game.factories.bounds import rate_bound
from factoriax.game.factories.legality import check_blueprints
from factoriax.game.factories.making import generator
from factoriax.game.factories.pieces import SINK, counts
from tests.factories.plain_score import plain_score

V1 = [name for name, level in FACTORY_LEVELS.items() if level.test_set == "factories-v1"]
OPEN = ["factory_rate", "factory_rocket"]


@pytest.mark.parametrize("count", [2, pytest.param(256, marks=pytest.mark.slow)])
@pytest.mark.parametrize("level", V1)
def test_in_the_plain_rules_a_solution_scores_1_and_what_is_none_0(level, count):
    for task in map(frozen_tasks(level).at, range(count)):
        assert plain_score(task, task.solution) == pytest.approx(1)
        bare = np.where(task.start == SINK, SINK, 0)
        assert plain_score(task, bare) == plain_score(task, bare, in_sink=256) == 0
        other = ItemType.IRON_ORE if task.item == ItemType.COAL else ItemType.COAL
        assert plain_score(task, task.solution, item=other) == 0


@pytest.mark.parametrize(
    ("levels", "expected"), [(V1, "2f2e62b22e749ed8"), (OPEN, "2afe60e8275a54a1")]
)
def test_a_frozen_set_never_changes(levels, expected):
    digest = hashlib.sha256()
    for level in levels:
        for field in (*frozen_tasks(level), *frozen_tasks(level, "validation")):
            digest.update(field.tobytes())
    assert digest.hexdigest()[:16] == expected


@pytest.mark.parametrize("level", OPEN)
def test_the_router_has_no_say_in_an_open_task(level, monkeypatch):
    monkeypatch.setattr(generator, "_factory", lambda *_: None)
    drawn, frozen = sets.drawn(FACTORY_LEVELS[level], 10, "test"), frozen_tasks(level).at(slice(10))
    for ours, stored in zip(drawn[:-2], frozen[:-2], strict=True):
        np.testing.assert_array_equal(ours, stored)
    check_blueprints(frozen_tasks(level), frozen_tasks(level).solution)


def test_the_rockets_parts_come_in_equal_shares():
    items = frozen_tasks("factory_rocket").item
    assert np.unique(items, return_counts=True)[1].tolist() == [52, 51, 51, 51, 51]
    assert items[4] == ItemType.ROCKET


def test_the_bound_counts_the_work_of_every_part():
    kit = np.array([0, 0, 0, 0, 0, 12, 10])
    assert rate_bound(ItemType.WIRE, kit, (80, 160)) == pytest.approx(12 / (2 * 3) * 1.5)
    assert rate_bound(ItemType.HULL, kit * [1, 1, 1, 1, 1, 9, 1], (0, 9)) == pytest.approx(10 / 19)


def test_a_frozen_set_of_another_format_is_refused(monkeypatch):
    monkeypatch.setattr(sets, "VERSION", 2)
    with pytest.raises(InputError, match="factories-v1 has format version 1, and this release"):
        frozen_tasks.__wrapped__("factory_haul")


@pytest.mark.parametrize("level", V1)
def test_tasks_differ_and_their_kits_have_spares(level):
    tasks, others = frozen_tasks(level), frozen_tasks(level, "validation")
    assert len({ground.tobytes() for ground in (*tasks.ground, *others.ground)}) == 512
    check_blueprints(tasks, tasks.solution)
    spare = tasks.with_start(tasks.solution).kit
    assert spare[:, KINDS.index(Machine.CONVEYOR_BELT)].min() >= 2
    unused = (tasks.solution == 0) & (tasks.ground >= BlockType.IRON)
    assert unused.any(axis=(1, 2)).mean() > 0.99


def test_each_level_asks_what_it_says():
    haul, deep, repair = (frozen_tasks(f"factory_{name}") for name in ("haul", "deep", "repair"))
    rows, y, x = np.nonzero(haul.solution & 15 == Machine.MINER)
    straight = abs(np.stack([x, y], 1) - haul.sink[rows]).sum(axis=1)
    assert (counts(haul.solution).sum(axis=1) > straight).all()
    assert deep.kit[:, KINDS.index(Machine.MINER)].max() < 8
    assert set((repair.start != repair.solution).sum(axis=(1, 2))) == {1, 2, 3, 4}
    assert repair.side[:4].tolist() == [8, 10, 14, 20]
    assert all(plain_score(task, task.start) < 0.9 for task in map(repair.at, range(3)))


def test_fresh_tasks_follow_their_seed_and_work():
    first, second = (fresh_tasks("factory_smelt", 6, seed) for seed in (1, 2))
    assert not np.array_equal(first.ground, second.ground)
    np.testing.assert_array_equal(fresh_tasks("factory_smelt", 3, 1).ground, first.ground[:3])
    assert [plain_score(first.at(n), first.solution[n]) for n in range(6)] == pytest.approx([1] * 6)


def test_training_leaves_out_a_frozen_map(monkeypatch):
    drawn = sets.joined([fresh_tasks("factory_smelt", 6, 1), frozen_tasks("factory_smelt")])
    monkeypatch.setattr(sets, "draw_tasks", lambda *_: drawn)
    monkeypatch.setattr(sets, "_TRAINING", {})
    kept = sets.training_tasks("factory_smelt", 262)
    np.testing.assert_array_equal(kept.ground, drawn.ground[:6])


def test_an_unknown_split_and_an_empty_draw_are_refused():
    with pytest.raises(InputError, match="validation"):
        frozen_tasks("factory_smelt", "train")
    with pytest.raises(InputError, match="count"):
        fresh_tasks("factory_smelt", 0, 0)
