"""Finding the folders of runs, however they are laid out."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from factoriax.errors import InputError
from factoriax.trainer.host.process import say


def run_folders(paths: Sequence[Path]) -> list[Path]:
    """Return each run at or under these paths once, by its own name if that is among them."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            raise InputError(f"{path} is not a folder.")
        if not (folders := sorted(_runs_under(path.resolve()))):
            raise InputError(f"{path} holds no run: no folder has config.yaml and metrics.jsonl.")
        for folder in folders:
            found.setdefault(folder.resolve(), folder)
    return list(found.values())


def _runs_under(root: Path) -> Iterator[Path]:
    """Links are followed last, and not to a folder above the root, which nobody pointed at."""
    starts, seen = [root], set(root.parents)
    for start in starts:
        for name, inner, files in os.walk(start, onerror=_warn):
            folder = Path(name)
            if folder.resolve() in seen:
                inner.clear()
                continue
            seen.add(folder.resolve())
            starts += sorted(folder / one for one in inner if (folder / one).is_symlink())
            if _is_a_run(folder, {*files, *inner}):
                yield folder


def _is_a_run(folder: Path, names: set[str]) -> bool:
    """A copy of a run may lack its metrics. Other programs write the remaining names too."""
    if "config.yaml" not in names or "metrics.jsonl" in names:
        return "config.yaml" in names
    has_results = not names.isdisjoint({"summary.json", "checkpoints"})
    return has_results and b"format_version" in (folder / "config.yaml").read_bytes()


def _warn(error: OSError) -> None:
    say(f"Warning: any runs in {error.filename} are left out. {error.strerror}.")
