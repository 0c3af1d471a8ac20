"""The gamma function's relatives, from Stirling's series and Γ(x + 1) = x·Γ(x)."""

import math

from ulam.engine.vecmath.arithmetic import polynomial
from ulam.engine.vecmath.logarithm import log
from ulam.engine.vecmath.trigonometry import tan
from ulam.engine.vector import Vector, fma, instruction, patch, where

# From here up, the series below leave errors under 10⁻¹⁶.
_LARGE = 10
# Bernoulli's numbers B₂, B₄, ...
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
_DIGAMMA = tuple(number / (2 * k) for k, number in enumerate(_BERNOULLI, 1))


def digamma(x: Vector) -> Vector:
    """The slope of ln Γ. Near its zeros the error is absolute, about 10⁻¹⁵."""
    value = _positive_digamma(where(x < 0, 1 - x, x))

    def reflected() -> Vector:
        turn = x - instruction("rint", x)
        return where(turn == 0, math.nan, value - math.pi / tan(math.pi * turn))

    return patch(x < 0, value, reflected)


def _positive_digamma(x: Vector) -> Vector:
    # 1/x + 1/(x + 1) + ... is the slope of x·(x + 1)··· over that product, in one division.
    product, slope = x, x.like(1.0)
    for k in range(1, _LARGE):
        product, slope = product * (x + k), fma(slope, x + k, product)
    is_small = x < _LARGE
    large = where(is_small, x + _LARGE, x)
    r = 1 / large
    series = log(large) - r * fma(r, polynomial(r * r, _DIGAMMA), 0.5)
    return series - where(is_small, slope / product, 0.0)
