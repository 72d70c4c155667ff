"""Our spaces as subclasses of gymnax's. They are made in place of ours once gymnax is imported."""

from gymnax.environments import spaces as theirs

from factoriax.env import spaces as ours


class Discrete(ours.Discrete, theirs.Discrete):
    pass


class Box(ours.Box, theirs.Box):
    pass


class Dict(ours.Dict, theirs.Dict):
    pass
