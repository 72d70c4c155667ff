"""A blueprint as a designer at its loose end sees it: the features of the pointer network.

The *loose end* is a machine on a way to the sink that lacks an input and has no line begun for it;
with none, it is the sink. Its four neighbours are the *ports*, each seen as if it lay below. A
choice puts one of eight pieces on a port, turned to feed the loose end, or stops.

Where the score has no ceiling, no line is ever broken, and one that is cut off from its ore is
given up. The next begins at the sink, or at a belt that carries the item if that is nearer to ore.

`survey.py` finds the loose end, `flags.py` and `measures.py` describe what lies around it,
`choices.py` says what can be put there, and `features.py` joins them. Stored policies read every
bit and number by its place, so a change to any of them needs a new version of the checkpoint.
"""

from factoriax.game.factories.ports.choices import NUM_CHOICES, OPTIONS
from factoriax.game.factories.ports.features import Ports, WholeMap, agreeing, port_inputs, ports_of

__all__ = ["NUM_CHOICES", "OPTIONS", "Ports", "WholeMap", "agreeing", "port_inputs", "ports_of"]
