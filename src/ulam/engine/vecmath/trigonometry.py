"""Circular functions, from |x| = k·π/2 + r with |r| ≤ π/4, and their inverses.

sin, cos and tan emit the same instructions up to the choice of quadrant, so LLVM computes them
once for an argument that several share.
"""

import math

from ulam.engine.vecmath.arithmetic import copysign, is_extreme, nearest_whole, polynomial, unless
from ulam.engine.vector import Vector, as_bits, fma, from_bits, sqrt, where

# In powers of r², for |r| ≤ π/4 + 0.0002: (sin r − r)/r³, error 3.7e-18; cos r, error 7.4e-17.
_SIN = (
    -0.1666666666666663,
    0.00833333333332184,
    -0.00019841269829358541,
    2.7557313538522514e-06,
    -2.505073439097687e-08,
    1.5895433408616217e-10,
)
_COS = (
    1.0,
    -0.4999999999999948,
    0.04166666666650232,
    -0.0013888888871652187,
    2.4801578989279855e-05,
    -2.7555291941521423e-07,
    2.0633324150220533e-09,
)

# (arctan t − t)/t³ in powers of t², for |t| ≤ tan(π/8). Error 3.5e-17.
_ARCTAN = (
    -0.3333333333333015,
    0.19999999999088922,
    -0.14285714195257745,
    0.11111106653430573,
    -0.0909078240881278,
    0.07690068250541203,
    -0.06641120774388046,
    0.05692536901876706,
    -0.0435908947993425,
    0.02125977675326192,
)

# These sum to π/2 within 2⁻¹⁶³, so that r keeps its digits next to a multiple of π/2.
_HALF_PI_PARTS = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
# Past this, the rounding of 2/π could push r out of the polynomials' interval.
_HUGE = 2.0**40

_SIGN_BIT = 1 << 63


def sin(x: Vector) -> Vector:
    return unless(abs(x) > _HUGE, _flip(_sine(x, quarter_turns=0), as_bits(x)), "sin", x)


def cos(x: Vector) -> Vector:
    return unless(abs(x) > _HUGE, _sine(x, quarter_turns=1), "cos", x)


def tan(x: Vector) -> Vector:
    ratio = _sine(x, quarter_turns=0) / _sine(x, quarter_turns=1)
    return unless(abs(x) > _HUGE, _flip(ratio, as_bits(x)), "tan", x)


def arcsin(x: Vector) -> Vector:
    return copysign(_acute_angle(abs(x), sqrt(fma(-x, x, 1.0))), x)


def arccos(x: Vector) -> Vector:
    angle = _acute_angle(sqrt(fma(-x, x, 1.0)), abs(x))
    return where(x < 0, math.pi - angle, angle)


def arctan(x: Vector) -> Vector:
    return copysign(_acute_angle(abs(x), x.like(1.0)), x)


def arctan2(y: Vector, x: Vector) -> Vector:
    angle = _acute_angle(abs(y), abs(x))
    usual = copysign(where(x < 0, math.pi - angle, angle), y)
    return unless(is_extreme(abs(x) + abs(y)), usual, "atan2", y, x)


def _acute_angle(y: Vector, x: Vector) -> Vector:
    """Of a point in the first quadrant, measured from the nearest of 0, π/4 and π/2."""
    shallow, steep = y < x * math.tan(math.pi / 8), y > x * math.tan(3 * math.pi / 8)
    start = where(shallow, 0.0, where(steep, math.pi / 2, math.pi / 4))
    rise = where(shallow, y, where(steep, -x, y - x))
    run = where(shallow, x, where(steep, y, y + x))
    return start + _odd_series(rise / run, _ARCTAN)


def _sine(x: Vector, quarter_turns: int) -> Vector:
    """sin(|x| + quarter_turns·π/2)."""
    r = abs(x)
    k, quadrant = nearest_whole(r, 2 / math.pi)
    for part in _HALF_PI_PARTS:
        r = fma(k, -part, r)
    quadrant += quarter_turns
    value = where((quadrant & 1) == 0, _odd_series(r, _SIN), polynomial(r * r, _COS))
    return _flip(value, quadrant << 62)


def _odd_series(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    """x + c₀x³ + c₁x⁵ + ..."""
    square = x * x
    return fma(x * square, polynomial(square, coefficients), x)


def _flip(x: Vector, words: Vector) -> Vector:
    """x, negated where the top bit of `words` is set."""
    return from_bits(as_bits(x) ^ (words & _SIGN_BIT))
