"""Enter a language model in the factory benchmark, with one try or with five.

    python examples/language_model.py my_module:ask factory_smelt --tries 5 --out mine.json

`ask` is any function from a prompt to a reply.
"""

import argparse
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path

from factoriax.factories import FACTORY_LEVELS, Submission, mark, statement

Ask = Callable[[str], str]
TASKS = 256


def answer(ask: Ask, level: str, number: int, tries: int) -> str:
    """The best reply. Each prompt has the earlier replies, and the engine's feedback on them."""
    prompt, marked = statement(level, number), []
    for _ in range(tries):
        marks = mark(level, number, reply := ask(prompt))
        marked.append((marks.score, reply))
        if FACTORY_LEVELS[level].capped and marks.score >= 1:
            break
        prompt += f"\n## Your answer\n{reply}\n\n## Its marks\n{marks.feedback}\n\nAnswer again.\n"
    return max(marked, key=lambda pair: pair[0])[1]


def enter(ask: Ask, name: str, level: str, tries: int, tasks: int, out: str) -> None:
    """Saves after each task, so that a failed call loses none of the earlier replies."""
    answers, evaluations = [""] * TASKS, tries if tries > 1 else 0
    entry = Submission(
        name=name,
        sees="text",
        learned_from="other",
        evaluations=evaluations,
        answers={level: answers},
    )
    for number in range(tasks):
        answers[number] = answer(ask, level, number, tries)
        entry.save(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ask", metavar="MODULE:FUNCTION")
    parser.add_argument("level", choices=FACTORY_LEVELS)
    parser.add_argument("--tries", type=int, choices=(1, 5), default=1)
    parser.add_argument(
        "--tasks", type=int, choices=range(1, TASKS + 1), default=TASKS, metavar="N"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="a new .json")
    args = parser.parse_args()
    if Path(args.out).exists() or not args.out.endswith(".json"):
        parser.error("--out must be a .json that does not exist yet.")
    Path(args.out).touch()  # a place that cannot be written shows before the first call
    sys.path.append(".")
    enter(pkgutil.resolve_name(args.ask), args.ask, args.level, args.tries, args.tasks, args.out)


if __name__ == "__main__":
    main()
