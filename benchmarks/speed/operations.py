"""Compiled elementary functions, for each value, against NumPy's and SciPy's on one thread."""

import ctypes
import functools

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from benchmarks.speed.races import Race
from ulam.engine.jit import compile_function
from ulam.engine.lanes import empty_lanes
from ulam.engine.vector import INDEX, LANES, REALS, Vector
from ulam.functions.operations import OPERATIONS

COUNT = 2**15
NAMES = "exp log sin power hypot arcsin arctan2 cbrt erf erfc gammaln".split()


@functools.cache
def loop(operation):
    name = f"benchmark_{operation.name}"

    def write(module):
        signature = ir.FunctionType(ir.VoidType(), [REALS.as_pointer()] * 3)
        function = ir.Function(module, signature, name)
        builder = ir.IRBuilder(function.append_basic_block())
        with cgutils.for_range(builder, INDEX(COUNT // LANES)) as step:
            out, *places = (builder.gep(array, [step.index]) for array in function.args)
            operands = [Vector(builder, builder.load(place)) for place in places]
            builder.store(operation.compiled(*operands[: len(operation.partials)]).value, out)
        builder.ret_void()

    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(compile_function(name, write))


def race(operation):
    arrays = empty_lanes(3, COUNT // LANES).reshape(3, COUNT)
    arrays[:] = np.random.default_rng(0).random(arrays.shape)
    addresses = [row.ctypes.data for row in arrays]
    return Race(
        f"operation, {operation.name}",
        lambda workers: loop(operation)(*addresses),
        lambda: operation.on_arrays(*arrays[1 : 1 + len(operation.partials)], out=arrays[0]),
        units=COUNT,
    )


def rows():
    return (race(OPERATIONS[name]) for name in NAMES)
