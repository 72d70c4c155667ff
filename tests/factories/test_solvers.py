import json
from pathlib import Path

import jax
import numpy as np
import pytest

import factoriax
from factoriax.common.compiling import quick_jit
from factoriax.engine import Action, BlockType, ItemType, Machine, to_arrays
from factoriax.factories import FACTORY_LEVELS, frozen_tasks, piece, score_blueprints
from factoriax.game.factories.bounds import rate_bound
from factoriax.game.factories.legality import check_blueprints
from factoriax.game.factories.pieces import upright
from factoriax.game.factories.scoring import TICKS, rate_of
from factoriax.game.factories.tasks import stacked
from factoriax.game.factories.worlds import ON_FOOT
from factoriax.game.scripted.annealer import search
from factoriax.game.scripted.builder import reachable_part
from factoriax.scripted.annealer import anneal
from factoriax.scripted.builder import build
from factoriax.scripted.planner import plan
from factoriax.tools.cli import main
from tests.engine import plain_rules
from tests.factories.plain_score import plain_score

start_of = quick_jit(lambda task: to_arrays(task.world()))


def planned(level, task):
    return plan(level, task._replace(solution=None, order=None))


def built_by(task, actions):
    world = plain_rules.World(jax.device_get(start_of(task)), ON_FOOT)
    assert all([world.act(action) for action in actions[:-1]]) and actions[-1] == Action.REPAIR  # noqa: C419
    arrays = world.to_arrays()
    return upright(arrays["machine"] | arrays["direction"] << 4)


@pytest.mark.parametrize("level", ["factory_haul", "factory_smelt", "factory_assemble"])
def test_the_planner_solves_tasks_without_their_solutions(level):
    for task in map(frozen_tasks(level).at, range(4)):
        check_blueprints(stacked([task]), (blueprint := planned(level, task))[None])
        assert plain_score(task, blueprint) >= 0.9


@pytest.mark.parametrize("level", ["factory_haul", "factory_deep", "factory_repair"])
def test_the_annealer_solves_tasks_without_their_solutions(level):
    for task in map(frozen_tasks(level).at, range(3)):
        blueprint = anneal(level, task._replace(solution=None, order=None))
        check_blueprints(stacked([task]), blueprint[None])
        assert plain_score(task, blueprint) >= 0.9


def test_the_annealer_beats_the_planner_within_its_budget_and_repeats(monkeypatch):
    task, runs = frozen_tasks("factory_rate").at(0), []
    monkeypatch.setattr(search, "rate_of", lambda *given: runs.append(1) or rate_of(*given))
    blueprint = anneal("factory_rate", task, attempts=6)
    check_blueprints(stacked([task]), blueprint[None])
    assert 0 < len(runs) <= 6
    assert 1 > plain_score(task, blueprint) > plain_score(task, planned("factory_rate", task))
    np.testing.assert_array_equal(anneal("factory_rate", task, attempts=6), blueprint)


@pytest.mark.parametrize(
    ("field", "spoil", "cause"),
    [
        ("sink", lambda sink: sink + 200, "off its map"),
        ("sink", lambda sink: -sink, "off its map"),
        ("sink", lambda sink: sink - 1, "one sink"),
        ("sink", lambda sink: sink + 0.5, "whole numbers"),
        ("player", lambda player: player + 200, "off its map"),
        ("side", lambda side: side + 200, "side must be from 1 to 16"),
        ("side", lambda side: side - 1, "side must be one of"),
        ("ground", lambda ground: ground[:4], "shape"),
        ("ground", lambda ground: ground + 100, "must hold blocks"),
        ("ground", lambda ground: 0 * ground + 3, "not on land"),
        ("start", lambda start: start + 15, "its start pieces"),
        ("kit", lambda kit: kit[:3], "shape"),
        ("kit", lambda kit: -kit, "kit must be from 0"),
        ("item", lambda item: 0, "No factory makes"),
        ("item", lambda item: 999, "No factory makes"),
        ("par", lambda par: np.nan, "par must be"),
    ],
)
def test_the_annealer_refuses_a_task_with_no_meaning(field, spoil, cause):
    task = frozen_tasks("factory_rate").at(0)
    with pytest.raises(ValueError, match=cause):
        anneal("factory_rate", task._replace(**{field: spoil(getattr(task, field))}), attempts=1)


def test_a_map_with_no_ore_gets_the_bare_sink():
    task = frozen_tasks("factory_rate").at(0)
    task = task._replace(ground=np.full(task.ground.shape, 2))
    np.testing.assert_array_equal(anneal("factory_rate", task, attempts=1), task.bare())


def test_a_kit_that_is_used_to_the_full_stays_within_its_bound():
    """One line works its assembler without a pause, so only the warm-up's share is left."""
    kit = np.array([24, 128, 32, 16, 16, 12, 1], np.int32)
    for task in map(frozen_tasks("factory_rate").at, range(3)):
        task = task._replace(kit=kit, par=rate_bound(task.item, kit, TICKS[16]))
        assert plain_score(task, anneal("factory_rate", task, 3)) == pytest.approx(2 / 3)


def test_the_published_factory_makes_rockets_from_bare_ore(capsys):
    path = Path(__file__).parents[2] / "results" / "designs" / "rocket.yaml"
    env, params = factoriax.make(path)
    start = to_arrays(jax.device_get(quick_jit(env.level.generate)(jax.random.key(0))))
    assert not any(start[f"{slot}_count"].any() for slot in plain_rules.SLOTS)
    world = plain_rules.World(jax.device_get(start), params)
    world.tiles = {at: tile for at, tile in world.tiles.items() if tile.machine}
    (sink,) = (tile for tile in world.tiles.values() if tile.machine == Machine.PALLET)
    for _ in range(700):
        for phase in (world.run_miners, world.run_crafters, world.run_belts, world.run_arms):
            phase()
    assert sink.buffer.item == ItemType.ROCKET and sink.buffer.count > 0
    main(["score", str(path), "--item", "rocket", "--json"])
    assert json.loads(capsys.readouterr().out)["rate"] >= 1 / 302


def test_the_planner_beats_par_where_there_is_no_ceiling():
    task = frozen_tasks("factory_scale").at(0)
    assert plain_score(task, planned("factory_scale", task)) > 1.2


@pytest.mark.parametrize("level", ["factory_assemble", "factory_repair"])
def test_the_builder_builds_solutions_and_other_factories_over_them(level):
    for task in map(frozen_tasks(level).at, (2, 6)):
        for blueprint in (task.solution, planned(level, task)):
            np.testing.assert_array_equal(built_by(task, build(task, blueprint)), blueprint)


def test_a_factory_that_is_built_while_the_game_runs_delivers():
    for task in map(frozen_tasks("factory_assemble").at, range(6)):
        world = plain_rules.World(jax.device_get(start_of(task)), ON_FOOT)
        for action in [*build(task, task.solution), *[Action.NOOP] * 70]:
            world.act(action)
            for phase in (world.run_miners, world.run_crafters, world.run_belts, world.run_arms):
                phase()
        delivered = world.tiles[tuple(task.sink)].buffer
        assert delivered.item == task.item and delivered.count > 0


def test_the_builder_walls_nothing_in_and_knows_an_island():
    task = frozen_tasks("factory_assemble").at(0)
    ground, blueprint = np.full_like(task.ground, BlockType.DIRT), task.start.copy()
    ground[0, 1] = ground[1, 0] = BlockType.WATER
    task = task._replace(ground=ground, kit=task.kit + 40, player=np.array([8, 8]))
    blueprint[6:11, 6:11] = np.maximum(blueprint[6:11, 6:11], piece(Machine.ARM, 1))
    np.testing.assert_array_equal(built_by(task, build(task, blueprint)), blueprint)
    island = blueprint.copy()
    island[0, 0] = piece(Machine.FURNACE)
    assert build(task, island) is None
    np.testing.assert_array_equal(reachable_part(task, island), blueprint)


def test_the_engine_scores_as_the_plain_rules_do():
    tasks, rng = frozen_tasks("factory_smelt").at(slice(24)), np.random.default_rng(0)
    blueprints = tasks.solution.copy()
    for blueprint in blueprints[4:]:
        belt = rng.choice(np.flatnonzero(blueprint & 15 == Machine.CONVEYOR_BELT))
        blueprint.flat[belt] = piece(Machine.CONVEYOR_BELT, int(rng.integers(1, 5)))
    plain = [plain_score(tasks.at(n), blueprints[n]) for n in range(24)]
    assert score_blueprints("factory_smelt", tasks, blueprints) == pytest.approx(plain)
    assert {0, 1} <= set(np.round(plain, 3))


@pytest.mark.slow
@pytest.mark.parametrize("level", FACTORY_LEVELS)
def test_every_solution_can_be_built_in_time(level):
    limit = 6 * max(one.steps for one in FACTORY_LEVELS[level].damages or [FACTORY_LEVELS[level]])
    tasks = map(frozen_tasks(level).at, range(256))
    assert max(len(build(task, task.solution)) for task in tasks) <= limit
