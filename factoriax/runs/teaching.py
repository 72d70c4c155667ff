"""The search that comes before training, under `agent.curriculum.source=search`."""

import random
from typing import Any

import jax
import numpy as np

from factoriax import FactoriaxEnv
from factoriax.compiling import quick_jit
from factoriax.config.schema import SearchConfig
from factoriax.env.skills import SkillEnv
from factoriax.host.background import in_background, result_of
from factoriax.host.hardware import to_host
from factoriax.host.process import say
from factoriax.search.batches import first_states, rows, stacked
from factoriax.search.episodes import Episode, episode_of
from factoriax.search.layouts import solve_layouts
from factoriax.search.plans import Node, begin
from factoriax.search.simulator import LANES, Simulator
from factoriax.storage.folder import Row
from factoriax.tracking.display import progress_bar, show_search
from factoriax.training import Demonstrations, StartsState
from factoriax.training.population import Population
from factoriax.training.state import RunState
from factoriax.training.streams import SEARCH, stream
from factoriax.training.tasks import Task, seen_in

_RESTS = 4  # so that the agent learns to stop once it is done
_MAX_HELD_BYTES = 2**30  # of states along the solutions
_BLOCK = 256  # states observed at once


class _Teacher:
    """For one level, and any seed."""

    def __init__(self, task: Task, settings: SearchConfig, population: Population) -> None:
        env, params = task.env, task.params
        assert isinstance(env, FactoriaxEnv)
        self._settings, self._skills = settings, isinstance(env, SkillEnv)
        game = env.inner if isinstance(env, SkillEnv) else env
        self.simulator = Simulator(game, params, settings.aim == "goal")

        def look(states: Any) -> Any:
            obs, mask = jax.vmap(lambda state: seen_in(env, state, params))(states)
            return population.algorithm.preprocess(obs), mask

        self._look, self._length = quick_jit(look), population.algorithm.demonstration_length

    def search(self, seed: int, examples: int) -> tuple[list[Episode], float]:
        """Episodes enough for so many examples, and the share of the layouts that it won."""
        simulator, settings = self.simulator, self._settings
        env, simulator.steps = simulator.env, 0
        keys = jax.random.split(stream(seed, SEARCH), settings.layouts)
        drawn = result_of(in_background(first_states, env, simulator.params, keys))  # it compiles
        distinct = {state.tobytes(): state for state in simulator.saved(drawn)}
        with progress_bar(0, settings.steps) as bar:

            def show(best: Node) -> None:
                show_search(bar, simulator.steps, best, len(env.achievement_ids))

            roots = result_of(in_background(simulator.results, map(begin, distinct.values())))
            how = settings.steps, settings.aim == "return", random.Random(seed), show
            solutions = solve_layouts(simulator, roots, *how)
        won = sum(solution.success for solution in solutions)
        say(f"Seed {seed}: the search won {won} of {len(roots)} layouts of {env.name}.")
        if not won:
            say("Warning: it teaches its furthest attempts. A higher search.steps may find a win.")
        episodes: list[Episode] = []
        most = min(examples, _MAX_HELD_BYTES // roots[0].state.nbytes)
        while solutions and (not episodes or sum(len(e.actions) for e in episodes) < most):
            some, solutions = solutions[:LANES], solutions[LANES:]
            episodes += simulator.results(episode_of(s, self._skills, _RESTS) for s in some)
        return episodes, won / len(roots)

    def stages(self, episodes: list[Episode], num_envs: int, stages: int) -> Any:
        """`[num_envs, stages]` states, evenly spaced along the episodes."""
        own = (episodes[index % len(episodes)].states for index in range(num_envs))
        spaced = [[states[i * len(states) // stages] for i in range(stages)] for states in own]
        return self.simulator.restored(np.array(spaced))

    def demonstrations(self, episodes: list[Episode], size: int, seed: int) -> Demonstrations:
        """A sample of their steps or of sequences of them, or all of them over and over."""
        states = np.array([state for episode in episodes for state in episode.states])
        actions = np.array([action for episode in episodes for action in episode.actions], np.int32)
        times = np.concatenate([np.arange(len(episode.actions)) for episode in episodes])
        ended, length = np.roll(times, -1) == 0, self._length or 1
        # An episode that fits in a sequence is shown whole. The next one fills what is left.
        firsts = np.random.default_rng(seed).permutation(np.flatnonzero(times % length == 0))
        chosen = (firsts[:, None] + np.arange(length)).ravel()[:size] % len(actions)
        blocks = np.resize(chosen, (-(-len(chosen) // _BLOCK), _BLOCK))
        obs, mask = _joined(
            [self._look(self.simulator.restored(states[block])) for block in blocks]
        )
        taken: Any = actions[blocks.ravel()]
        ends: Any = ended[blocks.ravel()]
        found = Demonstrations(obs, mask, taken, ends if self._length else None)
        return rows(found, np.arange(size) % len(chosen))


def _joined(parts: list[Any]) -> Any:
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def taught(
    population: Population, fresh: RunState, settings: SearchConfig
) -> tuple[RunState, list[Row]]:
    """The first state with each member's own solutions in it, and a row of metrics for each."""
    algorithm, state = population.algorithm, to_host(fresh)
    teachers = [_Teacher(task, settings, population) for task in population.tasks]
    length = algorithm.demonstration_length or 1
    shares = np.array_split(range(algorithm.wanted_demonstrations // length), len(teachers))
    sizes = [length * len(share) for share in shares]
    levels = list(zip(teachers, sizes, strict=True))
    assert algorithm.starts is not None
    members, found = [], []
    for index, seed in enumerate(population.seeds.tolist()):
        own, starts, shown, wins = rows(state, index), [], [], []
        for level, (teacher, size) in enumerate(levels):
            episodes, won = teacher.search(seed, size)
            states = teacher.stages(
                episodes, len(own.actors[level].reported), algorithm.curriculum.stages
            )
            before = StartsState(own.starts_per_env[level], own.starts[level])
            starts.append(algorithm.starts.along(before, states).per_env)
            shown += [teacher.demonstrations(episodes, size, seed)] if size else []
            wins.append(won)
        demonstrations = _joined(shown) if shown else None
        members.append(own.replace(starts_per_env=tuple(starts), demonstrations=demonstrations))
        steps = sum(teacher.simulator.steps for teacher in teachers)
        figures = {"search/steps": steps, "search/success": float(np.mean(wins))}
        found.append({"seed": seed, "env_steps": 0, **figures})
    return population.place(stacked(members)), found
