"""Many refits side by side, one in each vector lane.

A refit is the full fit with each row counted some number of times. It runs in the basis whitened
by the full fit, where the normal equations are close to the identity and so lose no digits.
Residuals are in units of their scatter, and steps in standard errors.
"""

from typing import Any, NamedTuple

from ulam.arrays import Floats
from ulam.engine.jit import helper, kernel
from ulam.engine.lanes import Lanes, any_lane, as_lanes, clip, fma, spread, to_reals, where
from ulam.fitting.lane_algebra import accumulate, fill, invert_root, project
from ulam.functions.tiles import Pointer, call_tile

_MAX_STEPS = 300
_MAX_CONDITION = 1e13
_STALLED_STEP = 1.0


class Design(NamedTuple):
    """The full fit, as the kernel needs it."""

    point: Floats
    basis: Floats
    low: Floats
    high: Floats
    columns: Floats
    """At the optimum: the residuals, then the derivative along each basis vector."""
    y: Floats
    weights: Floats
    tolerance: float
    rounding: float
    is_linear: bool
    is_bounded: bool


class Workspace(NamedTuple):
    """Arrays of vectors, for p parameters."""

    tile: Lanes
    """(1 + p, tile rows): like `Design.columns`, at the trial point."""
    row_weights: Lanes
    """(2, tile rows)"""
    sums: Lanes
    """(2, 1 + p, 1 + p): the columns' weighted products, at the best point and at the trial."""
    root: Lanes
    """(p, p): the inverse of the normal matrix's Cholesky factor."""
    axes: Lanes
    """(p, p): how the parameters move for a unit step along each of the root's axes."""
    step: Lanes
    """(2, p): along those axes; and room for the bounds' multipliers."""
    trial: Lanes
    """(2, p): the trial point, and its distance from the full fit."""


@kernel
def refit(
    design: Design, model: Pointer, counts: Any, room: Workspace, shifts: Any, solved: Any
) -> bool:
    """Fill each group's shifts from the full fit, and 1 in `solved` where they can be used."""
    work = Workspace(
        as_lanes(room.tile),
        as_lanes(room.row_weights),
        as_lanes(room.sums),
        as_lanes(room.root),
        as_lanes(room.axes),
        as_lanes(room.step),
        as_lanes(room.trial),
    )
    for group in range(len(counts)):
        succeeded, usable = _descend(
            design, model, as_lanes(counts)[group], work, as_lanes(shifts)[group]
        )
        if not succeeded:
            return False
        as_lanes(solved)[group] = where(usable, 1.0, 0.0)
    return True


@helper
def _descend(
    design: Design, model: Pointer, counts: Lanes, work: Workspace, shift: Lanes
) -> tuple[bool, Lanes]:
    """Levenberg-Marquardt from the full fit. Gives whether the model ran, and the usable lanes."""
    best, tried = work.sums[0], work.sums[1]
    fill(shift, spread(0.0))
    _sums_at_optimum(design, counts, work, best)
    damping = spread(0.0)
    regular, length, stiffness = _propose(design, best, damping, shift, work)
    if design.is_linear:
        _move(shift, work.trial[1], regular)
        return True, regular
    active, usable = regular, spread(False)
    for k in range(len(shift)):
        work.trial[0, k] = spread(design.point[k])
    for _ in range(_MAX_STEPS):
        finished = active & (length < design.tolerance**2)
        _move(shift, work.trial[1], finished)
        active, usable = active & ~finished, usable | finished
        if not any_lane(active):
            break
        for k in range(len(shift)):
            inside = clip(design.point[k] + work.trial[1, k], design.low[k], design.high[k])
            work.trial[0, k] = where(active, inside, work.trial[0, k])
        if not _sums_at_trial(design, model, counts, work, tried):
            return False, usable

        noise = design.rounding + 1e-14 * best[0, 0]
        gain = best[0, 0] - tried[0, 0] + noise
        accepted = active & (gain >= 0.0)
        _move(shift, work.trial[1], accepted)
        for i in range(len(best)):
            _move(best[i, : i + 1], tried[i], accepted)
        # Adding the curvature along the step to the damping halves the next step.
        eased = where(gain > 0.75 * length, 0.2 * damping, damping)
        damping = where(gain > 0.25 * length, eased, damping + stiffness)
        regular, length, stiffness = _propose(design, best, damping, shift, work)
    if any_lane(damping > 0.0):
        regular, length, _ = _propose(design, best, spread(0.0), shift, work)
    return True, usable & regular & (length < _STALLED_STEP)


@helper
def _move(target: Lanes, source: Lanes, chosen: Lanes) -> None:
    for k in range(len(target)):
        target[k] = where(chosen, source[k], target[k])


@helper
def _sums_at_optimum(design: Design, counts: Lanes, work: Workspace, sums: Lanes) -> None:
    weights, tile_rows = work.row_weights[0], work.tile.shape[1]
    for i in range(len(sums)):
        fill(sums[i], spread(0.0))
    for first in range(0, len(counts), tile_rows):
        in_tile = counts[first : first + tile_rows]
        for row in range(len(in_tile)):
            weights[row] = to_reals(in_tile[row])
        accumulate(sums, design.columns, first, weights[: len(in_tile)], work.row_weights[1])


@helper
def _sums_at_trial(
    design: Design, model: Pointer, counts: Lanes, work: Workspace, sums: Lanes
) -> bool:
    tile, weights, tile_rows = work.tile, work.row_weights[0], work.tile.shape[1]
    for i in range(len(sums)):
        fill(sums[i], spread(0.0))
    for start in range(0, len(counts), tile_rows):
        # The last tile reaches back over rows that are done, so that all have one shape.
        first = min(start, len(counts) - tile_rows)
        if not call_tile(model, work.trial, tile, first, tile_rows):
            return False
        y, scales, in_tile = design.y[first:], design.weights[first:], counts[first:]
        for row in range(tile_rows):
            count = to_reals(in_tile[row]) if row >= start - first else spread(0.0)
            weights[row] = count
            # The model need not be finite at a row that is left out.
            tile[0, row] = where(count > 0.0, (y[row] - tile[0, row]) * scales[row], 0.0)
        _whiten(tile[1:], design.basis, scales, weights)
        accumulate(sums, tile, 0, weights, work.row_weights[1])
    return True


@helper
def _whiten(slopes: Lanes, basis: Floats, scales: Floats, counts: Lanes) -> None:
    """Turn derivatives by parameters into weighted ones along the upper-triangular basis."""
    for k in range(len(slopes) - 1, -1, -1):
        column, diagonal = slopes[k], basis[k, k]
        for row in range(len(column)):
            column[row] = column[row] * diagonal
        for j in range(k):
            earlier, entry = slopes[j], basis[j, k]
            for row in range(len(column)):
                column[row] = fma(earlier[row], entry, column[row])
        for row in range(len(column)):
            column[row] = where(counts[row] > 0.0, column[row] * scales[row], 0.0)


@helper
def _propose(
    design: Design, sums: Lanes, damping: Lanes, shift: Lanes, work: Workspace
) -> tuple[Lanes, Lanes, Lanes]:
    """Put the next shift in `work.trial[1]`.

    Gives the lanes whose equations are regular, the step's squared length in standard errors,
    and the damped curvature along it.
    """
    size, root, axes, step = len(shift), work.root, work.axes, work.step[0]
    condition = invert_root(sums, damping, root)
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
    length, whitened_length = spread(0.0), spread(1e-300)
    for k in range(size):
        moved, whitened = shift[k], spread(0.0)
        for i in range(size):
            moved = fma(axes[k, i], step[i], moved)
        for i in range(k, size):
            whitened = fma(root[i, k], step[i], whitened)
        work.trial[1, k] = _onto_bounds(design, k, moved) if design.is_bounded else moved
        length, whitened_length = (
            fma(step[k], step[k], length),
            fma(whitened, whitened, whitened_length),
        )
    return is_feasible & (condition < _MAX_CONDITION), length, length / whitened_length


@helper
def _onto_bounds(design: Design, k: int, shift: Lanes) -> Lanes:
    return clip(shift, design.low[k] - design.point[k], design.high[k] - design.point[k])
