"""Eight lanes of numbers, with Python's operators.

Arithmetic on a `Vector` emits the LLVM instruction for it, so code written with vectors is
vectorised by construction. LLVM maps the eight lanes onto whatever registers the CPU has.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from llvmlite import ir

LANES = 8

INDEX = ir.IntType(64)
REALS = ir.VectorType(ir.DoubleType(), LANES)
WORDS = ir.VectorType(INDEX, LANES)
MASK = ir.VectorType(ir.IntType(1), LANES)

Operand: TypeAlias = "Vector | float"
Operator: TypeAlias = Callable[["Vector", Operand], "Vector"]


def _operator(on_reals: str, on_words: str, *, reflected: bool = False) -> Operator:
    def apply(self: Vector, other: Operand) -> Vector:
        operands = self.value, self.like(other).value
        emit = getattr(self.builder, on_reals if self.type == REALS else on_words)
        return self.wrap(emit(*(operands[::-1] if reflected else operands)))

    return apply


def _comparison(symbol: str) -> Operator:
    def apply(self: Vector, other: Operand) -> Vector:
        builder = self.builder
        # As in NumPy, NaN is unequal to everything and otherwise compares false.
        on_reals = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        emit = on_reals if self.type == REALS else builder.icmp_signed
        return self.wrap(emit(symbol, self.value, self.like(other).value))

    return apply


class Vector:
    """Lanes of float64 (reals), of 64-bit integers (words) or of truth values (a mask).

    A Python number beside a vector takes that vector's type. Words wrap on overflow, shift in
    zeros, and compare as signed.
    """

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value
        self.type = value.type

    def wrap(self, value: ir.Value) -> Vector:
        return Vector(self.builder, value)

    def like(self, other: Operand) -> Vector:
        """`other` as a vector, of this one's type if it is a plain number."""
        return other if isinstance(other, Vector) else constant(self.builder, other, self.type)

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", reflected=True)
    __and__, __or__, __xor__ = _operator("", "and_"), _operator("", "or_"), _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]

    def __neg__(self) -> Vector:
        return self.wrap(self.builder.fneg(self.value)) if self.type == REALS else 0 - self

    def __invert__(self) -> Vector:
        return self ^ -1

    def __abs__(self) -> Vector:
        return instruction("fabs", self)

    def __bool__(self) -> bool:
        raise TypeError("Lanes have no single truth value; use where().")


def constant(builder: ir.IRBuilder, number: float, kind: ir.VectorType = REALS) -> Vector:
    element = float(number) if kind == REALS else int(number)
    return Vector(builder, ir.Constant(kind, [element] * LANES))


def broadcast(builder: ir.IRBuilder, scalar: ir.Value) -> Vector:
    """A run-time scalar, in every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, scalar, INDEX(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
    return Vector(builder, builder.shuffle_vector(first, empty, zeros))


def declare(module: ir.Module, name: str, result: ir.Type, *arguments: ir.Type) -> ir.Function:
    known = module.globals.get(name)
    return known or ir.Function(module, ir.FunctionType(result, arguments), name)


def instruction(name: str, first: Vector, *others: Operand) -> Vector:
    """LLVM's operation `name` on reals: sqrt, floor, copysign and so on."""
    values = [first.value, *(first.like(other).value for other in others)]
    function = declare(
        first.builder.module, f"llvm.{name}.v{LANES}f64", REALS, *[REALS] * len(values)
    )
    return first.wrap(first.builder.call(function, values))


def libm(name: str, *arguments: Vector) -> Vector:
    """The C library's function `name`, called one lane at a time."""
    builder = arguments[0].builder
    function = declare(builder.module, name, REALS.element, *[REALS.element] * len(arguments))
    result = ir.Constant(REALS, ir.Undefined)
    for lane in map(INDEX, range(LANES)):
        scalars = [builder.extract_element(argument.value, lane) for argument in arguments]
        result = builder.insert_element(result, builder.call(function, scalars), lane)
    return Vector(builder, result)


def fma(a: Vector, b: Operand, c: Operand) -> Vector:
    """a·b + c, rounded once."""
    return instruction("fma", a, b, c)


def sqrt(x: Vector) -> Vector:
    return instruction("sqrt", x)


def where(mask: Vector, if_true: Operand, if_false: Operand) -> Vector:
    """Choose lane by lane. Two plain numbers give reals."""
    vectors = [choice for choice in (if_true, if_false) if isinstance(choice, Vector)]
    model = vectors[0] if vectors else constant(mask.builder, 0.0)
    choices = model.like(if_true).value, model.like(if_false).value
    return mask.wrap(mask.builder.select(mask.value, *choices))


def any_lane(mask: Vector) -> ir.Value:
    packed = mask.builder.bitcast(mask.value, ir.IntType(LANES))
    return mask.builder.icmp_unsigned("!=", packed, packed.type(0))


def patch(rare: Vector, usual: Vector, mend: Callable[[], Vector]) -> Vector:
    """`usual`, with the `rare` lanes taken from `mend()`, which runs only if there are any."""
    builder = rare.builder
    before = builder.block
    with builder.if_then(any_lane(rare), likely=False):
        mended = where(rare, mend(), usual)
        after = builder.block
    result = builder.phi(usual.type)
    result.add_incoming(usual.value, before)
    result.add_incoming(mended.value, after)
    return rare.wrap(result)


def as_bits(x: Vector) -> Vector:
    return x.wrap(x.builder.bitcast(x.value, WORDS))


def from_bits(words: Vector) -> Vector:
    return words.wrap(words.builder.bitcast(words.value, REALS))
