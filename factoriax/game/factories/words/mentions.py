"""The machines that a text speaks of, be it in lists, tables, JSON or sentences.

Each sentence becomes a string with one letter for each word, and patterns are matched on that:
K a kind of machine, N a number, D a direction, F "facing", a an article, w any other word, and |
a mark that sets a remark apart.
"""

import difflib
import re
from typing import NamedTuple

from factoriax.errors import UnknownNameError
from factoriax.game.engine.constants import CRAFTERS, Direction, Machine
from factoriax.game.engine.names import COMPASS
from factoriax.game.factories.words.markup import lines_of, plainly
from factoriax.game.factories.words.text import NAMES

HOW_TO_WRITE = "Write KIND X Y FACING, as in `belt 3 4 left`"
DOUBTED = "It is not clear whether this machine is to be built. List the machines, one on a line."

_KINDS = {name: kind for kind, name in NAMES.items()} | {
    "conveyor": Machine.CONVEYOR_BELT,
    "pallet": Machine.PALLET,
    "sink": Machine.PALLET,
}
_KINDS |= {f"{name}s": kind for name, kind in _KINDS.items()}
_WAYS = {way.name.lower(): way for way in Direction}
_WAYS |= {name: _WAYS[own] for name, own in COMPASS.items()}
_WAYS |= {name + end: way for name, way in _WAYS.items() for end in ("ward", "wards")}
_LETTERS = {
    "N": r"-?[\d.]+",
    "K": "|".join(_KINDS),
    "D": "|".join(_WAYS),
    "F": "fac(?:ing|e[sd]?)|point(?:ing|s|ed)|dir(?:ection)?|(?:go|head|push|mov)ing|oriented",
    "a": "an?|the|to|towards?",
    "|": r"\W",
    "w": ".+",
}
_FILLER = re.compile(
    r"at|on|and|x|y|row|col|column|tile|cell|pos|position|location|coordinates|kind|type|name"
    r"|machines?|final|answer|ore|patch|iron|copper|coal|tin|silicon|limestone"
)
_TOKEN = re.compile(r"(?:(?<![\w)-])-)?\d+(?:\.\d+)?|[^\W\d_]+|[;:(|\u2013\u2014]|(?<= )-(?= )")
_TILE, _WAY = r"(?:\|*N\|*N)", r"(?:(?:[wa|]{0,12}F)?[a|]*D)"
_MACHINE = re.compile(
    rf"(?:F\|*)?D[F|]*Ka?{_TILE}+(?!{_WAY}(?![F|]*K))"  # a left-facing belt at 3, 4
    rf"|K[F|]*D{_TILE}+"  # belt left 3 4
    rf"|Ka?{_TILE}+{_WAY}?"  # belt 3 4 left
    rf"|N\|*N(?:wa)?[a|]*(?:D[F|]*K|K{_WAY}?)(?!a?{_TILE}(?![a|]*[KD]))"  # 3 4 belt left
)
# A line of a list that has gone wrong, and a machine in a sentence that no pattern above fits.
_BROKEN = re.compile(r"K(?:(?:ww|[wa|]{0,3}N[Nwa|]{0,4}|\|*)D|N)$|KN+D|N\|*N[F|]*D")
_UNREAD = re.compile(r"N\|*N[wa|]{0,4}[F|]*D|K[wa|]{1,6}NN[wa|]{0,4}F")
_DOUBT = re.compile(
    r"\b(?:would|could|might|maybe|if|unless|instead|rather|not|cannot|never|no|\w+n t"
    r"|avoid|remove|blocked|wrong|fails|tried)\b"
)
_NOUN = "answer|blueprint|design|layout|version|list|solution|plan|factory"
_FINAL = re.compile(
    rf"\b(?:final|corrected|revised|updated|fixed)[ _](?:{_NOUN})\b|<answer>"
    r"|^\W*(?:(?:here is |here.s )?(?:my |the )?answer(?: is)?|final)\W*?(?::|$)"
)
_SECOND_TRY = re.compile(
    r"\b(?:wait|actually|oops|hmm|redo|again|fix|correct(?:ion|ed)?|revised?|better|final)\b"
)
_HEADER = re.compile(
    r"\D*?\b([xy]|row|col(?:umn)?)[ |,;*]+(?:[xy]|row|col(?:umn)?)\b\D*\b(?:facing|dir\w*)\b\D*"
)


class Mention(NamedTuple):
    line: int
    paragraph: int  # the first line of the list that it is in
    fenced: bool
    listed: bool = True  # it opens its line, or follows one that does
    terse: bool = False  # nothing else is said in its sentence
    kind: Machine = Machine.NONE
    tile: tuple[int, int] | None = None
    way: Direction | None = None
    problem: str = ""  # why it cannot be built as it stands


class Restart(NamedTuple):
    """A line that may open a new version of the answer."""

    line: int
    is_final: bool


def read_mentions(text: str) -> tuple[list[Mention], list[Restart]]:
    mentions, restarts = [], []
    fenced, y_first, paragraph = False, False, 1
    for number, line in enumerate(lines_of(text), 1):
        fences = len(re.findall("```|^~~~[a-z]*$", line))
        if header := _HEADER.fullmatch(line[:200]):
            y_first = header[1] in ("y", "row")
        found = _in_line(line, Mention(number, paragraph, fenced or fences > 0))
        if not any(one.listed for one in found):
            paragraph = number + 1
            y_first &= bool(header) or not re.search("[a-z]", line)
            if _SECOND_TRY.search(line):
                restarts.append(Restart(number, False))
        if _FINAL.search(line):
            restarts.append(Restart(number, True))
        mentions += [m._replace(tile=m.tile[::-1]) if m.tile and y_first else m for m in found]
        fenced ^= fences % 2 == 1
    return mentions, restarts


def _in_line(line: str, place: Mention) -> list[Mention]:
    """`place` has the fields that are the same for the whole line."""
    found: list[Mention] = []
    for sentence in re.split(r"(?<=[.!?])\s|}", plainly(line)):
        said = [word for word in _TOKEN.findall(sentence) if not _FILLER.fullmatch(word)]
        letters = "".join(map(_letter, said))
        unclear = f"{HOW_TO_WRITE}, not {sentence.strip()[:60]!r}."
        # A remark may hold any words, but a doubt before it makes the sentence no instruction.
        remark = re.match(r"\|*[KN][^w]*?(?:D|NN(?!\|*[FD]))\|", letters)
        doubt = _DOUBT.search(" ".join(said[: remark.end() if remark else None]))
        rest, end, listed = _MACHINE.sub("|", letters), 0, place.listed
        listed &= not (doubt and doubt[0] in ("would", "could"))
        place, here = place._replace(terse=not re.search("[wKND]", rest)), []
        for match in _MACHINE.finditer(letters):
            listed &= not letters[end : match.start()].strip("F|")
            here += _matched(match, said, place._replace(listed=listed), unclear)
            end = match.end()
        if _is_misspelt(letters, said):
            unknown = UnknownNameError.among("machine", said[0][:60], NAMES.values())
            here.append(place._replace(terse=True, problem=str(unknown)))
        elif not end and _BROKEN.match(letters.strip("|")):
            here.append(place._replace(terse=True, problem=unclear))
        elif _UNREAD.search(rest):
            vague = place._replace(listed=False, problem=unclear)
            pairs = (said[slice(*pair.span())] for pair in re.finditer("NN", letters))
            here += [vague._replace(tile=_tile(*pair)) for pair in pairs] or [vague]
        found += [one._replace(problem=DOUBTED) if doubt else one for one in here]
        place = place._replace(listed=listed and (end > 0 or not letters.strip("|")))
    return found


def _letter(word: str) -> str:
    return next(letter for letter, pattern in _LETTERS.items() if re.fullmatch(pattern, word))


def _tile(x: str, y: str) -> tuple[int, int] | None:
    return (int(x), int(y)) if (x + y).isdecimal() and len(x + y) < 20 else None


def _matched(match: re.Match[str], said: list[str], place: Mention, unclear: str) -> list[Mention]:
    letters, end = match.string, match.end()
    kinds, numbers, ways = (
        [said[i] for i in range(*match.span()) if letters[i] == letter] for letter in "KND"
    )
    one = place._replace(kind=_KINDS[kinds[0]], way=_WAYS[ways[0]] if ways else None)
    goes_on = letters[end : end + 1] in ("N", "D") and not _MACHINE.match(letters, end)
    several = said[end : end + 1] == ["or"] or (len(numbers) > 2 and kinds[0][-1] != "s")
    tiles = list(map(_tile, numbers[::2], numbers[1::2]))
    if goes_on or several or None in tiles:
        return [one._replace(problem=unclear)]
    if one.way is None and one.kind not in (*CRAFTERS, Machine.PALLET):
        one = one._replace(
            problem=f"The {NAMES[one.kind]} needs a facing: left, right, up or down."
        )
    return [one._replace(tile=tile) for tile in tiles]


def _is_misspelt(letters: str, said: list[str]) -> bool:
    """With no facing, it may as well be a note such as `water 4 4`."""
    is_near = letters == "wNN" and bool(difflib.get_close_matches(said[0], _KINDS, 1, 0.75))
    return is_near or letters == "wNND"
