"""A card that is not there: our launcher and the card's own source, on a mock of the driver."""

import ctypes
import functools
from unittest import mock

import jax

from factoriax.game.engine.kernel import cuda
from factoriax.game.engine.kernel.calls import TARGETS
from factoriax.game.engine.kernel.compiler import library_of
from tests.engine.fuzzing import DRIVER

CODE = b"\x7fELF"  # as much of a cubin as the mock reads


@functools.cache
def driver():
    """The mock, once it stands between XLA's CPU and the launcher, which has loaded it."""
    source, flags = DRIVER
    library = library_of(source, *flags)
    launch = ctypes.cast(getattr(cuda.launcher(), TARGETS["cuda"]), ctypes.c_void_p)
    ctypes.c_void_p.in_dll(library, "launcher").value = launch.value
    jax.ffi.register_ffi_target(TARGETS["cuda"], jax.ffi.pycapsule(library.with_a_stream), "cpu")
    with mock.patch.object(cuda, "DRIVER", path_of(library)):
        cuda.load(CODE)
    return library


def path_of(library):
    return library._name


def number(name):
    """One of the mock's, whose `value` can be read and set."""
    return ctypes.c_int.in_dll(driver(), name)
