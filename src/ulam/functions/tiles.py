"""The one way that kernels call a user's function: through a pointer, a tile of rows at a time."""

import contextlib
import ctypes
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from ulam.arrays import Floats
from ulam.engine.lanes import empty_lanes
from ulam.engine.vector import INDEX, LANES
from ulam.functions.codegen import TILE_FUNCTION, compile_program
from ulam.functions.differences import ForwardDifferences
from ulam.functions.function import Function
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
def call_tile(_: Any, pointer: Any, inputs: Any, outputs: Any, count: Any, rows: Any) -> Any:
    """In a kernel: evaluate `count` points over `rows`, a (first, number) pair. True on success.

    `inputs` are vectors of shape (groups, size); `outputs` takes (groups, outputs, number).
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, frame = (builder.extract_value(values[0], field) for field in range(2))
        arrays = [
            context.make_array(signature.args[k])(context, builder, values[k]) for k in (1, 2)
        ]
        addresses = [builder.ptrtoint(array.data, INDEX) for array in arrays]
        size = builder.extract_value(arrays[0].shape, 1)
        row_range = [builder.extract_value(values[4], field) for field in range(2)]
        function = builder.inttoptr(address, TILE_FUNCTION.as_pointer())
        status = builder.call(function, [frame, *addresses, size, values[3], *row_range])
        return builder.icmp_signed("==", status, INDEX(1))

    return types.boolean(
        pointer, inputs, outputs, types.int64, types.UniTuple(types.int64, 2)
    ), lower


@dataclass(frozen=True)
class TileFunction:
    """A picklable description of a function, and of the tier that runs it."""

    source: Program | Callable[[Floats], Floats]
    """If not a program, it maps points to values of shape (outputs, points, rows)."""
    outputs: int
    rows: int
    is_compiled: bool

    @classmethod
    def of(cls, function: Function, *, repays_compiling: bool) -> "TileFunction":
        """For a function's values alone."""
        if function.program is None:
            return cls(functools.partial(_real_values, function), 1, function.rows, False)
        is_compiled = repays_compiling and function.program.can_compile
        return cls(function.program, 1, function.rows, is_compiled)

    @property
    def calls_users_code(self) -> bool:
        return not isinstance(self.source, Program)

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
            with bridge.keeping_interruptions():
                yield Pointer(ctypes.cast(callback, ctypes.c_void_p).value or 0, 0), bridge.failure


class AtOnePoint:
    """A compiled program called from Python, for a graph so large that NumPy's calls would tell."""

    def __init__(self, program: Program, size: int) -> None:
        self._compiled = compile_program(program)
        self._inputs = empty_lanes(size)
        self._outputs = empty_lanes(len(program.outputs), program.rows)
        addresses = (a.ctypes.data for a in (self._compiled.frame, self._inputs, self._outputs))
        self._call = functools.partial(
            _Callback(self._compiled.address), *addresses, size, 1, 0, program.rows
        )

    def __call__(self, point: Floats) -> Floats:
        """Of shape (outputs, rows), and good until the next call."""
        self._inputs[:] = point[:, None]
        if not self._call():
            raise GraphMismatch(GUARD_REASON)
        return self._outputs[..., 0]


class Failure:
    """Why a call failed. Compiled code fails only at a guard."""

    def __init__(self) -> None:
        self.error: BaseException = GraphMismatch(GUARD_REASON)


class _Bridge:
    """Answers a kernel's calls in Python."""

    def __init__(self, function: TileFunction) -> None:
        self.function = function
        self.failure = Failure()
        self.previous: Floats | float = np.nan
        self.interruption: BaseException | None = None

    @contextlib.contextmanager
    def keeping_interruptions(self) -> Iterator[None]:
        """Ctrl-C in a kernel is raised on entering the next call, where no `try` can catch it."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        usual_hook = sys.unraisablehook

        def keep(lost: Any) -> None:
            if lost.exc_traceback and lost.exc_traceback.tb_frame.f_locals.get("self") is self:
                self.interruption = lost.exc_value
            else:
                usual_hook(lost)

        sys.unraisablehook = keep
        try:
            yield
        finally:
            sys.unraisablehook = usual_hook
            if self.interruption is not None:
                raise self.interruption from None

    def __call__(
        self, _: int, inputs: int, outputs: int, size: int, count: int, first_row: int, n_rows: int
    ) -> int:
        if self.interruption is not None:
            return 0
        try:
            source, groups = self.function.source, -(-count // LANES)
            points = (
                _view(inputs, groups, size, LANES).transpose(1, 0, 2).reshape(size, -1).T.copy("F")
            )
            tile = _view(outputs, groups, self.function.outputs, n_rows, LANES).transpose(
                1, 0, 3, 2
            )
            if isinstance(source, Program):
                is_whole = n_rows == self.function.rows
                rows = ALL_ROWS if is_whole else slice(first_row, first_row + n_rows)
                tile[...] = evaluate(source, points, rows).reshape(tile.shape)
                return 1
            wanted = np.arange(count)
            if isinstance(source, ForwardDifferences):
                # A lane that has not moved, such as a finished refit, still has its values.
                wanted = np.flatnonzero((points != self.previous).any(axis=1))
                self.previous = points
            tile[:, wanted // LANES, wanted % LANES] = source(points[wanted])
        except BaseException as error:  # ctypes would swallow it, Ctrl-C too.
            self.failure.error = error
            return 0
        return 1


def _real_values(function: Function, points: Floats) -> Floats:
    return function.real_values(points)[None]


def _view(address: int, *shape: int) -> Floats:
    pointer = ctypes.cast(address, ctypes.POINTER(ctypes.c_double))
    return np.ctypeslib.as_array(pointer, shape)
