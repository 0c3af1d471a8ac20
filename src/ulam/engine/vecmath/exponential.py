"""Exponentials, from eˣ = 2ᵏ·eʳ with |r| ≤ ln(2)/2, and the functions built on them."""

from ulam.engine.vecmath.arithmetic import (
    EXPONENT_BIAS,
    FRACTION_BITS,
    LN2,
    LN2_LOW,
    LOG2_E,
    clamp,
    copysign,
    nearest_whole,
    polynomial,
)
from ulam.engine.vector import Operand, Vector, fma, from_bits, where

# (eʳ − 1 − r)/r² for |r| ≤ ln(2)/2. Error 3.4e-17 in eʳ − 1.
_EXP = (
    0.5000000000000006,
    0.16666666666666588,
    0.04166666666657676,
    0.008333333333389481,
    0.0013888888931563668,
    0.00019841269719184456,
    2.4801505275415256e-05,
    2.7557407372666214e-06,
    2.7626037211541887e-07,
    2.5053830609412302e-08,
)

# Past this, eˣ and 2ˣ are 0 or inf, yet 2^(k/2) is still a normal number.
_SATURATED = 1100.0
# Past this, 1 is lost beside eˣ.
_LARGE = 40.0


def exp(x: Vector) -> Vector:
    return _scaled_exp(*_reduce(x))


def exp_of_sum(x: Vector, low: Vector) -> Vector:
    """exp(x + low), without rounding the sum. Where x saturates, `low` may be anything."""
    return _scaled_exp(*_reduce(x, where(abs(x) < _SATURATED, low, 0.0)))


def exp2(x: Vector) -> Vector:
    x = clamp(x, _SATURATED)
    k, exponent = nearest_whole(x, 1.0, 2 * EXPONENT_BIAS)
    return _scaled_exp((x - k) * LN2, exponent)


def expm1(x: Vector) -> Vector:
    return where(abs(x) < _LARGE, copysign(moderate_expm1(x), x), exp(x) - 1)


def moderate_expm1(x: Vector) -> Vector:
    """eˣ − 1, where 2ᵏ is a normal number. The sign of zero is lost."""
    r, exponent = _reduce(x)
    scale = _power_of_two(exponent - EXPONENT_BIAS)
    return fma(fma(r * r, polynomial(r, _EXP), r), scale, scale - 1)


def sinh(x: Vector) -> Vector:
    size = abs(x)
    t = moderate_expm1(size)
    return copysign(where(size < _LARGE, 0.5 * (t + t / (t + 1)), _half_exp(size)), x)


def cosh(x: Vector) -> Vector:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def tanh(x: Vector) -> Vector:
    t = moderate_expm1(clamp(2 * abs(x), _LARGE))
    return copysign(t / (t + 2), x)


def _reduce(x: Vector, low: Operand = -0.0) -> tuple[Vector, Vector]:
    """r and the exponent k, for x + low = k·ln 2 + r. The exponent has twice the usual bias.

    Adding −0 costs nothing, whereas +0 would change the sign of a zero.
    """
    x = clamp(x, _SATURATED)
    k, exponent = nearest_whole(x + low, LOG2_E, 2 * EXPONENT_BIAS)
    return fma(k, -LN2_LOW, fma(k, -LN2, x) + low), exponent


def _scaled_exp(r: Vector, exponent: Vector) -> Vector:
    """2ᵏ·eʳ. Applying 2ᵏ in halves leaves overflow and underflow to the last product."""
    half = exponent >> 1
    near_one = polynomial(r, (1.0, 1.0, polynomial(r, _EXP)))
    return near_one * _power_of_two(half) * _power_of_two(exponent - half)


def _half_exp(x: Vector) -> Vector:
    """eˣ/2, which is finite a little further than eˣ."""
    r, exponent = _reduce(x)
    return _scaled_exp(r, exponent - 1)


def _power_of_two(biased_exponent: Vector) -> Vector:
    return from_bits(biased_exponent << FRACTION_BITS)
