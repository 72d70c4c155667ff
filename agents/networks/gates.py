"""The first bias of the gates with which a recurrent layer keeps its state."""

import numpy as np

_LONGEST = 32  # steps, which is about as far back as a rollout's gradient reaches


def keeping_bias(size: int) -> np.ndarray:
    """Return `float32[size]` biases, with which units first remember for 2 to 32 steps.

    With no bias a gate halves the state at every step, so that what was seen ten steps ago, and the
    gradient that would teach the layer to keep it, have all but vanished. This is the chrono
    initialisation of Tallec and Ollivier (2018), with evenly spaced logarithms.
    """
    return np.linspace(0, np.log(_LONGEST - 1), size, dtype=np.float32)
