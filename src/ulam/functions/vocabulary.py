"""The operators, functions and constants that a formula may use."""

import ast
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ulam.errors import InputError
from ulam.functions.operations import FUNCTION_NAMES, OPERATIONS

CONSTANTS = {"pi": np.float64(math.pi), "π": np.float64(math.pi), "inf": np.float64(math.inf)}


def truth(connective: Callable[..., Any]) -> Callable[..., Any]:
    """In a formula a truth value is the number 0 or 1, so `(x > 0) + (x > 1)` counts."""
    return lambda *operands: functools.reduce(connective, operands) * 1.0


def compare(tests: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    """A chain such as `a < x <= b`."""

    def chained(*operands: Any) -> Any:
        pairs = zip(tests, itertools.pairwise(operands), strict=True)
        return truth(np.logical_and)(*(test(*pair) for test, pair in pairs))

    return chained


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: lambda a, b: np.rint((a - np.remainder(a, b)) / b),
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
    ast.Not: lambda a: np.logical_not(a) * 1.0,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}


class Signature(NamedTuple):
    function: Callable[..., Any]
    fewest: int = 1
    most: float = 1


def _operation(name: str) -> Signature:
    operation = OPERATIONS[name]
    arity = len(operation.partials)
    # Looked up when called, so that only a formula that needs SciPy imports it.
    return Signature(lambda *operands: operation.on_arrays(*operands), arity, arity)


def _extreme(of_column: Callable[..., Any], of_pair: Callable[..., Any]) -> Signature:
    def extreme(*operands: Any) -> Any:
        return functools.reduce(of_pair, operands) if operands[1:] else of_column(*operands)

    return Signature(extreme, 1, math.inf)


def _column(a: Any) -> Any:
    if not np.ndim(a):
        raise InputError("std and var need a column, not one number.")
    return a


def _pair(matrix_of: Callable[..., Any], a: Any, b: Any) -> Any:
    if np.ndim(a) != 1 or np.shape(a) != np.shape(b):
        raise InputError("corr and cov need two columns of the same rows.")
    return matrix_of(a, b)[0, 1]


_ALIASES = {
    "abs": "absolute",
    "ln": "log",
    "lgamma": "gammaln",
    "digamma": "psi",
    "pow": "power",
    "round": "rint",
    **{name.replace("arc", "a"): name for name in FUNCTION_NAMES if name.startswith("arc")},
}

FUNCTIONS = {
    **{name: _operation(name) for name in FUNCTION_NAMES},
    **{alias: _operation(name) for alias, name in _ALIASES.items()},
    "min": _extreme(np.min, np.minimum),
    "max": _extreme(np.max, np.maximum),
    "clip": Signature(lambda a, low, high: np.minimum(np.maximum(a, low), high), 3, 3),
    "sinc": Signature(np.sinc),
    "radians": Signature(np.radians),
    "degrees": Signature(np.degrees),
    "sum": Signature(np.sum),
    "mean": Signature(np.mean),
    "var": Signature(lambda a: np.var(_column(a), ddof=1)),
    "std": Signature(lambda a: np.std(_column(a), ddof=1)),
    "median": Signature(np.median),
    "quantile": Signature(np.quantile, 2, 2),
    "iqr": Signature(lambda a: np.quantile(a, 0.75) - np.quantile(a, 0.25)),
    "cov": Signature(lambda a, b: _pair(np.cov, a, b), 2, 2),
    "corr": Signature(lambda a, b: _pair(np.corrcoef, a, b), 2, 2),
}
