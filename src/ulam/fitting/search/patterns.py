"""Signs in the residuals that a fit has missed something."""

import math
from collections.abc import Iterable

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.linalg import norms
from ulam.fitting.least_squares import LeastSquares

_MOST_EXAMINED = 2**15


def neighbour_correlation(residuals: Floats, orders: Iterable[Integers]) -> float:
    """The largest correlation of neighbours in any of the orders, in its own standard errors."""
    series = (residuals[order] / norms(residuals) for order in orders)
    largest = max((np.einsum("i,i", s[1:], s[:-1]) for s in series), default=0.0)
    return float(largest * math.sqrt(len(residuals)))


def leaves_a_pattern(problem: LeastSquares, residuals: Floats, rounding: float) -> bool:
    """Whether neighbours along a predictor are much alike, at about 1 false alarm in 10⁴."""
    rows = slice(None, None, -(-len(residuals) // _MOST_EXAMINED))
    if norms(residuals) < 1e6 * rounding:
        return False
    orders = (np.argsort(x[rows], kind="stable") for x in problem.model.observations.predictors)
    size = len(residuals[rows])
    threshold = min(max(3.7, 0.3 * math.sqrt(size)), 0.75 * math.sqrt(size) + 9 / size)
    return neighbour_correlation(residuals[rows], orders) > threshold
