"""The kernel for NVIDIA cards. NVRTC compiles it, which needs no card, and the driver loads it."""

import ctypes
import functools
from pathlib import Path
from typing import Any

import jax

from factoriax.game.engine.kernel.calls import TARGETS
from factoriax.game.engine.kernel.compiler import (
    SOURCES,
    BuildError,
    built,
    digest,
    first_error,
    library_of,
)
from factoriax.game.engine.kernel.header import written_headers

DRIVER = "libcuda.so.1"
_SOURCE = SOURCES / "card.cu"
# Floats must round as on a CPU, so no product and sum are fused.
_OPTIONS = ("-std=c++17", "-default-device", "-fmad=false")
_loaded: list[bytes] = []  # the driver may read the code again, as each card first needs it


def cards() -> list[Any]:
    """Return this process's NVIDIA cards, which may be none."""
    try:
        return list(jax.local_devices(backend="cuda"))
    except RuntimeError:  # JAX has no such backend
        return []


def capability_of(card: Any) -> int:
    """Return a card's compute capability as NVRTC numbers it, such as 90 for an H100's 9.0."""
    return int(card.compute_capability.replace(".", ""))


def _nvrtc(function: str, *arguments: Any) -> list[Any]:
    """Call one of NVRTC's functions, and return what follows its status."""
    try:
        from cuda.bindings import nvrtc

        status, *results = getattr(nvrtc, f"nvrtc{function}")(*arguments)
    except (ImportError, RuntimeError) as error:  # the package is missing, or else the library
        raise BuildError(f"{error}; install the cuda or cuda12 extra, which has NVRTC") from None
    if status:
        raise BuildError(f"NVRTC's {function} gave {status.name}")
    return results


def _headers() -> dict[str, str]:
    ours = {path.name: path.read_text("utf-8") for path in sorted(SOURCES.glob("*.h"))}
    return ours | dict(written_headers())


def _output(kind: str, program: Any) -> bytes:
    (size,) = _nvrtc(f"Get{kind}Size", program)
    _nvrtc(f"Get{kind}", program, found := bytearray(size))
    return bytes(found)


def compile_for(capability: int, *more: str) -> tuple[bytes, str]:
    """Return the code for cards of this capability, and the compiler's log.

    A card that is newer than this NVRTC gets PTX, which its driver compiles.
    """
    (known,) = _nvrtc("GetSupportedArchs")
    if capability < min(known):
        raise BuildError(f"this NVRTC is too new for sm_{capability}; install the cuda12 extra")
    nearest = max(one for one in known if one <= capability)
    kind, target = ("CUBIN", "sm") if nearest == capability else ("PTX", "compute")
    names, texts = (
        [part.encode() for part in parts] for parts in zip(*_headers().items(), strict=True)
    )
    source = _SOURCE.read_bytes(), _SOURCE.name.encode()
    (program,) = _nvrtc("CreateProgram", *source, len(names), texts, names)
    options = [option.encode() for option in (f"-arch={target}_{nearest}", *_OPTIONS, *more)]

    def log() -> str:
        return _output("ProgramLog", program).rstrip(b"\0").decode(errors="replace")

    try:
        _nvrtc("CompileProgram", program, len(options), options)
        return _output(kind, program), log()
    except BuildError as error:
        raise BuildError(first_error(f"{log()}\n{error}")) from None
    finally:
        _nvrtc("DestroyProgram", program)


def code_for(capability: int) -> bytes:
    """Return the code for cards of this capability, from the user's cache if it is there."""
    key = digest(_SOURCE.read_bytes(), _headers(), _nvrtc("Version"), _OPTIONS, capability)
    return built(
        key, ".cubin", lambda path: path.write_bytes(compile_for(capability)[0]), Path.read_bytes
    )


@functools.cache
def launcher() -> ctypes.CDLL:
    """Return the library that launches the code, which JAX then knows as a handler for CUDA."""
    library = library_of(SOURCES / "launcher.c", "-ldl")
    library.factoriax_load.restype = ctypes.c_char_p
    handler = jax.ffi.pycapsule(getattr(library, TARGETS["cuda"]))
    jax.ffi.register_ffi_target(TARGETS["cuda"], handler, platform="CUDA")
    return library


def load(code: bytes) -> None:
    """Hand the code to the driver, so that programs can launch it. It raises a `BuildError`."""
    _loaded.append(code)
    if problem := launcher().factoriax_load(DRIVER.encode(), code):
        raise BuildError(f"the driver cannot load it: {problem.decode(errors='replace')}")
