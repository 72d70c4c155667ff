"""What is shown of the leaderboard's designs. Each is the first of its kind, not a chosen one."""

from collections.abc import Iterable

import jax
import numpy as np
from catalogue import HERE
from PIL import Image, ImageOps

import factoriax
from factoriax.analysis import Recording
from factoriax.engine import Action, BlockType, ItemType
from factoriax.engine.picture import rgb
from factoriax.factories import FactoryTask, Submission, frozen_tasks, mark
from factoriax.game.factories.level_file import as_level_file
from factoriax.game.factories.words.answers import read_reply
from factoriax.game.scripted.showing import run_after
from factoriax.render import save_video
from factoriax.scripted.builder import build

_REPLAYS, _ROCKET = HERE / "replays", HERE / "designs" / "rocket.yaml"
_ROCKET_TICKS = 700


def _design(entry: Submission, level: str, number: int) -> tuple[FactoryTask, np.ndarray]:
    task, answer = frozen_tasks(level).at(number), entry.answers[level][number]
    return task, read_reply(answer, task) if answer.strip() else task.bare()


def _first_that_works(entry: Submission, level: str, numbers: Iterable[int]) -> int:
    return next(n for n in numbers if mark(level, n, entry.answers[level][n]).success)


def save_rocket(entry: Submission) -> None:
    """As a level file with an idle player on a free tile, and running from empty machines."""
    level = "factory_rocket"
    rockets = np.flatnonzero(frozen_tasks(level).item == ItemType.ROCKET).tolist()
    task, blueprint = _design(entry, level, _first_that_works(entry, level, rockets))
    free = np.argwhere((blueprint == 0) & (task.ground == BlockType.DIRT))[0]
    built = task._replace(start=blueprint, kit=0 * task.kit, player=free[::-1])
    _ROCKET.parent.mkdir(exist_ok=True)
    _ROCKET.write_text(as_level_file(built, "rocket_factory") + "steps: 5000\n", "utf-8")
    env, params = factoriax.make(_ROCKET)
    start = env.reset(jax.random.key(0), params)[1]
    episode = Recording.from_actions(env, params, start, [Action.NOOP] * _ROCKET_TICKS)
    assert episode.scores[-1] > 0, "the factory that is shown must deliver"
    save_video(episode, _REPLAYS / "rocket.gif", max_frames=101)


def save_built_on_foot(entry: Submission, level: str) -> None:
    task, blueprint = _design(entry, level, _first_that_works(entry, level, range(256)))
    episode = run_after(task, level, build(task, blueprint))
    assert episode.goal_step is not None, "the line that is shown must deliver"
    save_video(episode, _REPLAYS / "factory.gif")


def save_side_by_side(entries: list[Submission], level: str) -> None:
    """A row for each entry."""
    world = jax.jit(FactoryTask.world)

    def picture(entry: Submission, number: int) -> np.ndarray:
        image = Image.fromarray(rgb(world(*_design(entry, level, number)), 18))
        return np.array(ImageOps.expand(image, 4, "white"))

    rows = np.vstack([np.hstack([picture(entry, n) for n in range(4)]) for entry in entries])
    Image.fromarray(rows).quantize(128, Image.Quantize.FASTOCTREE).save(_REPLAYS / "factories.png")


def save_pictures(annealer: Submission, designer: Submission) -> None:
    save_rocket(annealer)
    save_built_on_foot(designer, "factory_assemble")
    save_side_by_side([designer, annealer], "factory_rate")
