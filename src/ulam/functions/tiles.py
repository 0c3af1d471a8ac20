"""The one way that kernels call a user's function: through a pointer, a tile of rows at a time."""

import contextlib
import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from ulam.arrays import Floats
from ulam.engine.vector import INDEX, LANES
from ulam.functions.codegen import TILE_FUNCTION, compile_program
from ulam.functions.differences import ForwardDifferences
from ulam.functions.graph import Program
from ulam.functions.interpreter import ALL_ROWS, GUARD_REASON, GraphMismatch, evaluate

_Callback = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * len(TILE_FUNCTION.args))

# Compiled code likes tiles that stay in the first-level cache; NumPy needs long ones.
_COMPILED_TILE_ROWS = 64
_NUMPY_TILE_ROWS = 2048


class Pointer(NamedTuple):
    address: int
    frame: int


@intrinsic
def call_tile(_: Any, pointer: Any, inputs: Any, outputs: Any, first_row: Any, n_rows: Any) -> Any:
    """In a kernel: fill `outputs`, of shape (outputs, n_rows, LANES). True on success."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, frame = (builder.extract_value(values[0], field) for field in range(2))
        arrays = [
            builder.ptrtoint(context.make_array(kind)(context, builder, value).data, INDEX)
            for kind, value in zip(signature.args[1:3], values[1:3], strict=True)
        ]
        function = builder.inttoptr(address, TILE_FUNCTION.as_pointer())
        status = builder.call(function, [frame, *arrays, *values[3:]])
        return builder.icmp_signed("==", status, INDEX(1))

    return types.boolean(pointer, inputs, outputs, types.int64, types.int64), lower


@dataclass(frozen=True)
class TileFunction:
    """A picklable description of a function, and of the tier that runs it."""

    source: Program | ForwardDifferences
    size: int
    outputs: int
    rows: int
    is_compiled: bool

    @property
    def tile_rows(self) -> int:
        """How many rows to ask for at once."""
        if not (isinstance(self.source, Program) and self.source.is_row_wise):
            return self.rows
        return min(self.rows, _COMPILED_TILE_ROWS if self.is_compiled else _NUMPY_TILE_ROWS)

    @contextlib.contextmanager
    def pointer(self) -> Iterator[tuple[Pointer, "Failure"]]:
        """A pointer for one thread's use, and what to raise if a kernel reports a failed call."""
        if self.is_compiled:
            assert isinstance(self.source, Program)
            compiled = compile_program(self.source)
            yield Pointer(compiled.address, compiled.frame.ctypes.data), Failure()
        else:
            bridge = _Bridge(self)
            callback = _Callback(bridge)
            yield Pointer(ctypes.cast(callback, ctypes.c_void_p).value or 0, 0), bridge.failure


class Failure:
    """Why a call failed. Compiled code fails only at a guard."""

    def __init__(self) -> None:
        self.error: BaseException = GraphMismatch(GUARD_REASON)


class _Bridge:
    """Answers a kernel's calls in Python."""

    def __init__(self, function: TileFunction) -> None:
        self.function = function
        self.failure = Failure()
        self.previous = np.full((LANES, function.size), np.nan)

    def __call__(self, _: int, inputs: int, outputs: int, first_row: int, n_rows: int) -> int:
        try:
            function = self.function
            points = _view(inputs, function.size, LANES).T.copy()
            tile = _view(outputs, function.outputs, n_rows, LANES).transpose(0, 2, 1)
            if isinstance(function.source, Program):
                is_whole = n_rows == function.rows
                rows = ALL_ROWS if is_whole else slice(first_row, first_row + n_rows)
                tile[...] = evaluate(function.source, points, rows)
            else:
                # A lane that has not moved, such as a finished refit, still has its values.
                moved = (points != self.previous).any(axis=1)
                tile[:, moved] = function.source(points[moved])
                self.previous = points
        except BaseException as error:  # ctypes would swallow it, Ctrl-C too.
            self.failure.error = error
            return 0
        return 1


def _view(address: int, *shape: int) -> Floats:
    pointer = ctypes.cast(address, ctypes.POINTER(ctypes.c_double))
    return np.ctypeslib.as_array(pointer, shape)
