"""The program that an accelerator gets, looked at and run on whatever device is here."""

import functools
import re
from unittest import mock

import jax
from jax import export

from factoriax.game.engine.kernel import building
from factoriax.game.engine.kernel.calls import TARGETS
from tests import card

_LOOP = re.compile(
    r"^(?=( +).*stablehlo\.while(.*)\n\1cond \{\n((?:.*\n)*?)\1\} do \{\n((?:.*\n)*?)\1\})", re.M
)


def _exported(function, arguments, kernel):
    """On flat arguments and results, and the structure of the results."""
    leaves, structure = jax.tree.flatten(arguments)
    results = []

    def flat(*leaves):
        found, tree = jax.tree.flatten(function(*structure.unflatten(leaves)))
        results.append(tree)
        return found

    checks = export.DisabledSafetyCheck
    anywhere = [checks.platform(), checks.custom_call(TARGETS["cuda"])]
    with mock.patch.object(building, "has_kernel", lambda platform: kernel):
        program = export.export(jax.jit(flat), platforms=["cuda"], disabled_checks=anywhere)(
            *leaves
        )
    return program, results[0]


def _as_lowered(function, kernel):
    lowered = []

    @functools.wraps(function)
    def call(*arguments):
        if not lowered:
            program, results = _exported(function, arguments, kernel)
            lowered.extend([jax.jit(program.call), results])
        return lowered[1].unflatten(lowered[0](*jax.tree.leaves(arguments)))

    return call


def with_no_kernel(function):
    """The function as an accelerator with no kernel gets it. Its arguments keep their shapes."""
    return _as_lowered(function, kernel=False)


def as_on_a_card(function):
    """The function as it is lowered for CUDA, with the kernel's 32 lanes on the mock driver.

    Where there is a real card, it is only jitted.
    """
    if jax.default_backend() == "gpu":
        assert building.has_kernel("cuda")
        return jax.jit(function)
    card.driver()
    return _as_lowered(function, kernel=True)


def _is_counted(carried, test, body):
    """Whether a counter goes from one constant to another, by a third. Constants are `%c...`."""
    found = re.fullmatch(r".*compare +LT, (%\w+), %c\w*,.*\n.*\n", test)
    return bool(found) and f"{found[1]} = %c" in carried and f"add {found[1]}, %c" in body


def for_cuda(function, *arguments, kernel=True):
    """The program's text."""
    return _exported(function, arguments, kernel)[0].mlir_module()


def host_waits(function, *arguments, kernel=True):
    """How many branches and loops of unknown length the function has, lowered for CUDA."""
    text = for_cuda(function, *arguments, kernel=kernel)
    loops = [loop.groups()[1:] for loop in _LOOP.finditer(text)]
    assert len(loops) == text.count("stablehlo.while")
    branches = re.findall(r"stablehlo\.(case|if)\b", text)
    return len(branches) + sum(not _is_counted(*loop) for loop in loops)
