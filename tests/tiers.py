"""Runs a function of a point in each of the three tiers."""

import ctypes

import numpy as np

from ulam.engine.lanes import empty_lanes
from ulam.engine.vector import LANES
from ulam.functions.codegen import compile_program
from ulam.functions.function import Function


def traced(call, size, rows=1):
    return Function(call, [f"p{k}" for k in range(size)], rows, "the function").traced()


def run_compiled(program, points):
    """The outputs at `LANES` points, shaped as the interpreter's; None if a guard tripped."""
    compiled = compile_program(program)
    inputs, outputs = empty_lanes(points.shape[1]), empty_lanes(len(program.outputs), program.rows)
    inputs[:] = points.T
    addresses = [array.ctypes.data for array in (compiled.frame, inputs, outputs)]
    call = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 8)(compiled.address)
    return (
        outputs.transpose(0, 2, 1)
        if call(*addresses, points.shape[1], LANES, 0, program.rows) == 1
        else None
    )


def random_points(size, seed=0):
    return np.random.default_rng(seed).uniform(0.3, 1.7, (LANES, size))
