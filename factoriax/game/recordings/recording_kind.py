"""How a recording is told from a user's other files, their own `.npz` files included."""

import zipfile
from pathlib import Path

from factoriax.common.output_files import Kind


def _has_our_arrays(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"header.npy", "start_block.npy"} <= set(archive.namelist())
    except zipfile.BadZipFile:
        return False


RECORDING = Kind("a recording", _has_our_arrays)
