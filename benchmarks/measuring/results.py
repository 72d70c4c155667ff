"""The file of figures that a script in `benchmarks/` writes."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from factoriax.common.output_files import Kind, check_output, write_outputs
from factoriax.errors import InputError
from factoriax.trainer.host.process import short_errors


def results_writer(path: Path | None, key: str) -> Callable[[dict[str, Any]], None]:
    """Checks the place at once. A script's own results are known by this key of theirs."""
    kind = Kind.starting("this script's results", rb'{\s*"format_version".*"%s"' % key.encode())
    if path is not None:
        with short_errors():
            check_output(path, kind, new_folders=True)

    def save(results: dict[str, Any]) -> None:
        if path is not None:
            text = f"{json.dumps(results, indent=1)}\n"
            write_outputs({path: (kind, text.encode())}, new_folders=True)

    return save


def resumed(header: dict[str, Any], path: Path | None) -> dict[str, Any]:
    """What the file holds already, which must have been measured under the same header."""
    if path is None or not path.exists() or not path.stat().st_size:
        return header
    earlier: dict[str, Any] = json.loads(path.read_bytes())
    if differing := [key for key, value in header.items() if earlier.get(key) != value]:
        raise InputError(f"{path} was measured with another {differing[0]}: choose another --out.")
    return earlier
