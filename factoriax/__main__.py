"""`python -m factoriax` is the `factoriax` command."""

from factoriax.agents.commands import main

main()
