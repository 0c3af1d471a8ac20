"""Steps that the elementary functions share."""

from collections.abc import Sequence

from ulam.engine.vector import Operand, Vector, as_bits, fma, instruction, libm, patch, where

FRACTION_BITS = 52
EXPONENT_BIAS = 1023

# A constant's _LOW part is what rounding it to float64 lost.
LN2, LN2_LOW = 0.6931471805599453, 2.3190468138462996e-17
LOG2_E = 1.4426950408889634


def polynomial(x: Vector, coefficients: Sequence[Operand]) -> Vector:
    """c₀ + c₁x + c₂x² + ..."""
    first, *rest = coefficients
    if not rest:
        return x.like(first)
    if len(rest) < 8:
        return fma(x, polynomial(x, rest), first)
    # Horner's rule would be one long wait, so pair the terms (Estrin). c₀ is still rounded once.
    pairs = [polynomial(x, rest[i : i + 2]) for i in range(0, len(rest), 2)]
    return fma(x, polynomial(x * x, pairs), first)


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


def is_extreme(size: Vector) -> Vector:
    """Whether a size is NaN, or too near the ends of float64's range for a few more steps."""
    return ~((size > 1e-280) & (size < 1e280))


def unless(rare: Vector, usual: Vector, name: str, *arguments: Vector) -> Vector:
    """`usual`, but for the `rare` lanes, which the C library's function `name` computes."""
    return patch(rare, usual, lambda: libm(name, *arguments))


def copysign(size: Vector, sign: Vector) -> Vector:
    return instruction("copysign", size, sign)
