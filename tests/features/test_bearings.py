import jax
import numpy as np

from factoriax.common.compiling import quick_jit
from factoriax.engine import BlockType, Direction, ItemType, Machine
from factoriax.trainer.features.scalars import bearings, layers_of, ways
from factoriax.trainer.features.vocabulary import Vocabulary


def test_bearings_agree_with_a_search_of_every_tile():
    random = np.random.default_rng(0)
    kinds, step = random.integers(0, 12, (50, 5, 7)), np.array([1, 0])
    xs, ys = random.integers(0, 7, 50), random.integers(0, 5, 50)

    def find(plane, x, y):
        return bearings([[plane == 0, plane == 1], [plane == 2]], x, y, step)

    found = jax.device_get(quick_jit(jax.vmap(find))(kinds, xs, ys))
    assert (found.number == 0).any()
    for case, kind in np.ndindex(50, 3):
        offsets = [(x - xs[case], y - ys[case]) for y, x in np.argwhere(kinds[case] == kind)]
        others = [offset for offset in offsets if offset != (0, 0)]
        nearest = min(
            others, key=lambda o: (o != (1, 0), abs(o[0]) + abs(o[1]), o[::-1]), default=(0, 0)
        )
        assert found.number[case, kind] == len(offsets)
        assert tuple(found.offset[case, :, kind]) == nearest


def test_the_kinds_tell_crafters_apart_and_find_room_to_build():
    names = ["machine", "direction", "item0", "count0", "count1", "item2", "count2"]
    planes = {name: np.zeros((1, 8), int) for name in names}
    planes["block"] = np.array([[BlockType.IRON] * 2 + [BlockType.DIRT] * 6])
    planes["machine"][0, 1:5] = [*[Machine.ASSEMBLER] * 3, Machine.CONVEYOR_BELT]
    planes["direction"][0, 4] = Direction.RIGHT
    planes["item0"][0, 2], planes["count0"][0, 2] = ItemType.IRON_ORE, 1
    planes["item2"][0, 3], planes["count2"][0, 3] = ItemType.HULL, 1
    vocabulary = Vocabulary(
        blocks=(BlockType.OUT_OF_BOUNDS, BlockType.IRON),
        machines=(Machine.CONVEYOR_BELT, Machine.ASSEMBLER),
        items=(ItemType.IRON_ORE,),
        actions=(),
    )
    layers = quick_jit(lambda planes: layers_of(planes, vocabulary))(planes)
    assert [[np.flatnonzero(kind).tolist() for kind in layer] for layer in layers] == [
        [[0], [1], [6, 7]],  # open iron, covered iron, room to build
        [[4], [1, 2, 3]],
        [[3], [2], [1], [5]],  # loaded, being fed, empty, a loose end
        [[2]],
    ]


def test_a_kind_that_is_not_seen_has_no_way():
    features = np.asarray(ways(np.array([[0, 4], [0, -1]])))
    assert not features[:, 0].any()
    assert features[:, 1].tolist() == [0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0.5, -0.125]
