"""NumPy's other functions, written in the graph's operations. Each takes the recorder first.

An option that a function here lacks raises TypeError, and the real function then runs untraced.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np


def _reduction(op: str) -> Callable[..., Any]:
    def reduce(recorder: Any, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
        return recorder.reduce(op, a)

    return reduce


def _mean(recorder: Any, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
    return np.sum(a) / a.size


def _average(recorder: Any, a: Any, axis: int | None = None, weights: Any = None) -> Any:
    return np.mean(a) if weights is None else np.sum(a * weights) / np.sum(weights)


def _var(
    recorder: Any, a: Any, axis: int | None = None, *, ddof: int = 0, keepdims: bool = False
) -> Any:
    return np.sum((a - np.mean(a)) ** 2) / (a.size - ddof)


def _std(recorder: Any, a: Any, *args: Any, **options: Any) -> Any:
    return np.sqrt(np.var(a, *args, **options))


def _cov(recorder: Any, x: Any, y: Any = (), *, ddof: int | None = None, bias: bool = False) -> Any:
    centred = [a - np.mean(a) for a in [x, *(y if isinstance(y, list | tuple) else [y])]]
    divisor = x.size - ((not bias) if ddof is None else ddof)
    # Ordering each pair makes the two halves of the matrix the same nodes.
    pairs = [[sorted((i, j)) for j in range(len(centred))] for i in range(len(centred))]
    sums = np.array([[np.sum(centred[i] * centred[j]) / divisor for i, j in row] for row in pairs])
    return sums if len(sums) > 1 else sums[0, 0]


def _corrcoef(recorder: Any, x: Any, y: Any) -> Any:
    covariance = _cov(recorder, x, y)
    deviations = [np.sqrt(variance) for variance in covariance.diagonal()]
    return np.array(
        [
            [c / a / b for c, b in zip(row, deviations, strict=True)]
            for row, a in zip(covariance, deviations, strict=True)
        ]
    )


def _quantile(
    recorder: Any, a: Any, q: Any, axis: int | None = None, *, keepdims: bool = False
) -> Any:
    if np.ndim(q):
        return np.array([_quantile(recorder, a, probability) for probability in q])
    if not 0 <= float(q) <= 1:
        raise ValueError(q)
    return recorder.emit("quantile", [np.atleast_1d(a)], attribute=float(q))


def _matmul(recorder: Any, a: Any, b: Any) -> Any:
    if np.ndim(a) == 2:
        return recorder.matvec(np.asarray(a), b)
    if np.ndim(b) == 2:
        return recorder.matvec(np.asarray(b).T, a)
    product = recorder.apply("multiply", a, b)
    return np.sum(product) if np.ndim(a) and np.ndim(b) else product


def _diff(recorder: Any, a: Any, n: int = 1) -> Any:
    for _ in range(n):
        a = a[1:] - a[:-1]
    return a


def _clip(recorder: Any, a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    raised = a if a_min is None else np.maximum(a, a_min)
    return raised if a_max is None else np.minimum(raised, a_max)


def _polyval(recorder: Any, p: Any, x: Any) -> Any:
    total = np.zeros(np.shape(x))
    for coefficient in p:
        total = total * x + coefficient
    return total


def _sinc(recorder: Any, x: Any) -> Any:
    return np.where(x == 0, 1.0, np.sin(math.pi * x) / (math.pi * x))


def _heaviside(recorder: Any, x: Any, at_zero: Any) -> Any:
    return recorder.apply("where", x == 0, at_zero, (np.sign(x) + 1) / 2)


def _filled(value: float) -> Callable[..., Any]:
    return lambda recorder, a: recorder.lift(np.full(a.shape, value))


ARRAY_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.sum: _reduction("sum"),
    np.prod: _reduction("prod"),
    **dict.fromkeys([np.max, np.amax], _reduction("max")),
    **dict.fromkeys([np.min, np.amin], _reduction("min")),
    np.any: lambda recorder, a: np.max(a != 0) != 0,
    np.all: lambda recorder, a: np.min(a != 0) != 0,
    np.ptp: lambda recorder, a: np.max(a) - np.min(a),
    np.mean: _mean,
    np.average: _average,
    np.var: _var,
    np.std: _std,
    np.cov: _cov,
    np.corrcoef: _corrcoef,
    np.quantile: _quantile,
    np.percentile: lambda recorder, a, q, **how: _quantile(recorder, a, np.divide(q, 100), **how),
    np.median: lambda recorder, a, axis=None, **how: _quantile(recorder, a, 0.5, **how),
    np.dot: _matmul,
    np.linalg.norm: lambda recorder, a: np.sqrt(np.sum(a * a)),
    np.cumsum: lambda recorder, a: recorder.emit("cumsum", [np.atleast_1d(a)], a.size),
    np.diff: _diff,
    np.where: lambda recorder, test, a, b: recorder.apply("where", test, a, b),
    np.clip: _clip,
    np.polyval: _polyval,
    np.sinc: _sinc,
    **dict.fromkeys([np.concatenate, np.hstack], lambda recorder, a: recorder.concatenate(a)),
    np.append: lambda recorder, a, b: recorder.concatenate([a, b]),
    np.atleast_1d: lambda recorder, a: a if a.ndim else recorder.concatenate([a]),
    np.flip: lambda recorder, a: a[::-1],
    np.roll: lambda recorder, a, shift: a[np.roll(np.arange(a.size), shift)],
    np.zeros_like: _filled(0.0),
    np.ones_like: _filled(1.0),
    np.copy: lambda recorder, a: a.copy(),
    np.shape: lambda recorder, a: a.shape,
    np.ndim: lambda recorder, a: a.ndim,
    np.size: lambda recorder, a: a.size,
}

COLUMN_REDUCTIONS = {
    getattr(np, name) for name in "sum mean var std min max median quantile percentile".split()
}

UFUNCS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["power", "float_power"], lambda recorder, a, b: recorder.power(a, b)),
    "square": lambda recorder, a: a * a,
    "reciprocal": lambda recorder, a: 1.0 / a,
    "positive": lambda recorder, a: a.copy(),
    "fabs": lambda recorder, a: abs(a),
    **dict.fromkeys(["radians", "deg2rad"], lambda recorder, a: a * (math.pi / 180)),
    **dict.fromkeys(["degrees", "rad2deg"], lambda recorder, a: a * (180 / math.pi)),
    "heaviside": _heaviside,
    "matmul": _matmul,
}
