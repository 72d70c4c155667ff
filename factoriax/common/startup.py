"""What must happen before any library is imported."""

import sys
from pathlib import Path

# `python -m factoriax` puts the working folder, which may be another person's run, before every
# library. While Python looks for that module, the first argument is `-m`.
_IS_OUR_COMMAND = sys.argv[:1] == ["-m"] and sys.orig_argv[-len(sys.argv)] == "factoriax"
if _IS_OUR_COMMAND and not sys.flags.safe_path and Path(sys.path[0]) == Path.cwd():
    del sys.path[0]
