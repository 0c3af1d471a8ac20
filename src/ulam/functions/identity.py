"""What a checkpoint knows a user's function by."""

import contextlib
from typing import Any

from ulam.arrays import Floats
from ulam.functions.function import Function
from ulam.functions.graph import Program
from ulam.functions.interpreter import GraphMismatch


def graph_identity(program: Program) -> Any:
    """Raises `GraphMismatch` if the graph leaves a branch to the real function."""
    if program.guard is not None:
        raise GraphMismatch
    return program.fingerprint, program.lengths, program.constants


def identity_of(function: Function, probes: Floats) -> dict[str, Any]:
    """Its graph, which says all. Or its code and variables, and its values for what those miss."""
    with contextlib.suppress(GraphMismatch):
        if function.program is not None:
            function.verify(probes)
            return {function.role: graph_identity(function.program)}
    values = None
    with contextlib.suppress(Exception):  # The run will meet it too, if it matters.
        values = function.real_values(probes, exploring=True)
    return {function.role: function.call, f"the values of {function.role}": values}
