"""An answer's text without what chat models and editors put round its words."""

import re
import unicodedata

from factoriax.game.engine.names import ARROWS
from factoriax.game.factories.words.text import HOW_TO_ANSWER

_THOUGHT = "think|thinking|thoughts?|reasoning|scratchpad|analysis|reflection"
_ASIDES = (
    re.escape(HOW_TO_ANSWER.lower()),  # with the task's example
    rf"[<\[]({_THOUGHT})[>\]].*?(?:[<\[]/\1[>\]]|\Z)",
    rf"\A.*</(?:{_THOUGHT})>",  # the prompt opened it
    r"~~\w[^~\n]{0,200}~~",  # struck out
)
# One machine on several lines, in YAML or in JSON. The first is tried once for each line, since a
# try from each of a line's dashes would take time in the square of its length.
_RECORDS = (
    r"(?m)^(?=.*- \w+:).*(?:\n +(?:kind|type|machine|x|y|position|facing|direction):.*)+",
    r"\{[^{}]*\}",
)
# Normalising sorts a run of combining marks in quadratic time, so it takes short pieces.
_NOT_ASCII = r".?[^\x00-\x7f]{1,64}"

_NUMBER = r"[\s\"'=:]*(-?\d+)"
_REWRITES = {
    r"\\n|<br ?/?>": "; ",
    r"^#{2,} |^#(?=\d)|```[a-z]*$|</?[a-z_]+>|[*`]": "",  # Markdown and tags
    r"(?<!,)(?:#|//).*": "",  # comments
    r"(?<=\d)\.0\b": "",
    r"^[^\w(]*(?:(?:step|line) ?)?\d+(?:[.):]| -)(?!\d)": "",  # a list's numbers
    r"^(?:\| ?|\()?\d+[ )]*(?=\|? ?[a-z]|(?:\| ?\d+ ?){2})": "",  # a table's
    r"^[^\w(]+": "",  # bullets
    r"^[a-z' ]{0,30}\b(?:answer|solution|blueprint|line)(?: is)?:": "",
    r"(?<=[a-z]) \d+(?= ?(?::|at) ?\()": "",  # miner 2: (3, 4)
    r"conveyor[ _-]?belt": "belt",
    rf"\b(?:y|row){_NUMBER}[\s\"',]*(?:x|col|column){_NUMBER}": r"\2 \1",
    r"\) ?(?:[-\u2013\u2014→>]+|\.{2,}) ?(?=\()": ") to ",  # a range is not two tiles
}
_ARROWS = {sign: way.name.lower() for way, sign in ARROWS.items()}
_ARROWS |= dict(zip("←→↑↓", ("left", "right", "up", "down"), strict=True))
_LAST_ARROW = rf"(?<=[ |])[{re.escape(''.join(_ARROWS))}](?=[ |.]*$)"  # any other leads on


def lines_of(text: str) -> list[str]:
    """In lower case, with no thoughts, and with each record on one line. No line moves."""
    text = re.sub(_NOT_ASCII, lambda m: unicodedata.normalize("NFKC", m[0]), text)
    text = re.sub(r"\r\n?", "\n", text.lower())
    for aside in _ASIDES:
        text = re.sub(aside, lambda m: "\n" * m[0].count("\n"), text, flags=re.DOTALL)
    for record in _RECORDS:
        text = re.sub(record, lambda m: m[0].replace("\n", " ") + "\n" * m[0].count("\n"), text)
    return [" ".join(line.split()) for line in text.split("\n")]


def plainly(line: str) -> str:
    """Without comments, markup and numbering, and with a labelled x before its y."""
    for pattern, plain in _REWRITES.items():
        line = re.sub(pattern, plain, line)
    return re.sub(_LAST_ARROW, lambda sign: _ARROWS[sign[0]], line)
