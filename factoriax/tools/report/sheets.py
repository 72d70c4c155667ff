"""Rows as CSV that is safe to open in a spreadsheet."""

import csv
import io
import math
from collections.abc import Iterable
from typing import Any

_FORMULA_STARTS = ("=", "+", "-", "@")


def sheet(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, int | float):
        return "" if math.isnan(value) else value
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
