"""Compiled programs in the store, which a later command loads with no tracing."""

import contextlib
import functools
import os
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.experimental.serialize_executable import deserialize_and_load, serialize

from factoriax.common.compiling import QUICK, quick_jit, require_compiler
from factoriax.game.engine.kernel.building import has_kernel
from factoriax.trainer.caching import store

T = TypeVar("T")

_KINDS = ".twin", ".kernel"
_MOST_IN_MEMORY = 16
_in_memory: dict[Path, Any] = {}  # for the later jobs of a sweep
_last_compile = threading.local()


def _note_hit(event: str, **_: Any) -> None:
    """A program that comes from JAX's own cache has lost the code that `serialize` needs."""
    if event == "/jax/compilation_cache/cache_hits":
        _last_compile.is_new = False


jax.monitoring.register_event_listener(_note_hit)


def staged(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    options: Mapping[str, Any],
    devices: Any,
    by: Any,
    donated: Sequence[int] = (),
) -> Callable[[], Any]:
    """Return a call that gives the compiled function, and which needs little of Python's time.

    `by` is all that the function reads but its arguments, of which only the shapes count. Unless
    the store has that program, it is traced and lowered now.
    """
    require_compiler()
    devices = list(devices)
    kinds = [(device.id, device.device_kind, device.client.platform_version) for device in devices]
    stem = store.path_for((by, jax.tree.map(_shape_of, arguments), options, kinds))

    def place() -> Path | None:
        """This waits for the kernel to be built and loaded, as a kept program needs it to be."""
        return stem and stem.with_suffix(_KINDS[has_kernel(devices[0].platform)])

    def lowered() -> Callable[[], Any]:
        named: Any = functools.partial(function)
        if stem and "JAX_COMPILATION_CACHE_DIR" not in os.environ:
            named.__name__ = uuid.uuid4().hex  # so that JAX's cache has no copy to offer
        lowering = jax.jit(named, donate_argnums=donated).lower(*arguments)
        return functools.partial(_compiled, lowering, options, place())

    def loaded(path: Path, entry: Any) -> Any:
        _set_up_lapack()
        with contextlib.suppress(Exception):  # the store is only ever a short cut
            code, takes, gives = entry
            program = deserialize_and_load(code, takes, gives, devices[0].client, devices)
            return _in_memory.setdefault(path, program)
        return lowered()()

    # With nothing kept, it is traced while the kernel is being built.
    others = map(stem.with_suffix, _KINDS) if stem else ()
    path = place() if any(one in _in_memory or one.exists() for one in others) else None
    if path and (program := _in_memory.get(path)):
        return lambda: program
    if len(_in_memory) >= _MOST_IN_MEMORY:
        _in_memory.clear()
    if path and (entry := store.read(path)):
        return functools.partial(loaded, path, entry)
    return lowered()


def quick_program(function: Callable[..., T], static: Any, *arguments: Any) -> Callable[..., T]:
    """Return `quick_jit` of the function, given its first argument, for others like these."""
    if store.path_for(by := (function, static)) is None:
        return functools.partial(quick_jit(function, static_argnums=0), static)
    given, device = functools.partial(function, static), jax.local_devices()[:1]
    program: Callable[..., T] = staged(given, arguments, QUICK, device, by)()
    return program


def _compiled(lowering: Any, options: Mapping[str, Any], path: Path | None) -> Any:
    _last_compile.is_new = True
    program = lowering.compile(dict(options))
    if path:
        _in_memory[path] = program
    if path and _last_compile.is_new:
        with contextlib.suppress(Exception):  # JAX cannot serialise every program
            store.written(path, serialize(program))
    return program


@functools.cache
def _set_up_lapack() -> None:
    """JAX does so as it lowers a call of it. Drawing a network's first weights makes one."""
    jax.jit(jnp.linalg.qr).lower(jax.ShapeDtypeStruct((2, 2), jnp.float32))


def _shape_of(leaf: Any) -> jax.ShapeDtypeStruct:
    like = leaf if isinstance(leaf, jax.ShapeDtypeStruct) else jax.typeof(leaf)
    return jax.ShapeDtypeStruct(like.shape, like.dtype, weak_type=like.weak_type)
