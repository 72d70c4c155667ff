"""`python -m factoriax` is the `factoriax` command."""

from factoriax.tools.cli import main

main()
