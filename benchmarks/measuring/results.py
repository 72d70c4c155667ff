"""The file of figures that a script in `benchmarks/` writes."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from factoriax.host.process import short_errors
from factoriax.output_files import Kind, check_output, write_outputs


def results_writer(path: Path | None, key: str) -> Callable[[dict[str, Any]], None]:
    """Checks the place at once. A script's own results are known by this key of theirs."""
    kind = Kind.starting("this script's results", rb'{\s*"format_version".*"%s"' % key.encode())
    if path is not None:
        with short_errors():
            check_output(path, kind)

    def save(results: dict[str, Any]) -> None:
        if path is not None:
            write_outputs({path: (kind, f"{json.dumps(results, indent=1)}\n".encode())})

    return save
