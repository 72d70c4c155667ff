"""From the words of a command to checked settings, in three steps.

1. `overrides.py` translates the spellings that we accept into Hydra's own.
2. `composing.py` has Hydra compose the files and the overrides, and notes what the user chose.
3. `loading.py` fills in the defaults, resolves references, and checks the result into a `Config`.

`schema.py` has the keys and their defaults, except those under `agent`, which `agent.py` takes
from the algorithm's class. Nothing here starts JAX or reads a stored run.
"""
