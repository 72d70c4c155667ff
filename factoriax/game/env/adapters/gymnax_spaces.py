"""Our spaces as subclasses of gymnax's. gymnax and its users go by a space's class."""

from typing import Any

from gymnax.environments import spaces as theirs

from factoriax.game.env import spaces as ours


class Discrete(ours.Discrete, theirs.Discrete):
    pass


class Box(ours.Box, theirs.Box):
    pass


class Dict(ours.Dict, theirs.Dict):
    pass


def converted(space: Any) -> Any:
    if isinstance(space, ours.Dict):
        return Dict({name: converted(part) for name, part in space.spaces.items()})
    return (Box if isinstance(space, ours.Box) else Discrete)(**vars(space))
