"""Stand-ins for numbers and arrays, which record in a graph what NumPy is asked to do to them."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from ulam.functions.composites import ARRAY_FUNCTIONS, UFUNCS
from ulam.functions.graph import Graph, Node, Untraceable
from ulam.functions.operations import OPERATIONS

# Beyond this, NumPy has split an array operation into one for each entry.
_MAX_LOOSE_ENTRIES = 128
_MAX_SELECTIONS = 256
_MAX_EXPANDED_EXPONENT = 16

# What NumPy does for truth values, which a graph holds as 0 and 1.
_ON_BOOLEANS = {
    "add": "logical_or",
    "multiply": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_and": "logical_and",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}


class Recorder:
    """Adds operations to a graph. Numbers become literals; arrays become constants."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.selections = 0
        self.method_ddof = 0
        """What `x.std()` takes from the count: 1 where x stands in for a pandas Series."""

    def wrap(self, position: int) -> Traced:
        node = self.graph.nodes[position]
        return (Traced if node.length is None else TracedArray)(self, position, node)

    def emit(
        self, op: str, args: Sequence[Traced] = (), length: int | None = None, attribute: Any = None
    ) -> Any:
        positions = tuple([arg.position for arg in args])
        return self.wrap(self.graph.add(Node(op, positions, length, attribute)))

    def capture(self, value: NDArray[Any]) -> Traced:
        if value.ndim == 0 and value.dtype == float:
            return self.emit("literal", attribute=float(value))
        return self.wrap(self.graph.add_constant(value))

    def decide(self, condition: Traced) -> bool:
        self.refuse("it branches on a value. Use np.where")

    def refuse(self, reason: str) -> NoReturn:
        raise Untraceable(reason)

    def lift(self, value: Any) -> Traced:
        """Anything that may stand beside a traced value, as one."""
        if isinstance(value, Traced):
            if value.recorder.graph is not self.graph:
                self.refuse("it keeps a value from one call to the next")
            return value
        if isinstance(value, float):
            return self.capture(np.array(value))
        array = np.asarray(value)
        if array.ndim == 2 and array.shape[1] == 1:
            array = array[:, 0]  # As `x - centre[:, None]` is written for a batch of points.
        if array.ndim > 1:
            self.refuse("it mixes its arguments into an array of two or more dimensions")
        if array.dtype == object:
            return self._gather(array)
        if array.dtype.kind not in "biuf" or np.ma.isMaskedArray(value):
            self.refuse("it uses values that are not plain real numbers")
        captured = self.capture(array.astype(float))
        return self.apply("not_equal", captured, 0.0) if array.dtype == bool else captured

    def _gather(self, entries: NDArray[Any]) -> Traced:
        """`np.array([a, b])` bypasses NumPy's protocols, and arrives as an array of objects."""
        if entries.size > _MAX_LOOSE_ENTRIES or not all(
            isinstance(entry, Traced | float | int | np.number) for entry in entries.flat
        ):
            self.refuse("it builds a long array entry by entry. Use whole-array operations")
        return self.concatenate(list(entries)) if entries.ndim else self.lift(entries.item())

    def apply(self, op: str, *operands: Any, attribute: Any = None) -> Traced:
        """An elementwise operation, with NumPy's broadcasting."""
        args, length = list(map(self.lift, operands)), None
        for arg in args:
            if length is None:
                length = arg.node.length
            elif arg.node.length not in (None, length):
                return self.apply(op, *self._stretched(args), attribute=attribute)
        return self.emit(op, args, length, attribute)

    def _stretched(self, args: list[Traced]) -> list[Traced]:
        """An array of one entry stands beside any other, as a scalar does."""
        if all(arg.node.length != 1 for arg in args):
            self.refuse("it combines arrays of different lengths")
        return [self.take(arg, 0) if arg.node.length == 1 else arg for arg in args]

    def take(self, array: Traced, key: Any) -> Traced:
        indices = np.arange(array.size)[key]
        if indices.ndim > 1 or not indices.size:
            self.refuse("it indexes an array into two dimensions, or down to nothing")
        if indices.ndim == 0 and array.node.op == "input":
            return self.emit("input", attribute=array.node.attribute + int(indices))
        if (
            indices.ndim == 0
            and array.node.op == "concatenate"
            and len(array.node.args) == array.size
        ):
            return self.reduce("sum", self.wrap(array.node.args[int(indices)]))
        self.selections += 1
        if self.selections > _MAX_SELECTIONS:
            self.refuse("it works through an array entry by entry. Use whole-array operations")
        captured = self.capture(np.asarray(indices, np.int64))
        return self.emit("take", (array, captured), captured.node.length)

    def concatenate(self, parts: Sequence[Any]) -> Traced:
        args = [self.lift(part) for part in parts]
        return self.emit("concatenate", args, sum(arg.size for arg in args))

    def reduce(self, op: str, operand: Any) -> Traced:
        array = self.lift(operand)
        return self.emit(op, (array,)) if array.ndim else array

    def matvec(self, matrix: NDArray[Any], operand: Any) -> Traced:
        array = self.lift(operand)
        if matrix.dtype.kind not in "biuf" or matrix.shape[1:] != array.shape:
            self.refuse("it multiplies by a matrix that is not constant, or does not fit")
        return self.emit("matvec", (self.capture(matrix.astype(float, "C")), array), len(matrix))

    def power(self, base: Any, exponent: Any) -> Traced:
        """Whole and half exponents are structure, so that x**2 is a product."""
        is_plain = isinstance(exponent, int | float | np.integer | np.floating)
        if not is_plain or not 0 < abs(exponent) <= _MAX_EXPANDED_EXPONENT or exponent % 0.5:
            return self.apply("power", base, exponent)
        square: Any = self.lift(base)
        factors = [np.sqrt(square)] if exponent % 1 else []
        for place, bit in enumerate(f"{int(abs(exponent)):b}"[::-1]):
            square = self.apply("multiply", square, square) if place else square
            factors += [square] * int(bit)
        product = functools.reduce(operator.mul, factors)
        return product if exponent > 0 else 1.0 / product


class Traced(NDArrayOperatorsMixin):
    """A scalar whose value is not known yet."""

    __slots__ = ("node", "position", "recorder")

    dtype = np.dtype(float)

    def __init__(self, recorder: Recorder, position: int, node: Node) -> None:
        self.recorder = recorder
        self.position = position
        self.node = node

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.node.length is None else (self.node.length,)

    @property
    def T(self) -> Traced:
        return self

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.node.length or 1

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        recorder, name = self.recorder, ufunc.__name__
        (target,) = options.pop("out", (None,))
        if method != "__call__" or options or ufunc.nout != 1:
            recorder.refuse(f"it uses {name} with a method or an option")
        if name in _ON_BOOLEANS and all(map(is_boolean, operands)):
            result = recorder.apply(_ON_BOOLEANS[name], *operands)
        elif name in UFUNCS:
            result = UFUNCS[name](recorder, *operands)
        elif name in OPERATIONS and OPERATIONS[name].on_arrays is ufunc:
            result = recorder.apply(name, *operands)
        elif "d" * ufunc.nin + "->d" in ufunc.types:
            result = recorder.apply("ufunc", *operands, attribute=ufunc)
        else:
            recorder.refuse(f"{name} is not a function of real numbers")
        if isinstance(target, TracedArray):
            target.become(result)
            return target
        # After `y += a * x` Python rebinds y to this result, whatever y was.
        return result

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        if function is np.copyto:
            self.recorder.refuse("it fills a plain array, as np.full does. Write c + 0 * x")
        if function not in ARRAY_FUNCTIONS:
            self.recorder.refuse(f"np.{function.__name__} cannot be compiled")
        return ARRAY_FUNCTIONS[function](self.recorder, *args, **options)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """`x.sum()` is `np.sum(x)`. NumPy also applies a ufunc to an object by such a method."""
        if name in ("copy", "ravel", "flatten", "squeeze", "conjugate", "item"):
            return lambda: self.recorder.wrap(self.position)
        function = vars(np).get(name)
        if not (
            isinstance(function, np.ufunc) or (callable(function) and function in ARRAY_FUNCTIONS)
        ):
            raise AttributeError(f"a traced value has no attribute {name!r}")
        defaults = {"ddof": self.recorder.method_ddof} if name in ("std", "var") else {}
        return functools.partial(function, self, **defaults)

    def astype(self, dtype: Any) -> Traced:
        if np.dtype(dtype) != float:
            self.recorder.refuse(f"it converts to {np.dtype(dtype)}")
        return self.recorder.apply("multiply", self, 1.0)

    def __bool__(self) -> bool:
        if self.size > 1:
            self.recorder.refuse("it branches on a whole array. Use np.where")
        return self.recorder.decide(self.recorder.reduce("sum", self))

    def __float__(self) -> NoReturn:
        self.recorder.refuse(
            "it needs plain numbers there. NumPy's functions (np.exp, not math.exp) do not, and "
            "nor does np.array([a, b]) in place of filling an array"
        )

    # No __index__: before NumPy 2.3, `array ** p` tries it, and a refusal is final.
    __int__ = __complex__ = __hash__ = __float__


class TracedArray(Traced):
    """A one-dimensional array. Scalars must not look like sequences, or NumPy would unpack them."""

    __slots__ = ()

    def __len__(self) -> int:
        return self.size

    def __iter__(self) -> Iterator[Traced]:
        return (self[index] for index in range(self.size))

    def __getitem__(self, key: Any) -> Traced:
        if isinstance(key, Traced):
            self.recorder.refuse("it selects entries by their values. Use np.where")
        return self.recorder.take(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        recorder, new = self.recorder, self.recorder.lift(value)
        if isinstance(key, Traced) and is_boolean(key) and not new.ndim:
            self.become(recorder.apply("where", key, new, self))
            return
        sources = np.arange(self.size)
        sources[key] = self.size + np.arange(new.size).reshape(new.shape)
        self.become(recorder.take(recorder.concatenate([self, new]), sources))

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        if self.size > _MAX_LOOSE_ENTRIES or dtype not in (None, object):
            self.recorder.refuse("it converts to a plain array, as np.asarray and most of SciPy do")
        return np.fromiter(self, object)

    def become(self, other: Traced) -> None:
        self.position, self.node = other.position, other.node


def is_boolean(value: Any) -> bool:
    if isinstance(value, Traced):
        return value.node.op in OPERATIONS and OPERATIONS[value.node.op].is_boolean
    return isinstance(value, bool) or getattr(value, "dtype", None) == np.dtype(bool)
