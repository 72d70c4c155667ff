"""Solving many layouts: a plan that is found on one is tried on all the others."""

import random
from collections.abc import Callable, Sequence

from factoriax.trainer.search.archive import Archive
from factoriax.trainer.search.discovery import Discovery
from factoriax.trainer.search.explorer import Explorer
from factoriax.trainer.search.plans import Node, Plan, follow_all
from factoriax.trainer.search.simulator import Simulator

_ENOUGH = 0.95  # of the layouts
_AS_GOOD = 0.97  # of the return that the plan earned where it was found
_EXPLORING, _SHORTENING = 0.6, 0.8  # where each ends, as a share of the steps that are left


def _as_good(node: Node, model: Node, for_return: bool) -> bool:
    if not model.success:
        return bool(model.unlocked) and node.unlocked >= model.unlocked
    short_of = model.total - node.total if for_return else 0
    return node.success and short_of <= (1 - _AS_GOOD) * abs(model.total)


def solve_layouts(
    simulator: Simulator,
    roots: Sequence[Node],
    steps: int,
    for_return: bool,
    rng: random.Random,
    show: Callable[[Node], None],
) -> list[Node]:
    """A solution for most of the layouts, each by the plan that fits the most: the fewer plans,
    the easier they are to learn. If the steps run out before any win, the furthest attempts.
    """
    discovery = Discovery(int(simulator.params.max_timesteps))
    solved: list[dict[int, Node]] = []  # for each plan, by layout
    plans: list[Plan] = []
    unsolved = list(range(len(roots)))
    while len(unsolved) > (1 - _ENOUGH) * len(roots) and (left := steps - simulator.steps) > 0:
        began, archive = simulator.steps, Archive(roots[rng.choice(unsolved)], for_return, True)
        explorer = Explorer(simulator, discovery, archive, rng)
        explorer.replay(plans)
        for _ in explorer.explore(began + int(_EXPLORING * left), for_return):
            show(archive.best)
        for _ in explorer.shorten(began + int(_SHORTENING * left)):
            show(archive.best)
        if plans and not archive.best.success:
            break
        plans.append((best := archive.best).plan)
        ends = simulator.results(follow_all(root, best.plan, discovery.routines) for root in roots)
        fitting = {i: end for i, end in enumerate(ends) if _as_good(end, best, for_return)}
        solved.append({roots.index(archive.root): best} | fitting)
        unsolved = [layout for layout in unsolved if layout not in solved[-1]]
        if not best.success:
            break
    chosen: dict[int, Node] = {}
    for fitting in sorted(solved, key=len):
        chosen |= fitting
    return [chosen[layout] for layout in sorted(chosen)]
