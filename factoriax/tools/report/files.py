"""The names of a report's files, and how each is told from a user's own file of that name."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from factoriax.common.output_files import Kind, check_output

PDF_METADATA = {"Title": "Factoriax report"}

_PAGE = Kind.starting("a report's page", rb"<!doctype html>.*<title>Factoriax report</title>")
_TABLE = Kind.starting("a report's table", rb'"group","level","runs","env_steps",')
_LATEX = Kind.starting("a report's table", rb"% From `factoriax report`")
_CURVES = Kind.starting("a report's curves", rb'"group","level","label","metric",')
_SEEDS = Kind.starting("a report's curves by seed", rb'"group","level","label","run",')
# Matplotlib's, with no date. A drawing program that saves it again starts it another way.
FIGURE = Kind.starting(
    "a report's figure",
    rb"<\?xml[^>]*>\s*<!DOCTYPE svg.*<dc:type [^>]*>\s*<dc:format>.*<dc:title>Matplotlib v",
)


def _is_a_reports_pdf(page: Path, path: Path) -> bool:
    """One with no title is a report's if it has the figures of the page beside it, in our fonts."""
    data = path.read_bytes()
    if b"/Producer (Matplotlib pdf backend" not in data:
        return False
    if b"/Title (" in data:
        return f"/Title ({PDF_METADATA['Title']})".encode() in data
    if not (b"/CIDFontType2" in data and page.is_file() and _PAGE.recognises(page)):
        return False
    return len(re.findall(rb"/Type /Page\b", data)) == page.read_bytes().count(b"data:image/svg")


class Files(NamedTuple):
    """All but the SVG files, whose names depend on the runs."""

    page: Path
    table: Path
    latex: Path
    curves: Path
    seeds: Path
    pdf: Path

    @classmethod
    def beside(cls, page: Path) -> "Files":
        # STEM.tex may be a paper.
        endings = ".csv", "-table.tex", "-curves.csv", "-seeds.csv", ".pdf"
        return cls(page, *(page.with_name(page.stem + ending) for ending in endings))

    @property
    def figures(self) -> Path:
        return self.page.with_name(f"{self.page.stem}-figures")

    @property
    def kinds(self) -> dict[Path, Kind]:
        pdf = Kind("a report's PDF", functools.partial(_is_a_reports_pdf, self.page))
        return dict(zip(self, (_PAGE, _TABLE, _LATEX, _CURVES, _SEEDS, pdf), strict=True))

    def check(self) -> None:
        for path, kind in self.kinds.items():
            check_output(path, kind, new_folders=True)
