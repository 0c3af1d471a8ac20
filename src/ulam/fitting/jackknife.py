"""The jackknife of a fit, in time linear in the rows.

Leaving out a row is one Newton step from the full fit. For a linear model that is exact (the
leverage formula). For any other it serves on large tables, for the rows that move the fit little.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ulam.arrays import Flags, Floats, Integers
from ulam.engine.linalg import inverse, norms, product
from ulam.engine.memory import require_memory
from ulam.engine.scheduler import Scheduler
from ulam.engine.vector import LANES
from ulam.errors import InputError
from ulam.fitting.least_squares import LeastSquares
from ulam.fitting.resampled import result_fields
from ulam.fitting.result import Fit
from ulam.fitting.solution import Solution
from ulam.resampling.leave_outs import LeaveOuts
from ulam.resampling.results import Jackknife
from ulam.resampling.summaries import (
    COPIES,
    FEWEST_FOR_A_PARTIAL_RESULT,
    summarise_jackknife,
    summarise_partial_jackknife,
)

if TYPE_CHECKING:
    from ulam.fitting.refits import Refits

MAX_ROWS_REFITTED = 1000

# In standard errors. Tight, because the bias correction adds up every refit's error.
_TOLERANCE = 1e-9
# The leverages add up to the number of parameters, and so do the squared steps, so these
# thresholds send a bounded number of rows to be refitted.
_HIGH_LEVERAGE = 0.02
_LONG_STEP = 0.15
# Here 1 − leverage has lost its digits, and only a refit can tell whether it is zero.
_FULL_LEVERAGE = 0.999

_Partial: TypeAlias = Callable[[Integers, Floats], Jackknife | None] | None


def jackknife_fit(fit: Fit, seed: int | None = None) -> Jackknife:
    """It takes a seed as the other methods do, but nothing in it is random."""
    left, solution = leave_outs(fit, functools.partial(_so_far, fit))
    summary = summarise_jackknife(fit.names, fit.values, left, fit.level)
    method = f"Jackknife errors; Student's t, {fit.n - 1} dof."
    fields = result_fields(fit, solution, summary, method, ["poor-fit"])
    return Jackknife(**fields, pseudo_values=left.pseudo_values(fit.values))


def _so_far(fit: Fit, rows: Integers, moves: Floats) -> Jackknife | None:
    if len(rows) < FEWEST_FOR_A_PARTIAL_RESULT:
        return None
    shifts = fit.fitted.quantities.shifts(fit.fitted.point, moves)
    left = LeaveOuts.of_sample(rows, shifts, np.array([fit.n]))
    summary = summarise_partial_jackknife(fit.names, fit.values, left, fit.level)
    method = f"Jackknife errors from {len(rows)} leave-outs; Student's t, {len(rows) - 1} dof."
    fields = result_fields(fit, fit.fitted.solution, summary, method, ["poor-fit"])
    return Jackknife(**fields, pseudo_values=np.empty((0, len(fit))))


def leave_outs(fit: Fit, so_far: _Partial = None) -> tuple[LeaveOuts, Solution]:
    """With the solution that gave them, which is untraced if the graph failed on the way."""
    if reason := fit.fitted.experiment.noise.refusals.get("jackknife"):
        raise InputError(f"There is no jackknife, as {reason}.")
    require_memory("The leave-outs", COPIES * fit.n * len(fit), "Use the bootstrap.")
    moves, solution = fit.fitted.solution.refitted(
        lambda solution: (_leave_each_out(solution, fit.scheduler, so_far), solution)
    )
    shifts = fit.fitted.quantities.shifts(fit.fitted.solution.optimum.point, moves)
    return LeaveOuts(shifts, np.array([fit.n])), solution


def _leave_each_out(solution: Solution, scheduler: Scheduler, so_far: _Partial) -> Floats:
    optimum, problem, rows = solution.optimum, solution.problem, len(solution.problem.y)
    if not optimum.is_linear and rows <= MAX_ROWS_REFITTED:
        # Shuffled, so that those done at any moment are a fair sample.
        order = np.random.Generator(np.random.Philox(0)).permutation(rows)
        return _refit_without(order, solution, scheduler, so_far)[order.argsort()]
    free = (problem.low < optimum.point) & (optimum.point < problem.high)
    with np.errstate(all="ignore"):
        towards = product(_inverse_hessian(solution, free), optimum.directions)
        leverages = (towards * optimum.directions).sum(axis=0)
        steps = towards * (-optimum.residuals / (1 - leverages))
        shifts = product(optimum.basis * free[:, None], steps).T
        is_inside = (problem.low <= optimum.point + shifts) & (
            optimum.point + shifts <= problem.high
        )
    is_safe = (
        is_inside.all(axis=1)
        & (leverages < _FULL_LEVERAGE)
        & (free.all() or rows > MAX_ROWS_REFITTED)
    )
    if not optimum.is_linear:
        is_safe &= (leverages < _HIGH_LEVERAGE) & (norms(steps, 0) <= _LONG_STEP * solution.scatter)
    if not is_safe.all():
        shifts[~is_safe] = _refit_without(np.flatnonzero(~is_safe), solution, scheduler)
    return shifts


def _inverse_hessian(solution: Solution, free: Flags) -> Floats:
    """Of χ²/2 in the whitened basis, with the parameters that are on a bound held there."""
    # A problem of its own, since finite differences adapt their steps to each point that they see.
    optimum, problem = solution.optimum, LeastSquares(solution.model)
    hessian = np.eye(len(free))
    if not optimum.is_linear and free.all():
        # Where the model is wrong, its curvature times the residuals does not average away.
        step = 0.01 * solution.scatter + 1e3 * optimum.rounding
        for k, axis in enumerate(optimum.basis.T):
            moved = np.clip(optimum.point + step * axis, problem.low, problem.high)
            if (moved == optimum.point + step * axis).all():
                slopes = product(optimum.basis.T, problem.linearised(moved)[:-1])
                hessian[k] -= product(slopes - optimum.directions, optimum.residuals) / step
    covariance = inverse((hessian + hessian.T) / 2)
    for held in optimum.basis[~free]:
        along = product(covariance, held / norms(held))
        covariance -= np.outer(along, along) / product(along, held / norms(held))
    return covariance


@dataclass(frozen=True, eq=False)
class _Without:
    refits: "Refits"

    def __call__(self, rows: Integers) -> Floats:
        counts = np.ones((-(-len(rows) // LANES), len(self.refits.design.y), LANES), np.uint8)
        groups, lanes = np.divmod(np.arange(len(rows)), LANES)
        counts[groups, rows, lanes] = 0
        return self.refits(counts=counts, wanted=len(rows))


def _refit_without(
    rows: Integers, solution: Solution, scheduler: Scheduler, so_far: _Partial = None
) -> Floats:
    from ulam.fitting.refits import Refits  # Only now is Numba needed.

    refits = Refits.of(solution, len(rows), _TOLERANCE, solution.unit(solution.scatter))
    blocks = [rows[part.start : part.stop] for part in refits.blocks(len(rows), scheduler)]
    shifts = scheduler.collect(
        _Without(refits),
        blocks,
        label="Jackknife",
        threads_help=refits.threads_help,
        partial=lambda done: so_far and so_far(rows[: len(done)], done),
    )
    if (failed := np.isnan(shifts[:, 0])).any():
        place = solution.model.observations.place(rows[failed].min())
        raise InputError(f"There is no jackknife, as the fit has no unique answer without {place}.")
    return shifts
