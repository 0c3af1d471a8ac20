"""Many refits side by side, one in each vector lane.

A refit is the full fit with each row counted some number of times, or with new residuals or data.
It runs in the basis whitened by the full fit, where the normal equations are close to the identity
and so lose no digits. Residuals are in units of their scatter, and steps in standard errors.
"""

from typing import Any, NamedTuple

from ulam.arrays import Floats
from ulam.engine.jit import helper, kernel
from ulam.engine.lanes import (
    Lanes,
    any_lane,
    as_lanes,
    clip,
    fma,
    larger,
    spread,
    sqrt,
    to_reals,
    where,
)
from ulam.engine.vector import LANES
from ulam.fitting.lane_algebra import accumulate, fill, invert_root, project
from ulam.functions.tiles import Pointer, call_tile

_MAX_STEPS = 1000
_MAX_CONDITION = 1e13
_STALLED_STEP = 1.0
_FASTEST_RATE = 0.05
_MAX_CORRECTIONS = 2
# Until a lane has settled into its own valley, a correction could carry it into another.
_CAUTIOUS_STEPS = 12
_HUGE = 1e300


class Design(NamedTuple):
    """The full fit, as the kernel needs it."""

    point: Floats
    basis: Floats
    low: Floats
    high: Floats
    columns: Floats
    """At the optimum: the residuals, then the derivative along each basis vector."""
    effects: Floats
    """Each parameter's effect on the residuals, by which Marquardt's damping measures a step."""
    metric: Floats
    """That measure, in the whitened basis."""
    y: Floats
    weights: Floats
    tolerance: float
    rounding: float
    is_linear: bool
    is_bounded: bool


class Resample(NamedTuple):
    counts: Lanes
    residuals: Lanes
    """In place of the full fit's own, if there are any."""
    inputs: Lanes
    """What the model is called with: one row of the trial point, and then any simulated data."""


class Workspace(NamedTuple):
    """Arrays of vectors, for p parameters."""

    tile: Lanes
    """(1 + p, tile rows): like `Design.columns`, at the trial point."""
    row_weights: Lanes
    """(2, tile rows)"""
    sums: Lanes
    """(2, 1 + p, 1 + p): the columns' weighted products, at the trial point and at the best."""
    root: Lanes
    """(p, p): the inverse of the normal matrix's Cholesky factor."""
    axes: Lanes
    """(p, p): how the parameters move for a unit step along each of the root's axes."""
    step: Lanes
    """(2, p): along those axes; and room for the bounds' multipliers."""
    shift: Lanes
    """(p,): the trial point's distance from the full fit."""


@kernel
def refit(
    design: Design,
    model: Pointer,
    counts: Any,
    residuals: Any,
    inputs: Any,
    starts: Any,
    room: Workspace,
    shifts: Any,
    solved: Any,
) -> bool:
    """Fill each group's shifts from the full fit, and 1 in `solved` where they can be used.

    The groups differ in `counts`, `residuals` or `inputs`; the others have one group, and residuals
    may have no rows. `starts` has the sums at the full fit, their lower triangle packed row by row,
    or is empty if the model must give them.
    """
    work = Workspace(
        as_lanes(room.tile),
        as_lanes(room.row_weights),
        as_lanes(room.sums),
        as_lanes(room.root),
        as_lanes(room.axes),
        as_lanes(room.step),
        as_lanes(room.shift),
    )
    for group in range(len(shifts)):
        own = group % len(inputs)
        resample = Resample(
            as_lanes(counts)[group % len(counts)],
            as_lanes(residuals)[group % len(residuals)],
            as_lanes(inputs)[own : own + 1],
        )
        for k in range(len(design.point)):
            resample.inputs[0, k] = spread(design.point[k])
        if len(starts):
            for i in range(len(design.columns)):
                for j in range(i + 1):
                    work.sums[0, i, j] = as_lanes(starts)[group, i * (i + 1) // 2 + j]
        elif not _sums_at_trial(design, model, resample, work, work.sums[0]):
            return False
        succeeded, usable = _descend(design, model, resample, work, as_lanes(shifts)[group])
        if not succeeded:
            return False
        as_lanes(solved)[group] = where(usable, 1.0, 0.0)
    return True


@helper
def _descend(
    design: Design, model: Pointer, resample: Resample, work: Workspace, best_shift: Lanes
) -> tuple[bool, Lanes]:
    """Levenberg-Marquardt from the full fit. Gives whether the model ran, and the usable lanes.

    A step along a curved valley lands on its side. So before such a step is given up, it gets a
    correction or two, damped so hard that they only return to the floor.
    """
    sums, shift, best_sums = work.sums[0], work.shift, work.sums[1]
    fill(shift, spread(0.0))
    fill(best_shift, spread(0.0))
    damping = spread(0.0)
    regular, length, stiffness = _step(design, sums, damping, shift, work)
    if design.is_linear:
        _copy(best_shift, shift, regular)
        return True, regular
    _copy_triangle(best_sums, sums, spread(True))
    active, usable, moving = regular, spread(False), regular
    previous, corrections = length, spread(0.0)
    for iteration in range(_MAX_STEPS):
        noise = 1e-14 * best_sums[0, 0] + 2 * design.rounding
        finished = active & (corrections == 0.0) & _is_last(design, length, previous, noise)
        _copy(best_shift, shift, finished)
        active, usable, previous = active & ~finished, usable | finished, length
        if not any_lane(active):
            break
        moving &= active
        for k in range(len(shift)):
            inside = clip(design.point[k] + shift[k], design.low[k], design.high[k])
            resample.inputs[0, k] = where(moving, inside, resample.inputs[0, k])
        if not _sums_at_trial(design, model, resample, work, sums):
            return False, usable

        gain = best_sums[0, 0] - sums[0, 0] + noise
        accepted = moving & (gain >= 0.0)
        allowed = _MAX_CORRECTIONS if iteration >= _CAUTIOUS_STEPS else 0
        correcting = moving & (gain < 0.0) & (gain > -_HUGE) & (corrections < allowed)
        corrections = where(correcting, corrections + 1.0, 0.0)
        _copy(best_shift, shift, accepted)
        _copy_triangle(best_sums, sums, accepted)
        _copy(shift, best_shift, ~correcting)
        _copy_triangle(sums, best_sums, ~correcting)

        # Adding the curvature along the step to the damping halves the next step.
        eased = where(gain > 0.75 * length, 0.2 * damping, damping)
        judged = where(accepted & (gain > 0.25 * length), eased, damping + stiffness)
        damping = where(correcting, damping, judged)
        next_damping = where(correcting, damping + 100 * stiffness, damping)
        regular, next_length, next_stiffness = _step(design, sums, next_damping, shift, work)
        moving = next_length < _HUGE
        length = where(correcting, length, next_length)
        stiffness = where(correcting, stiffness, where(moving, next_stiffness, 9 * damping + 1e-15))
    _copy(shift, best_shift, spread(True))
    regular, length, _ = _step(design, best_sums, spread(0.0), shift, work)
    return True, usable & regular & (length < _STALLED_STEP**2)


@helper
def _is_last(design: Design, length: Lanes, previous: Lanes, noise: Lanes) -> Lanes:
    """Steps shrink geometrically, so two squared lengths tell how much the second will leave."""
    rate, step = larger(sqrt(length / previous), _FASTEST_RATE), sqrt(length)
    negligible = _FASTEST_RATE * design.tolerance + design.rounding
    is_stuck = (length < noise) & (length >= previous)
    return (step * rate < design.tolerance * (1.0 - rate)) | (step < negligible) | is_stuck


@helper
def _copy_triangle(target: Lanes, source: Lanes, chosen: Lanes) -> None:
    for i in range(len(target)):
        _copy(target[i, : i + 1], source[i], chosen)


@helper
def _copy(target: Lanes, source: Lanes, chosen: Lanes) -> None:
    for k in range(len(target)):
        target[k] = where(chosen, source[k], target[k])


@helper
def _sums_at_trial(
    design: Design, model: Pointer, resample: Resample, work: Workspace, sums: Lanes
) -> bool:
    tile, weights, tile_rows = work.tile, work.row_weights[0], work.tile.shape[1]
    counts, residuals, inputs = resample
    for i in range(len(sums)):
        fill(sums[i], spread(0.0))
    for start in range(0, len(counts), tile_rows):
        # The last tile reaches back over rows that are done, so that all have one shape.
        first = min(start, len(counts) - tile_rows)
        if not call_tile(model, inputs, tile, LANES, (first, tile_rows)):
            return False
        y, scales, in_tile = design.y[first:], design.weights[first:], counts[first:]
        for row in range(tile_rows):
            count = to_reals(in_tile[row]) if row >= start - first else spread(0.0)
            weights[row] = count
            # The model need not be finite at a row that is left out.
            tile[0, row] = where(count > 0.0, (y[row] - tile[0, row]) * scales[row], 0.0)
        if len(residuals):
            new, old = residuals[first:], design.columns[0, first:]
            for row in range(tile_rows):
                tile[0, row] += new[row] - old[row]
        _whiten(tile[1:], design.basis, scales, weights)
        accumulate(sums, tile, weights, work.row_weights[1])
    return True


@helper
def _whiten(slopes: Lanes, basis: Floats, scales: Floats, counts: Lanes) -> None:
    """Turn derivatives by parameters into weighted ones along the upper-triangular basis."""
    for k in range(len(slopes) - 1, -1, -1):
        column, first, corner = slopes[k], slopes[0], basis[0, k]
        for row in range(len(column)):
            total = first[row] * corner
            for j in range(1, k + 1):
                total = fma(slopes[j, row], basis[j, k], total)
            column[row] = where(counts[row] > 0.0, total * scales[row], 0.0)


@helper
def _step(
    design: Design, sums: Lanes, damping: Lanes, shift: Lanes, work: Workspace
) -> tuple[Lanes, Lanes, Lanes]:
    """Move `shift` by a damped Gauss-Newton step.

    Gives the lanes whose equations are regular, the step's squared length in standard errors,
    and the damped curvature along it.
    """
    size, root, axes, step = len(shift), work.root, work.axes, work.step[0]
    condition = invert_root(sums, damping, design.metric, root)
    for i in range(size):
        step[i] = spread(0.0)
        for k in range(size):
            axes[k, i] = spread(0.0)
        for j in range(i + 1):
            step[i] = fma(root[i, j], sums[1 + j, 0], step[i])
            for k in range(size):
                axes[k, i] = fma(root[i, j], design.basis[k, j], axes[k, i])
    is_feasible = spread(True)
    if design.is_bounded:
        is_feasible = project(
            step, axes, shift, design.point, design.low, design.high, work.step[1]
        )
    length, measure = spread(0.0), spread(1e-300)
    for k in range(size):
        move = spread(0.0)
        for i in range(size):
            move = fma(axes[k, i], step[i], move)
        low, high = design.low[k] - design.point[k], design.high[k] - design.point[k]
        shift[k] = clip(shift[k] + move, low, high)
        effect = move * design.effects[k]
        length, measure = fma(step[k], step[k], length), fma(effect, effect, measure)
    return is_feasible & (condition < _MAX_CONDITION), length, length / measure
