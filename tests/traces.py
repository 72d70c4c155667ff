"""Reading the recorded traces in `data/conformance`."""

import functools
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "data" / "conformance"
NOT_STATE = ("actions", "reward", "terminated", "observation", "conditions", "recipe_", "max_")


@functools.cache
def load(name):
    with np.load(FOLDER / f"{name}.npz") as trace:
        return dict(trace)


def states(trace, time):
    """The state arrays of every episode at an index or a slice of time."""
    return {k: v[:, time] for k, v in trace.items() if not k.startswith(NOT_STATE)}


def assert_same_arrays(actual, expected):
    for name, value in expected.items():
        np.testing.assert_array_equal(actual[name], value, err_msg=name)


def assert_close(actual, expected, name=""):
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6, err_msg=name)
