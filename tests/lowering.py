"""The program that an accelerator gets, looked at and run on whatever device is here."""

import functools
import re

import jax
from jax import export

_LOOP = re.compile(r"stablehlo\.while.*\n\s*cond \{\n((?:.*\n)*?)\s*\} do \{")


def _exported(function, arguments, platform):
    """On flat arguments and results, and the structure of the results."""
    leaves, structure = jax.tree.flatten(arguments)
    results = []

    def flat(*leaves):
        found, tree = jax.tree.flatten(function(*structure.unflatten(leaves)))
        results.append(tree)
        return found

    anywhere = [export.DisabledSafetyCheck.platform()]
    program = export.export(jax.jit(flat), platforms=[platform], disabled_checks=anywhere)(*leaves)
    return program, results[0]


def as_on_a_gpu(function):
    """The function as it is lowered for CUDA. Its arguments keep their first shapes."""
    lowered = []

    @functools.wraps(function)
    def call(*arguments):
        if not lowered:
            program, results = _exported(function, arguments, "cuda")
            lowered.extend([jax.jit(program.call), results])
        return lowered[1].unflatten(lowered[0](*jax.tree.leaves(arguments)))

    return call


def host_waits(function, *arguments, platform="cuda"):
    """The branches, and the loops whose test is anything but a counter below a constant."""
    text = _exported(function, arguments, platform)[0].mlir_module()
    tests = [re.findall(r"stablehlo\.(compare +LT|\w+)", test) for test in _LOOP.findall(text)]
    assert len(tests) == text.count("stablehlo.while")
    counted = ["constant", "compare LT", "return"]
    open_loops = [test for test in tests if [" ".join(op.split()) for op in test] != counted]
    return len(open_loops) + len(re.findall(r"stablehlo\.(case|if)\b", text))
