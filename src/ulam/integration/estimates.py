"""From a run's totals to each component's value and error, in one compiled pass."""

import math
from typing import NamedTuple

from ulam.arrays import Floats
from ulam.engine.jit import helper, kernel
from ulam.integration.kernel import NONZERO, SIZE, SQUARE_SCALES, SQUARES, SUM

_EPSILON = 2.0**-52
_FASTEST_RATE, _FASTEST_RATE_WITH_JUMPS = 2.0, 1.25
_LEVELS_REMEMBERED = 3
_LEVELS_FOR_A_RATE = 4
_HEAVIEST_TAIL = 0.8


class Sums(NamedTuple):
    totals: Floats
    """(levels, components, TOTALS, replicates)"""
    counts: Floats
    """The points up to each level."""
    centres: Floats
    """What each component's sums were taken about."""
    typical_largest: Floats
    """The median over the replicates of their largest terms."""
    tail_exponents: Floats
    is_sobol: bool
    has_steps: bool


class Figures(NamedTuple):
    """Each has an entry for each component."""

    error: Floats
    least_error: Floats
    size: Floats
    """The integral of the absolute value."""
    hits: Floats
    deviation: Floats
    effective_points: Floats
    """How many equal terms would make a sum as even: (Σ|w|)²/Σw²."""
    rate: Floats
    """The power of N by which the error is falling."""


@kernel
def estimate(sums: Sums, values: Floats, errors: Floats, figures: Floats) -> None:
    """Fill `values` and `errors` for each level, and `figures` with a row of `Figures` for each
    component. The totals become running totals."""
    n = sums.counts[-1]
    for k in range(len(sums.centres)):
        deviation = _by_level(sums, k, values[:, k], errors[:, k])
        size, hits = _sum(sums.totals[-1, k, SIZE]) / n, _sum(sums.totals[-1, k, NONZERO])
        if not hits:
            values[-1, k] = 0.0
        least = _least_error(sums, k, errors[:, k], size, deviation) if hits else 0.0
        effective = n * (size / math.hypot(deviation, values[-1, k])) ** 2 if size else 0.0
        rate = _rate(errors[:, k]) if sums.is_sobol else 0.5
        row = max(errors[-1, k], least), least, size, hits, deviation, effective, rate
        for column in range(len(row)):
            figures[k, column] = row[column]


@helper
def _by_level(sums: Sums, k: int, values: Floats, errors: Floats) -> float:
    """Gives the standard deviation of all the terms."""
    deviation, replicates = 0.0, sums.totals.shape[-1]
    for level in range(len(values)):
        totals, count = sums.totals[level, k], sums.counts[level]
        for kind in range(len(totals) if level else 0):
            for lane in range(replicates):
                totals[kind, lane] += sums.totals[level - 1, k, kind, lane]
        offset, root_square = _sum(totals[SUM]) / count, 0.0
        for slot in range(len(SQUARE_SCALES)):
            part = math.sqrt(_sum(totals[SQUARES + slot]) / count) / SQUARE_SCALES[slot]
            root_square = math.hypot(root_square, part)
        if root_square:
            deviation = root_square * math.sqrt(max(1 - (offset / root_square) ** 2, 0.0))
        values[level] = sums.centres[k] + offset
        if sums.is_sobol:
            errors[level] = _scatter(totals[SUM]) * math.sqrt(replicates / (replicates - 1)) / count
        else:
            errors[level] = deviation / math.sqrt(max(count - 1, 1.0))
    return deviation


@helper
def _least_error(sums: Sums, k: int, errors: Floats, size: float, deviation: float) -> float:
    n, rounding = sums.counts[-1], _EPSILON * max(size, abs(sums.centres[k]))
    # If no point has crossed a jump, its height is a guess.
    height = deviation if deviation else sums.has_steps * size
    # No error is below a point or so where the integrand jumps.
    may_jump = not sums.is_sobol or sums.has_steps or errors[-1] < 16 * rounding
    least = max(rounding, may_jump * height / n)
    if not sums.is_sobol:
        return least
    # Replicates can agree by luck, and stopping would seize on that. No error truly falls so fast.
    rate = _FASTEST_RATE_WITH_JUMPS if may_jump else _FASTEST_RATE
    for back in range(1, min(_LEVELS_REMEMBERED + 1, len(errors))):
        least = max(least, errors[-1 - back] * 2 ** (-rate * back))
    # A heavy tail hides this much beyond the largest term that a run can expect to see.
    exponent = min(sums.tail_exponents[k], _HEAVIEST_TAIL)
    expected = sums.typical_largest[k] * sums.totals.shape[-1] ** exponent
    return max(least, expected / n * exponent / (1 - exponent))


@helper
def _rate(errors: Floats) -> float:
    if len(errors) <= _LEVELS_FOR_A_RATE or not (errors[-1] and errors[-1 - _LEVELS_FOR_A_RATE]):
        return 0.5
    rate = math.log2(errors[-1 - _LEVELS_FOR_A_RATE] / errors[-1]) / _LEVELS_FOR_A_RATE
    return min(max(rate, 0.5), 1.0)


@helper
def _sum(numbers: Floats) -> float:
    total = 0.0
    for k in range(len(numbers)):
        total += numbers[k]
    return total


@helper
def _scatter(numbers: Floats) -> float:
    """The root of the sum of squares about the mean, whatever their size."""
    mean, root = _sum(numbers) / len(numbers), 0.0
    for k in range(len(numbers)):
        root = math.hypot(root, numbers[k] - mean)
    return root
