"""Vectors inside Numba kernels.

A kernel views an array whose last axis has `LANES` entries through `as_lanes`, and then reads,
writes and does arithmetic on whole vectors. `in_kernels` lets it call any function of vectors.
"""

import ctypes
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ulam.engine import vector
from ulam.engine.vector import LANES, MASK, REALS, WORDS, Vector

F = TypeVar("F", bound=Callable[..., Any])

Lanes: TypeAlias = Any
"""In a kernel: a vector, or an array of them."""

_VECTOR_BYTES = 8 * LANES


def empty_lanes(*shape: int, dtype: type = np.float64) -> Any:
    """Of shape (*shape, LANES) and 64-bit entries, aligned so that a vector is one cache line."""
    memory: Any = np.empty((math.prod(shape) + 1) * _VECTOR_BYTES, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    return np.ndarray((*shape, LANES), dtype, memory, -address % _VECTOR_BYTES)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: str) -> None:
        self.element = element
        super().__init__(f"lanes({element})")


_LLVM_TYPES = {
    "float64": REALS,
    "int64": WORDS,
    "bool": MASK,
    "uint8": ir.VectorType(ir.IntType(8), LANES),
}
_REALS, _WORDS, _MASK, _BYTES = map(VectorType, _LLVM_TYPES)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, _LLVM_TYPES[numba_type.element])


@intrinsic
def as_lanes(_: Any, array: Any) -> Any:
    """View a C-contiguous array of shape (..., LANES) as an array of vectors."""
    result = types.Array(VectorType(array.dtype.name), array.ndim - 1, "C", aligned=False)

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(result)(context, builder)
        context.populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, source.strides)[:-1],
            itemsize=builder.mul(source.itemsize, vector.INDEX(LANES)),
            meminfo=None,
        )
        return view._getvalue()

    return (result(array), lower) if array.layout == "C" else None


@intrinsic
def gather(_: Any, table: Any, indices: Any) -> Any:
    """table[index] in each lane, from a contiguous one-dimensional array of float64."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(table)(context, builder, arguments[0]).data
        result = REALS(ir.Undefined)
        for lane in map(vector.INDEX, range(LANES)):
            entry = builder.load(builder.gep(data, [builder.extract_element(arguments[1], lane)]))
            result = builder.insert_element(result, entry, lane)
        return result

    return (_REALS(table, indices), lower) if table.layout == "C" else None


@intrinsic
def gather_pairs(_: Any, table: Any, indices: Any) -> Any:
    """table[index] and table[index + 1] in each lane, for half the loads of two gathers."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(table)(context, builder, arguments[0]).data
        pair = ir.VectorType(REALS.element, 2).as_pointer()
        places = (builder.extract_element(arguments[1], vector.INDEX(k)) for k in range(LANES))
        parts = [
            builder.load(builder.bitcast(builder.gep(data, [k]), pair), align=8) for k in places
        ]

        def shuffled(a: Any, b: Any, order: range) -> Any:
            return builder.shuffle_vector(
                a, b, ir.VectorType(ir.IntType(32), len(order))(list(order))
            )

        while len(parts) > 2:
            halves = zip(parts[::2], parts[1::2], strict=True)
            parts = [shuffled(a, b, range(2 * a.type.count)) for a, b in halves]
        both = [shuffled(parts[0], parts[1], range(k, 2 * LANES, 2)) for k in (0, 1)]
        return context.make_tuple(builder, signature.return_type, both)

    return (types.UniTuple(_REALS, 2)(table, indices), lower) if table.layout == "C" else None


def in_kernels(function: F) -> F:
    """Make a function of vectors callable in kernels. Numbers passed to it fill every lane."""
    _register(function, [(types.VarArg(types.Any),)], lambda kinds: True)
    return function


def _register(function: Any, patterns: Sequence[Any], applies: Callable[[Any], bool]) -> None:
    @functools.wraps(function)  # Numba reads the signature.
    def infer(*kinds: Any) -> Any:
        if not applies(kinds):
            return None
        # The result's type is whatever the function emits, so run it on a throwaway module.
        scratch = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "scratch")
        builder = ir.IRBuilder(scratch.append_basic_block())
        blanks = [_LLVM_TYPES[kind.element](None) for kind in _as_vector_types(kinds)]
        return _numba_type(function(*(Vector(builder, blank) for blank in blanks)))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vectors = []
        wanted_types = _as_vector_types(signature.args)
        for value, kind, wanted in zip(values, signature.args, wanted_types, strict=True):
            if isinstance(kind, VectorType):
                vectors.append(Vector(builder, value))
            else:
                element = types.boolean if wanted == _MASK else getattr(types, wanted.element)
                scalar = context.cast(builder, value, kind, element)
                vectors.append(vector.broadcast(builder, scalar))
        result = function(*vectors)
        if isinstance(result, tuple):
            return context.make_tuple(builder, signature.return_type, [r.value for r in result])
        return result.value if isinstance(result, Vector) else result

    type_callable(function)(lambda context: infer)
    for pattern in patterns:
        lower_builtin(function, *pattern)(lower)


def _as_vector_types(kinds: Sequence[Any]) -> list[VectorType]:
    """Integers beside reals count as reals, so that `2 * x` means what it says."""
    integers = _REALS if _REALS in kinds else _WORDS
    scalars = {types.Boolean: _MASK, types.Integer: integers, types.Float: _REALS}
    return [next((v for s, v in scalars.items() if isinstance(k, s)), k) for k in kinds]


def _numba_type(result: Any) -> Any:
    if isinstance(result, tuple):
        return types.Tuple([_numba_type(part) for part in result])
    if not isinstance(result, Vector):
        return types.boolean
    return next(VectorType(name) for name, llvm in _LLVM_TYPES.items() if llvm == result.type)


def _has_vector(kinds: Sequence[Any]) -> bool:
    return any(isinstance(kind, VectorType) for kind in kinds)


_PAIRS = [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)]
for _name in ("add", "sub", "mul", "truediv", "and", "or", "xor", "lshift", "rshift"):
    _register(getattr(operator, f"__{_name}__"), _PAIRS, _has_vector)
    _register(getattr(operator, f"__i{_name}__"), _PAIRS, _has_vector)
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    _register(getattr(operator, _name), _PAIRS, _has_vector)
for _unary in (operator.neg, operator.invert, abs):
    _register(_unary, [(VectorType,)], _has_vector)

any_lane = in_kernels(vector.any_lane)
fma = in_kernels(vector.fma)
sqrt = in_kernels(vector.sqrt)
where = in_kernels(vector.where)


@in_kernels
def spread(number: Lanes) -> Lanes:
    """A number or a truth value, in every lane."""
    return number


@in_kernels
def lane_numbers(first: Lanes) -> Lanes:
    """first, first + 1, ... across the lanes."""
    return first + first.wrap(WORDS(list(range(LANES))))


@in_kernels
def to_reals(counts: Lanes) -> Lanes:
    """Unsigned integers, or reals, as reals."""
    if counts.type == REALS:
        return counts
    return counts.wrap(counts.builder.uitofp(counts.value, REALS))


@in_kernels
def larger(a: Lanes, b: Lanes) -> Lanes:
    return where(a > b, a, b)


@in_kernels
def clip(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return where(x < low, low, where(x > high, high, x))
