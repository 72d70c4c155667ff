"""The files of a report, and their names."""

import io
import itertools
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import matplotlib.style
from matplotlib.backends.backend_pdf import PdfPages

from factoriax.analysis.report import figures, page
from factoriax.analysis.report.curves import estimates_csv, seeds_csv
from factoriax.analysis.report.groups import Group, by_level
from factoriax.analysis.report.latex import as_latex
from factoriax.analysis.report.runs import Member
from factoriax.analysis.report.saving import save_all
from factoriax.analysis.report.table import as_csv


def write_report(members: Iterable[Member], out: Path) -> list[Path]:
    """Writes the page, and beside it the tables and any figures. Returns their paths, with the
    folder of the SVG files standing for all of them.
    """
    levels = by_level(members)
    groups = [group for groups in levels.values() for group in groups]
    with matplotlib.style.context(["default", figures.STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG uses the viewer's fonts
        plots = {level: list(figures.plots(groups)) for level, groups in levels.items()}
        texts = {
            out: page.render(levels, plots),
            out.with_suffix(".csv"): as_csv(groups),
            out.with_name(f"{out.stem}-table.tex"): as_latex(levels),  # STEM.tex may be a paper
            out.with_name(f"{out.stem}-curves.csv"): estimates_csv(groups),
            out.with_name(f"{out.stem}-seeds.csv"): seeds_csv(groups),
        }
        files = {path: text.encode(errors="replace") for path, text in texts.items()}
        svgs = _svgs(levels, plots)  # before the PDF gives the figures titles
        if any(plots.values()):
            files[out.with_suffix(".pdf")] = _pdf(plots)
    folder = out.with_name(f"{out.stem}-figures")
    save_all(files | {folder / name: svg for name, svg in svgs.items()})
    return [*files, folder] if svgs else list(files)


def _svgs(
    levels: Mapping[str, Sequence[Group]], plots: Mapping[str, Sequence[figures.Plot]]
) -> dict[str, bytes]:
    """By the name of their file."""
    svgs, taken = {}, set()
    for level, groups in levels.items():
        slug = _slug(level) or "level"
        choices = itertools.chain([slug], (f"{slug}-{number}" for number in itertools.count(2)))
        taken.add(stem := next(choice for choice in choices if choice not in taken))
        on_the_page = [(plot.title, plot.figure) for plot in plots[level]]
        for title, figure in [*on_the_page, *figures.column_figures(groups)]:
            svgs[f"{stem}-{_slug(title)}.svg"] = figures.as_svg(figure)
    return svgs


def _slug(text: str) -> str:
    """A short name that any file system, shell or LaTeX takes as it is."""
    return re.sub(r"[^a-z0-9_]+", "-", text.lower())[:60].strip("-")


def _pdf(plots: Mapping[str, Sequence[figures.Plot]]) -> bytes:
    """One figure a page, under the name of its level."""
    data = io.BytesIO()
    with PdfPages(data) as pdf:
        for level, each in plots.items():
            for plot in each:
                plot.figure.set_figheight(plot.figure.get_figheight() + 0.3)
                plot.figure.suptitle(f"{plot.title}: {figures.plain(level, 50)}")
                pdf.savefig(plot.figure, dpi=200)
    return data.getvalue()
