from pathlib import Path

import jax
import numpy as np
import pytest

import factoriax
from factoriax.engine import BlockType, Direction, ItemType, Machine
from factoriax.game.levels.files import yaml_level
from factoriax.game.levels.scatter import Shape, plan_scatter
from factoriax.levels.files import load_level
from tests.layouts import drawn
from tests.lowering import host_waits

ROOT = Path(__file__).parents[2]
LEVEL = load_level(ROOT / "tests/data/level_v2.yaml")
PALLET = Shape.of(1, BlockType.DIRT, Machine.PALLET)


def beside(plane):
    edged = np.pad(plane, 1)
    return edged[:-2, 1:-1] | edged[2:, 1:-1] | edged[1:-1, :-2] | edged[1:-1, 2:]


def reached(walkable, start):
    seen = start
    for _ in range(walkable.size):
        seen = seen | beside(seen) & walkable
    return seen


def test_the_samples_layouts_have_every_piece_within_reach():
    arrays = drawn(LEVEL)
    for index in range(64):
        one = {name: values[index] for name, values in arrays.items()}
        block, machine = one["block"], one["machine"]
        coal, stocked = block == BlockType.COAL, one["buffer_item"] == ItemType.WIRE
        assert np.ptp(np.argwhere(coal), axis=0).tolist() == [1, 1]
        assert one["ore"][coal].tolist() == [20] * 4 and not machine[coal].any()
        assert machine[stocked].tolist() == [Machine.PALLET] * 2
        assert machine[0, :5][[0, 1, 2, 4]].tolist() == [1, 3, 7, 2] and one["ore"][0, 0] == 100
        assert (block == BlockType.WATER).sum() == 4
        ((x, y),) = one["player_position"]
        assert (block[y, x], machine[y, x]) == (BlockType.DIRT, 0)
        assert (one["player_direction"], one["inventory"][0, ItemType.ARM]) == (Direction.UP, 1)

        walkable = (block != BlockType.WATER) & np.isin(machine, (0, Machine.CONVEYOR_BELT))
        start = np.zeros_like(walkable)
        start[y, x] = True
        seen = reached(walkable, start)
        assert np.argwhere(walkable & ~seen).tolist() == [[3, 6]]  # the map's own island
        assert beside(seen)[machine > 0].all()
        assert np.array_equal(one["trial_machine"], machine) and not one["trial_buffer_count"].any()
    layouts = [
        b.tobytes() + m.tobytes() for b, m in zip(arrays["block"], arrays["machine"], strict=True)
    ]
    assert len(set(layouts)) > 60 and layouts[0] == layouts[64]


def test_crowded_layouts_wall_nothing_in():
    block, machine = np.full((6, 6), BlockType.DIRT), np.zeros((6, 6), int)
    machine[0, 0] = machine[3, 3] = Machine.FURNACE
    shapes = [Shape.of(2, BlockType.WATER, 0), *[PALLET] * 10]
    plan, random = plan_scatter(block, machine, [(5, 0)], shapes), np.random.default_rng(1)
    found = [n for draws in random.random((30, 11)) if (n := plan.attempt(draws)) is not None]
    assert len(found) > 10
    start = np.zeros((6, 6), bool)
    start[0, 5] = True
    for numbers in found:
        walkable = (numbers == 0) & (machine == 0)
        assert np.bincount(numbers.ravel())[1:].tolist() == [4] + [1] * 10 and walkable[0, 5]
        assert np.array_equal(reached(walkable, start), walkable)
        assert beside(walkable)[(numbers > 1) | (machine > 0)].all()


def test_a_draw_that_comes_to_a_dead_end_still_has_every_piece():
    """Most places for the first square leave no room for the other three."""
    rows = "  ....\n" * 4 + "  @~~~\n"
    text = "version: 2\ngoal: {mined: coal}\nscatter: [{block: coal, size: 2, count: 4}]\nmap: |\n"
    assert (
        drawn(yaml_level.read((text + rows).encode(), "tight"))["block"][:, :4] == BlockType.COAL
    ).all()


def test_the_generator_has_no_branch_and_no_open_loop():
    assert host_waits(jax.vmap(LEVEL.generate), jax.random.split(jax.random.key(0), 2)) == 0


@pytest.mark.slow
def test_the_example_is_learnt_on_unseen_layouts(tmp_path):
    path = ROOT / "examples/levels/prospector.yaml"
    settings = ["level=file", f"level.path={path}", "total_steps=2e5", "devices=1"]
    assert (
        factoriax.train([*settings, f"run_dir={tmp_path / 'run'}"]).summary["eval"]["success_rate"]
        >= 0.9
    )
