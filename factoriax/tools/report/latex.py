"""The table of results as LaTeX, for a paper to `\\input`."""

import math
import re
from collections.abc import Mapping, Sequence

from factoriax.tools.report.figures import plain
from factoriax.tools.report.groups import Group, ranked_by, shared_objective
from factoriax.tools.report.runs import FINAL_KEYS, Objective, in_words

_TOP = r"""% From `factoriax report`. It needs \usepackage{booktabs,tabularx}. For its caption:
% The final evaluation: the interquartile mean over the finished seeds, with their range (two or
% three seeds) or a 95\% bootstrap interval (more) in brackets. Under each group are the environment
% steps that a seed used, and its best validation, which ranks the groups unless a target does.
\providecommand{\factoriaxestimate}[3]{%
  \begin{tabular}[t]{@{}r@{}}$#1$\\{\scriptsize$[#2, #3]$}\end{tabular}}%
\begingroup\small\setlength{\tabcolsep}{3pt}% to fit one column of two
\begin{tabularx}{\linewidth}{@{}>{\raggedright\arraybackslash\hangindent=1em}Xrrrr@{}}
\toprule"""
_BOTTOM = r"""\bottomrule
\end{tabularx}\endgroup
"""
_TITLES = FINAL_KEYS | {"success_rate": r"\shortstack[r]{Success\\(\%)}"}
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "{}$&#%"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        # LaTeX's default font has other glyphs in these places, or joins them into ligatures.
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "-": "-{}",
        # A long name has no spaces at which its line could break.
        "_": r"\_\allowbreak{}",
        "/": r"/\allowbreak{}",
        "=": r"=\allowbreak{}",
    }
)


def as_latex(levels: Mapping[str, Sequence[Group]]) -> str:
    """With no float and no caption, which are the paper's own and must outlast a new report."""
    lines = [_TOP, _row(["Group", "Seeds", *_TITLES.values()])]
    for level, groups in levels.items():
        lines += [r"\midrule", _across(rf"\textit{{{_text(level)}}}")]
        columns = [_column(groups, key) for key in FINAL_KEYS]
        objective = shared_objective(groups)
        for group, *results in zip(groups, *columns, strict=True):
            lines.append(_row([_text(group.label), _seeds(group), *results]))
            note = _note(group, ranked_by(groups)) + _to_target(group, objective)
            lines.append(_across(rf"\scriptsize\quad {_text(note)}"))
    return "\n".join([*lines, _BOTTOM])


def _text(text: str) -> str:
    escaped = plain(text, len(text)).translate(_ESCAPES)
    return re.sub(r"\.(?=[A-Za-z])", r".\\allowbreak{}", escaped)  # in a module, not in a number


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _across(cell: str) -> str:
    return _row([rf"\multicolumn{{5}}{{@{{}}p{{\linewidth}}@{{}}}}{{\raggedright{cell}}}"])


def _note(group: Group, order: Sequence[str]) -> str:
    """Return a group's cost and validation, for which a narrow table has no further columns."""
    parts = f" ({', '.join(group.cost_in_words)})" if group.cost_in_words else ""
    figures = [
        f"{FINAL_KEYS[key].lower()} {in_words(group.validation[key].value, key)}"
        for key in order
        if key in group.validation
    ]
    validation = f"validation {', '.join(figures)}" if figures else "no validation"
    return f"{group.cost.total:,} steps{parts}; {validation}"


def _to_target(group: Group, objective: Objective | None) -> str:
    if not (objective and objective.cost and group.cost.training):
        return ""
    if (cost := group.to_target(objective.cost)) is None:
        return "; target not reached"
    return f"; {in_words(cost, objective.cost)} {objective.title.lower()}"


def _seeds(group: Group) -> str:
    finished, started = len(group.having("finished")), len({m.seed for m in group.members})
    return str(finished) if finished == started else f"{finished} of {started}"


def _column(groups: Sequence[Group], key: str) -> list[str]:
    """Each group's estimate, all with the same number of decimals."""
    values = [group.final[key].value for group in groups if key in group.final]
    scale, decimals = (100, 1) if key == "success_rate" else (1, _decimals(values))

    def cell(group: Group) -> str:
        if key not in group.final:
            return "--"
        value, low, high = (f"{scale * part:z.{decimals}f}" for part in group.final[key])
        if len(group.finals(key)) == 1:
            return f"${value}$"
        return rf"\factoriaxestimate{{{value}}}{{{low}}}{{{high}}}"

    return [cell(group) for group in groups]


def _decimals(values: Sequence[float]) -> int:
    """As many as give the largest three digits, and at most six."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    return min(max(2 - math.floor(math.log10(largest)), 0), 6) if largest else 0
