"""The three files of a report."""

import io
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import matplotlib.style
from matplotlib.backends.backend_pdf import PdfPages

from factoriax.analysis.report import figures, page
from factoriax.analysis.report.groups import by_level
from factoriax.analysis.report.runs import Member
from factoriax.analysis.report.table import as_csv


def write_report(members: Iterable[Member], out: Path) -> list[Path]:
    """Writes the page, and beside it the table and any figures. Returns their paths."""
    levels = by_level(members)
    groups = [group for groups in levels.values() for group in groups]
    with matplotlib.style.context(["default", figures.STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page uses the browser's fonts
        plots = {level: list(figures.plots(groups)) for level, groups in levels.items()}
        files = {
            out: page.render(levels, plots).encode(errors="replace"),
            out.with_suffix(".csv"): as_csv(groups).encode(errors="replace"),
        }
        if any(plots.values()):
            files[out.with_suffix(".pdf")] = _pdf(plots)
    out.parent.mkdir(parents=True, exist_ok=True)
    for path, contents in files.items():
        path.write_bytes(contents)
    return list(files)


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
