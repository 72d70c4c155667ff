"""The blueprint that a text means: which of the machines that it speaks of are its answer."""

import numpy as np

from factoriax.errors import InputError
from factoriax.game.engine.constants import BlockType, Direction, Machine
from factoriax.game.factories.pieces import SINK, piece
from factoriax.game.factories.tasks import FactoryTask
from factoriax.game.factories.words.mentions import (
    DOUBTED,
    HOW_TO_WRITE,
    Mention,
    Restart,
    read_mentions,
)

_Built = dict[tuple[int, int] | None, Mention]
_MOST_RESTARTS = 32
_MARK_IT = "If there are drafts, put `Final answer:` before the whole of the last one."


def read_blueprint(text: str, task: FactoryTask) -> np.ndarray:
    """The sink, and the answer's machines. What could mean two things is refused with its line."""
    mentions, restarts = read_mentions(text)
    sink = tuple(task.sink.tolist())
    mentions = [m for m in mentions if m.kind != Machine.PALLET or (m.terse and m.tile != sink)]
    mentions = _last_version(mentions, restarts)
    if not (answer := _most_formal(mentions)):
        raise InputError(f"It lists no machine. {HOW_TO_WRITE}.")
    built = _by_tile(answer)
    _check_one_list(answer)
    chosen, whole = set(answer), _has_miner(answer)
    for one in mentions:
        # Round a list, there may be thoughts well before it, and an account of it anywhere.
        earlier = whole and one.line < answer[0].line - 1
        aside = one not in chosen and (
            earlier or one.problem == DOUBTED or _is_about(one, built, task)
        )
        if not (aside or _describes(one, built.get(one.tile))):
            outside = f"This machine is not in the list at line {answer[0].line}. {_MARK_IT}"
            raise _refusal(one, one.problem or outside)
    pieces = task.bare()
    for one in built.values():
        pieces[_checked_place(one, task)] = _piece(one)
    return pieces


def _refusal(one: Mention, problem: str) -> InputError:
    return InputError(f"line {one.line}: {problem}")


def _piece(one: Mention) -> int:
    return piece(one.kind, one.way or Direction.DOWN)


def _placed(mentions: list[Mention]) -> set[tuple[tuple[int, int] | None, int]]:
    return {(one.tile, _piece(one)) for one in mentions if not one.problem}


def _describes(one: Mention, built: Mention | None) -> bool:
    if built is None or (one.terse and one.problem):
        return False
    return one.kind == built.kind and (one.way is None or _piece(one) == _piece(built))


def _has_miner(mentions: list[Mention]) -> bool:
    """Without one, they are at most a part of a factory."""
    return any(one.kind == Machine.MINER for one in mentions)


def _most_formal(mentions: list[Mention]) -> list[Mention]:
    """Those in fenced lists, or else in lists, or else in fences, or else all."""
    for listed, fenced in ((True, True), (True, False), (False, True)):
        some = [one for one in mentions if one.listed >= listed and one.fenced >= fenced]
        if len(some) > 1:
            return some
    return mentions


def _last_version(mentions: list[Mention], restarts: list[Restart]) -> list[Mention]:
    """From the last restart that a whole factory follows, and not a correction or an account."""
    for line, is_final in reversed(restarts[-_MOST_RESTARTS:]):
        later = [one for one in mentions if one.line >= line]
        old, new = _most_formal(mentions[: len(mentions) - len(later)]), _most_formal(later)
        if not _has_miner(new):
            continue
        terse = len(new) > 1 and all(one.terse for one in new)
        was, now = ({one.tile for one in some} for some in (old, new))
        retold = not terse and _placed(new) <= _placed(old)
        replaces = 2 * len(now) > len(was) and (is_final or was & now)
        if (is_final and terse) or (replaces and not retold):
            return later
    return mentions


def _is_about(one: Mention, built: _Built, task: FactoryTask) -> bool:
    """Whether loose words, which name no machine, name a tile that needs none."""
    if one.kind or one.tile is None or max(one.tile) >= task.side:
        return False
    at = one.tile[::-1]
    return one.tile in built or task.ground[at] != BlockType.DIRT or task.start[at] == SINK


def _by_tile(answer: list[Mention]) -> _Built:
    built: _Built = {}
    for one in (one for one in answer if not one.problem):
        first = built.setdefault(one.tile, one)
        twice = one is not first and one.terse and one.paragraph == first.paragraph
        if twice or _piece(one) != _piece(first):
            raise _refusal(
                one, f"Line {first.line} has a machine at {one.tile} already. {_MARK_IT}"
            )
    return built


def _checked_place(one: Mention, task: FactoryTask) -> tuple[int, int]:
    assert one.tile is not None
    (x, y), side = one.tile, int(task.side)
    if max(x, y) >= side:
        raise _refusal(one, f"{(x, y)} is off the map, whose tiles go from 0 to {side - 1}.")
    if task.ground[y, x] == BlockType.WATER:
        raise _refusal(one, f"Nothing can stand on the water at {(x, y)}.")
    if task.start[y, x] == SINK:
        raise _refusal(one, f"The sink must stay at {(x, y)}.")
    if one.kind == Machine.PALLET:
        raise _refusal(one, f"The pallet at {(x, y)} is of no kind that a kit holds.")
    return y, x


def _check_one_list(answer: list[Mention]) -> None:
    """A list that starts over must not leave machines out, or either could be meant."""
    first: _Built = {}
    for one in answer:
        if first.setdefault(one.tile, one) is not one and one.terse and not one.problem:
            again = {m.tile for m in answer if m.line >= one.paragraph}
            for dropped in (m for m in first.values() if m.tile not in again):
                problem = (
                    f"The list from line {one.paragraph} repeats others, but not this machine."
                )
                raise _refusal(dropped, f"{problem} {_MARK_IT}")
            return
