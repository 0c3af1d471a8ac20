"""Logarithms and the functions built on them, from x = 2ᵏ·(1 + f) with √½ ≤ 1 + f < √2.

With s = f/(2 + f), ln(1 + f) = 2·artanh(s) = 2s + ⅔s³ + ..., which converges fast.
"""

import math
import sys

from ulam.engine.vecmath.arithmetic import (
    EXPONENT_BIAS,
    FRACTION_BITS,
    LN2,
    LN2_LOW,
    LOG2_E,
    copysign,
    polynomial,
    unless,
)
from ulam.engine.vecmath.exponential import exp, exp_of_sum
from ulam.engine.vector import Vector, as_bits, fma, from_bits, instruction, patch, sqrt, where

# (2·artanh(s) − 2s)/s³ in powers of s², for |s| ≤ 3 − 2√2. Error 1.2e-18.
_ARTANH = (
    0.6666666666666734,
    0.3999999999941705,
    0.285714287418904,
    0.22222198621934222,
    0.18183561886278718,
    0.1531411096785775,
    0.14795362567871317,
)

# The same, less the float nearest ⅔, and one degree higher. Error 1.1e-20.
_ARTANH_TAIL = (
    3.700743415417188e-17,
    0.4000000000000225,
    0.28571428570102125,
    0.2222222251948959,
    0.18181784403278278,
    0.15386755740656743,
    0.1325685316330744,
    0.1319601401655211,
)

_LOG10_2, _LOG10_2_LOW = 0.3010299956639812, -2.8037281277851704e-18
_LOG10_E = 0.4342944819032518


def log(x: Vector) -> Vector:
    k, f = _reduce(x)
    return _with_limits(x, fma(k, LN2, _small_log1p(f)))


def log2(x: Vector) -> Vector:
    k, f = _reduce(x)
    return _with_limits(x, fma(_small_log1p(f), LOG2_E, k))


def log10(x: Vector) -> Vector:
    k, f = _reduce(x)
    # Summing the small terms first makes powers of ten exact.
    return _with_limits(x, fma(k, _LOG10_2, fma(_small_log1p(f), _LOG10_E, k * _LOG10_2_LOW)))


def log1p(x: Vector) -> Vector:
    rounded = 1 + x
    lost = x - (rounded - 1)
    k, f = _reduce(rounded)
    return _with_limits(rounded, copysign(fma(k, LN2, _small_log1p(f) + lost / rounded), x))


def logaddexp(x: Vector, y: Vector) -> Vector:
    gap = where(x == y, 0.0, abs(x - y))  # Equal infinities have no gap.
    return where(x > y, x, y) + log1p(exp(-gap))


def arcsinh(x: Vector) -> Vector:
    square = x * x
    usual = copysign(log1p(abs(x) + square / (1 + sqrt(1 + square))), x)
    return unless(square == math.inf, usual, "asinh", x)


def arccosh(x: Vector) -> Vector:
    t = x - 1
    square = fma(t, t, t + t)
    return unless((t < 0) | (square == math.inf), log1p(t + sqrt(square)), "acosh", x)


def arctanh(x: Vector) -> Vector:
    size = abs(x)
    return copysign(0.5 * log1p((size + size) / (1 - size)), x)


def power(x: Vector, y: Vector) -> Vector:
    """xʸ, with the special cases of C's pow."""
    high, low = _precise_log(abs(x))
    product = y * high
    size = exp_of_sum(product, fma(y, low, fma(y, high, -product)))
    return patch(~((x > 0) & (x + abs(y) < math.inf)), size, lambda: _special_power(x, y, size))


def _special_power(x: Vector, y: Vector, size: Vector) -> Vector:
    """xʸ for any x and y, given |x|ʸ wherever x is finite and not 0."""
    base = abs(x)
    size = where((base > 0) & (base < math.inf), size, where(y < 0, 1 / base, base))
    size = where((y == 0) | (base == 1), 1.0, where(y == y, size, y))
    whole = _is_whole(y)
    signed = where(whole & ~_is_whole(0.5 * y), copysign(size, x), size)
    return where(~whole & (x < 0) & (x > -math.inf), math.nan, signed)


def _reduce(x: Vector) -> tuple[Vector, Vector]:
    """k and f, for a positive finite x."""
    subnormal = x < sys.float_info.min
    bits = as_bits(where(subnormal, x * 2**FRACTION_BITS, x))
    # Offset the bits so that the exponent steps up at √2 rather than at 2.
    one, root_half = as_bits(x.like(1.0)), as_bits(x.like(math.sqrt(0.5)))
    bits += one - root_half
    f = from_bits((bits & (2**FRACTION_BITS - 1)) + root_half) - 1
    # Read the exponent as the last digits of 2⁵², since AVX2 has no conversion from int64.
    shift = 2**FRACTION_BITS
    shifted = from_bits((bits >> FRACTION_BITS) | as_bits(x.like(shift)))
    zero = shift + EXPONENT_BIAS
    return shifted - where(subnormal, zero + FRACTION_BITS, zero), f


def _small_log1p(f: Vector) -> Vector:
    s = f / (2 + f)
    square = s * s
    # 2s = f − s·f, which keeps the rounding of s out of the leading term.
    return fma(s, fma(square, polynomial(square, _ARTANH), -f), f)


def _precise_log(x: Vector) -> tuple[Vector, Vector]:
    """ln x as high + low, good to about 63 bits: a power magnifies its error up to 745 times."""
    k, f = _reduce(x)
    s = f / (2 + f)
    square = s * s
    cube = s * square
    cube_low = fma(s, fma(s, s, -square), fma(s, square, -cube))
    # Rounding s leaves this remainder, which adds remainder/(1 + s) to the logarithm.
    remainder = fma(-s, f, fma(s, -2.0, f))
    low = fma(-s, remainder, remainder) * polynomial(square, (1.0, 1.0, 1.0))

    # Sum k·ln 2 + 2s + ⅔s³, recovering each rounding error as in Dekker's two-sum.
    series = fma(cube, 2 / 3, 2 * s)
    low += fma(cube_low, 2 / 3, fma(cube, 2 / 3, 2 * s - series))
    high = fma(k, LN2, series)
    low += fma(k, LN2_LOW, fma(k, LN2, -high) + series)
    return high, fma(cube, polynomial(square, _ARTANH_TAIL), low)


def _with_limits(x: Vector, logarithm: Vector) -> Vector:
    """A logarithm of x, corrected where x is not positive and finite."""
    return where(x > 0, where(x < math.inf, logarithm, x), where(x == 0, -math.inf, math.nan))


def _is_whole(x: Vector) -> Vector:
    return instruction("floor", x) == x
