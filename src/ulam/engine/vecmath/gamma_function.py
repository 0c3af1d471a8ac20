"""The gamma function and its relatives, from Stirling's series and Γ(x + 1) = x·Γ(x)."""

import math

from ulam.engine.vecmath.arithmetic import polynomial, unless
from ulam.engine.vecmath.exponential import exp
from ulam.engine.vecmath.logarithm import log, power
from ulam.engine.vecmath.trigonometry import tan
from ulam.engine.vector import Vector, fma, instruction, patch, where

# From here up, the series below leave errors under 10⁻¹⁶.
_LARGE = 10
# Bernoulli's numbers B₂, B₄, ...
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
_DIGAMMA = tuple(number / (2 * k) for k, number in enumerate(_BERNOULLI, 1))
_STIRLING = tuple(number / (2 * k - 1) for k, number in enumerate(_DIGAMMA, 1))

# ln Γ(2 + t)/t for |t| ≤ ½. Error 1.7e-17.
_NEAR_TWO = (
    0.42278433509846713,
    0.3224670334241133,
    -0.06735230105319576,
    0.020580808427765957,
    -0.007385551028925187,
    0.0028905103318417873,
    -0.0011927539013295444,
    0.0005096694951096929,
    -0.00022315497226067077,
    9.945794423250407e-05,
    -4.492377193576352e-05,
    2.050354358372334e-05,
    -9.456078846283586e-06,
    4.393522582398837e-06,
    -1.97482660562704e-06,
    8.998977755531226e-07,
    -5.806120309514005e-07,
    2.9770954550058734e-07,
)


def gamma(x: Vector) -> Vector:
    is_small = x < _LARGE
    logarithm, factor = _near_two(x)
    small = exp(logarithm)
    small = where(x < 1.5, small / factor, small * factor)
    large = power(x, x - 0.5) * exp(-x) * (math.sqrt(2 * math.pi) * exp(_stirling(x)))
    # Past 140, the power overflows before Γ does.
    return unless(~((x > 0) & (x < 140)), where(is_small, small, large), "tgamma", x)


def gammaln(x: Vector) -> Vector:
    is_small = x < _LARGE
    near_two, factor = _near_two(x)
    logarithm = log(where(is_small, factor, x))
    small = near_two + where(x < 1.5, -logarithm, logarithm)
    large = fma(x - 0.5, logarithm - 1, _stirling(x) + (math.log(2 * math.pi) - 1) / 2)
    return unless(~(x >= 0), where(is_small, small, large), "lgamma", x)


def digamma(x: Vector) -> Vector:
    """The slope of ln Γ. Near its zeros the error is absolute, about 10⁻¹⁵."""
    value = _positive_digamma(where(x < 0, 1 - x, x))

    def reflected() -> Vector:
        turn = x - instruction("rint", x)
        return where(turn == 0, math.nan, value - math.pi / tan(math.pi * turn))

    return patch(x < 0, value, reflected)


def _near_two(x: Vector) -> tuple[Vector, Vector]:
    """ln Γ(2 + t), where a small x is a whole number plus t; and the factor from there to Γ(x).

    Below 1.5 the factor divides, and from there up it multiplies.
    """
    steps = instruction("rint", x)
    factor = where(steps == 0, fma(x, x, x), where(steps == 1, x, 1.0))
    for k in range(1, _LARGE - 1):
        factor *= where(steps > k + 1, x - k, 1.0)
    return (x - steps) * polynomial(x - steps, _NEAR_TWO), factor


def _stirling(x: Vector) -> Vector:
    """What ln Γ(x) has beyond (x − ½)·ln x − x + ½·ln 2π."""
    r = 1 / x
    return r * polynomial(r * r, _STIRLING)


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
