"""Finding solutions with no script, from saved states. `docs/search.md` has the method."""
