"""Every elementwise operation, described once: its NumPy form, compiled form and derivative."""

import functools
import importlib
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ulam.arrays import Floats
from ulam.engine import vecmath
from ulam.engine.vector import Vector, instruction, sqrt, where

Partial: TypeAlias = Callable[..., Any] | float | None
"""A partial derivative: a function of the arguments and then the result, a number, or None for 0.

The functions use NumPy's names, so that they work on traced values and on arrays alike.
"""

_SPECIAL = "scipy.special"


@dataclass(frozen=True)
class Operation:
    name: str
    """The ufunc's name in `module`."""
    compiled: Callable[..., Vector]
    partials: tuple[Partial, ...]
    module: str = "numpy"
    is_boolean: bool = False
    """Truth values are the reals 0 and 1."""

    @functools.cached_property
    def on_arrays(self) -> Callable[..., Any]:
        return getattr(importlib.import_module(self.module), self.name)


def chain(partial: Floats, tangent: Floats) -> Floats:
    """The chain rule's product, in which zero times anything is zero.

    A branch not taken, or x = 0 in a·x^b, would otherwise turn a finite derivative into NaN.
    """
    product = np.asarray(partial * tangent)
    product[np.isnan(product)] = 0.0
    return product


def _compiled_chain(partial: Vector, tangent: Vector) -> Vector:
    product = partial * tangent
    return where(product == product, product, 0.0)


def _special(name: str, *operands: Any) -> Any:
    return getattr(importlib.import_module(_SPECIAL), name)(*operands)


def _bell(a: Any) -> Any:
    return 2 / math.sqrt(math.pi) * np.exp(-(a * a))


def _unary(
    name: str, compiled: Callable[..., Vector], slope: Partial, module: str = "numpy"
) -> Operation:
    return Operation(name, compiled, (slope,), module)


def _test(name: str, mask: Callable[..., Vector], arity: int = 2) -> Operation:
    return Operation(name, lambda *a: where(mask(*a), 1.0, 0.0), (None,) * arity, is_boolean=True)


_OPERATORS = [
    Operation("add", operator.add, (1.0, 1.0)),
    Operation("subtract", operator.sub, (1.0, -1.0)),
    Operation("multiply", operator.mul, (lambda a, b, y: b, lambda a, b, y: a)),
    Operation("divide", operator.truediv, (lambda a, b, y: 1 / b, lambda a, b, y: y * (-1 / b))),
    Operation("remainder", vecmath.remainder, (1.0, lambda a, b, y: -np.floor(a / b))),
    Operation("chain", _compiled_chain, (lambda a, b, y: b, lambda a, b, y: a), __name__),
    _unary("negative", operator.neg, -1.0),
    _test("less", operator.lt),
    _test("less_equal", operator.le),
    _test("greater", operator.gt),
    _test("greater_equal", operator.ge),
    _test("equal", operator.eq),
    _test("not_equal", operator.ne),
    _test("logical_and", lambda a, b: (a != 0) & (b != 0)),
    _test("logical_or", lambda a, b: (a != 0) | (b != 0)),
    _test("logical_xor", lambda a, b: (a != 0) ^ (b != 0)),
    _test("logical_not", lambda a: a == 0, arity=1),
    _test("isnan", lambda a: a != a, arity=1),
    _test("isinf", lambda a: abs(a) == math.inf, arity=1),
    _test("isfinite", lambda a: abs(a) < math.inf, arity=1),
]

_FUNCTIONS = [
    Operation(
        "power",
        vecmath.power,
        (lambda a, b, y: b * a ** (b - 1), lambda a, b, y: y * np.log(a)),
    ),
    _unary("absolute", abs, lambda a, y: np.sign(a)),
    _unary("sqrt", sqrt, lambda a, y: 0.5 / y),
    _unary("cbrt", vecmath.cbrt, lambda a, y: 1 / (3 * y * y)),
    _unary("exp", vecmath.exp, lambda a, y: y),
    _unary("exp2", vecmath.exp2, lambda a, y: y * math.log(2)),
    _unary("expm1", vecmath.expm1, lambda a, y: np.exp(a)),
    _unary("log", vecmath.log, lambda a, y: 1 / a),
    _unary("log2", vecmath.log2, lambda a, y: (1 / math.log(2)) / a),
    _unary("log10", vecmath.log10, lambda a, y: (1 / math.log(10)) / a),
    _unary("log1p", vecmath.log1p, lambda a, y: 1 / (1 + a)),
    Operation(
        "logaddexp",
        vecmath.logaddexp,
        (lambda a, b, y: np.exp(a - y), lambda a, b, y: np.exp(b - y)),
    ),
    _unary("sin", vecmath.sin, lambda a, y: np.cos(a)),
    _unary("cos", vecmath.cos, lambda a, y: -np.sin(a)),
    _unary("tan", vecmath.tan, lambda a, y: 1 + y * y),
    _unary("arcsin", vecmath.arcsin, lambda a, y: 1 / np.sqrt((1 - a) * (1 + a))),
    _unary("arccos", vecmath.arccos, lambda a, y: -1 / np.sqrt((1 - a) * (1 + a))),
    _unary("arctan", vecmath.arctan, lambda a, y: 1 / (1 + a * a)),
    Operation(
        "arctan2",
        vecmath.arctan2,
        (lambda a, b, y: b / (a * a + b * b), lambda a, b, y: -a / (a * a + b * b)),
    ),
    Operation("hypot", vecmath.hypot, (lambda a, b, y: a / y, lambda a, b, y: b / y)),
    _unary("sinh", vecmath.sinh, lambda a, y: np.cosh(a)),
    _unary("cosh", vecmath.cosh, lambda a, y: np.sinh(a)),
    _unary("tanh", vecmath.tanh, lambda a, y: (1 - y) * (1 + y)),
    _unary("arcsinh", vecmath.arcsinh, lambda a, y: 1 / np.sqrt(a * a + 1)),
    _unary("arccosh", vecmath.arccosh, lambda a, y: 1 / np.sqrt((a - 1) * (a + 1))),
    _unary("arctanh", vecmath.arctanh, lambda a, y: 1 / ((1 - a) * (1 + a))),
    _unary("erf", vecmath.erf, lambda a, y: _bell(a), _SPECIAL),
    _unary("erfc", vecmath.erfc, lambda a, y: -_bell(a), _SPECIAL),
    _unary("expit", lambda a: 1 / (1 + vecmath.exp(-a)), lambda a, y: y * (1 - y), _SPECIAL),
    _unary("gamma", vecmath.gamma, lambda a, y: y * _special("psi", a), _SPECIAL),
    _unary("gammaln", vecmath.gammaln, lambda a, y: _special("psi", a), _SPECIAL),
    _unary("psi", vecmath.digamma, lambda a, y: _special("zeta", 2.0, a), _SPECIAL),
    *(
        _unary(name, functools.partial(instruction, name), None)
        for name in ("floor", "ceil", "rint", "trunc")
    ),
    _unary("sign", lambda a: where(a > 0, 1.0, where(a < 0, -1.0, abs(a))), None),
    Operation(
        "maximum",
        lambda a, b: where((a >= b) | (a != a), a, b),
        (lambda a, b, y: a >= b, lambda a, b, y: a < b),
    ),
    Operation(
        "minimum",
        lambda a, b: where((a <= b) | (a != a), a, b),
        (lambda a, b, y: a <= b, lambda a, b, y: a > b),
    ),
    Operation(
        "where",
        lambda test, a, b: where(test != 0, a, b),
        (None, lambda test, a, b, y: test != 0, lambda test, a, b, y: test == 0),
    ),
]

OPERATIONS = {operation.name: operation for operation in (*_OPERATORS, *_FUNCTIONS)}
FUNCTION_NAMES = [operation.name for operation in _FUNCTIONS]
"""The operations that a formula calls by name."""

REDUCTIONS = {
    "sum": ("add", 0.0),
    "prod": ("multiply", 1.0),
    "max": ("maximum", -math.inf),
    "min": ("minimum", math.inf),
}
"""Each reduction's operation, and the value it starts from."""
