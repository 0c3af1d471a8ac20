"""Roots and remainders. The C library takes the rare lanes that would overflow or underflow."""

import math

from ulam.engine.vecmath.arithmetic import copysign, is_extreme, unless
from ulam.engine.vecmath.exponential import exp2
from ulam.engine.vecmath.logarithm import log2
from ulam.engine.vector import Vector, fma, instruction, sqrt, where


def hypot(x: Vector, y: Vector) -> Vector:
    square = fma(x, x, y * y)
    return unless(is_extreme(square), sqrt(square), "hypot", x, y)


def cbrt(x: Vector) -> Vector:
    root = copysign(exp2(log2(abs(x)) * (1 / 3)), x)
    # One step of Newton's method, on a residual that is not rounded.
    square = root * root
    residual = fma(fma(-root, root, square), root, fma(-square, root, x))
    return unless(is_extreme(abs(x)), root + residual / (3 * square), "cbrt", x)


def remainder(x: Vector, y: Vector) -> Vector:
    """Exact, and with the sign of y, as in Python."""
    # A quotient that was rounded up leaves the wrong sign, which the wrapping mends too.
    quotient = instruction("trunc", x / y)
    is_rare = ~(abs(quotient) < 2.0**52) | (abs(y) == math.inf)
    rest = unless(is_rare, fma(-quotient, y, x), "fmod", x, y)
    return where(rest == 0, copysign(rest, y), where((rest < 0) ^ (y < 0), rest + y, rest))
