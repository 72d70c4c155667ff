"""`python -m factoriax` is the `factoriax` command."""

from factoriax.cli import main

main()
