"""Steps that the elementary functions share."""

from collections.abc import Sequence

from ulam.engine.vector import Operand, Vector, as_bits, fma, instruction, where

FRACTION_BITS = 52
EXPONENT_BIAS = 1023

# A constant's _LOW part is what rounding it to float64 lost.
LN2, LN2_LOW = 0.6931471805599453, 2.3190468138462996e-17
LOG2_E = 1.4426950408889634


def polynomial(x: Vector, coefficients: Sequence[Operand]) -> Vector:
    """c₀ + c₁x + c₂x² + ..., by Horner's rule."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def nearest_whole(x: Vector, factor: float, bias: int = 0) -> tuple[Vector, Vector]:
    """k = round(x·factor) as reals, and words whose low bits hold k + bias. Needs |k| < 2⁵⁰."""
    # Floats of this size are 1 apart, so adding one rounds. AVX2 has no conversion to int64.
    shift = 1.5 * 2**FRACTION_BITS + bias
    shifted = fma(x, factor, shift)
    return shifted - shift, as_bits(shifted)


def clamp(x: Vector, limit: float) -> Vector:
    """x, held within ±limit. NaN stays NaN."""
    x = where(x > limit, limit, x)
    return where(x < -limit, -limit, x)


def copysign(size: Vector, sign: Vector) -> Vector:
    return instruction("copysign", size, sign)
