"""Small dense linear algebra for kernels, on a different matrix in each lane."""

from ulam.arrays import Floats
from ulam.engine.jit import helper
from ulam.engine.lanes import Lanes, any_lane, clip, fma, larger, spread, sqrt
from ulam.resampling.sums import dot

_MAX_SWEEPS = 10_000


@helper
def fill(vectors: Lanes, value: Lanes) -> None:
    for k in range(len(vectors)):
        vectors[k] = value


@helper
def accumulate(sums: Lanes, columns: Lanes, weights: Lanes, weighted: Lanes) -> None:
    """Add Σ weight·columnᵢ·columnⱼ to the lower triangle, with `weighted` for scratch."""
    for i in range(len(columns)):
        column = columns[i]
        for row in range(len(weights)):
            weighted[row] = weights[row] * column[row]
        for j in range(i + 1):
            sums[i, j] += dot(weighted, columns[j])


@helper
def invert_root(sums: Lanes, damping: Lanes, metric: Floats, root: Lanes) -> Lanes:
    """Write L⁻¹, where L·Lᵀ = sums[1:, 1:] + damping·metric, and give its scaled condition.

    A singular matrix has rounding errors for pivots: its condition is then huge, or NaN.
    """
    condition = spread(0.0)
    for i in range(len(root)):
        row = root[i]
        pivot = fma(damping, metric[i, i], sums[1 + i, 1 + i])
        # Row i of L, from the rows of L⁻¹ above it; then that row of L⁻¹ in its place.
        for j in range(i):
            entry = spread(0.0)
            for k in range(j + 1):
                entry = fma(root[j, k], fma(damping, metric[i, k], sums[1 + i, 1 + k]), entry)
            row[j] = entry
            pivot -= entry * entry
        row[i] = 1.0 / sqrt(pivot)
        for j in range(i):
            entry = spread(0.0)
            for k in range(j, i):
                entry = fma(row[k], root[k, j], entry)
            row[j] = -entry * row[i]
        for j in range(i + 1):
            condition = fma(row[j] * row[j], larger(sums[1 + j, 1 + j], 1.0), condition)
    return condition


@helper
def project(
    step: Lanes, axes: Lanes, shift: Lanes, origin: Floats, low: Floats, high: Floats, pulls: Lanes
) -> Lanes:
    """Move `step` to the nearest one with origin + shift + axes·step in bounds (Hildreth 1957).

    One sweep is exact when one bound is met. Gives the lanes that settled.
    """
    fill(pulls, spread(0.0))
    unsettled = spread(True)
    for _ in range(_MAX_SWEEPS):
        motion = spread(0.0)
        for k in range(len(step)):
            reached, squared_norm = shift[k], spread(0.0)
            for i in range(len(step)):
                reached = fma(axes[k, i], step[i], reached)
                squared_norm = fma(axes[k, i], axes[k, i], squared_norm)
            unpulled = reached - pulls[k]
            pull = clip(unpulled, low[k] - origin[k], high[k] - origin[k]) - unpulled
            change = (pull - pulls[k]) / squared_norm
            motion = fma(change, pull - pulls[k], motion)
            pulls[k] = pull
            for i in range(len(step)):
                step[i] = fma(axes[k, i], change, step[i])
        unsettled = motion > 1e-22
        if not any_lane(unsettled):
            break
    return ~unsettled
