"""Prepares a fit for the refit kernel, and runs blocks of refits through it."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.lanes import empty_lanes
from ulam.engine.linalg import product
from ulam.engine.scheduler import Scheduler, split
from ulam.engine.vector import LANES
from ulam.fitting.noise import Misfit
from ulam.fitting.refit_kernel import Design, Workspace, refit
from ulam.fitting.solution import Solution
from ulam.functions.differences import ForwardDifferences
from ulam.functions.tiles import Failure, Pointer, TileFunction
from ulam.resampling.sums import by_resample, product_sums, weighted_sums

# With fewer rows than this over all refits, NumPy has finished before the compiler would.
_ROWS_THAT_REPAY_COMPILING = 20_000
_NUMPY_CALL_IN_ROWS = 100
_USUAL_NODES = 20


@dataclass(frozen=True, eq=False)
class Refits:
    design: Design
    model: TileFunction | None
    """None for a linear model, which the design describes in full."""

    @classmethod
    def of(
        cls,
        solution: Solution,
        count: int,
        tolerance: float,
        scatter: float,
        *,
        simulated: bool = False,
    ) -> Refits:
        """Set up for `count` refits, to `tolerance` standard errors, with residuals in `scatter`s.

        If the data are `simulated`, they come after the point in the model's inputs.
        """
        problem, optimum = solution.problem, solution.optimum
        rounding = optimum.rounding / scatter
        basis = np.ascontiguousarray(optimum.basis * scatter)
        effects = optimum.effects / scatter
        scaled = effects[:, None] * basis
        design = Design(
            point=optimum.point,
            basis=basis,
            low=problem.low,
            high=problem.high,
            columns=np.vstack([optimum.residuals / scatter, optimum.directions]),
            effects=effects,
            metric=product(scaled.T, scaled),
            y=problem.y,
            weights=problem.weights / scatter,
            tolerance=tolerance,
            rounding=4 * rounding,
            is_linear=optimum.is_linear and not simulated,
            is_bounded=bool(np.isfinite([problem.low, problem.high]).any()),
        )
        if optimum.is_linear and not simulated:
            return cls(design, None)
        return cls(design, _tile_function(solution, count, simulated))

    @property
    def threads_help(self) -> bool:
        return self.model is None or not self.model.calls_users_code

    def blocks(self, count: int, scheduler: Scheduler) -> list[range]:
        """Blocks of a few milliseconds: enough to hide Python, and prompt for Ctrl-C."""
        size, rows = len(self.design.point), len(self.design.y)
        work = (rows + 4 * size) * (size + 4) ** 2 * (1 if self.model is None else 3)
        is_compiled = self.model is None or self.model.is_compiled
        most = int((6e7 if is_compiled else 2e6) / work)
        if not self.threads_help:
            # Nothing says how slow the user's code is.
            most = min(most, count // (512 if scheduler.is_for_long_run else 32))
        return split(count, most or 1, LANES)

    def __call__(
        self, counts: Any = None, residuals: Any = None, inputs: Any = None, *, wanted: int
    ) -> Floats:
        """For one of the three kinds of `Resamples`: each refit's shift from the full fit.

        A refit with no unique answer has NaN.
        """
        size, rows, groups = len(self.design.point), len(self.design.y), -(-wanted // LANES)
        if counts is not None:
            starts = product_sums(counts, self.design.columns)
        else:
            starts = empty_lanes(0, 1) if residuals is None else self._sums_for(residuals)
            counts = np.ones((1, rows, LANES), np.uint8)
        residuals = empty_lanes(1, 0) if residuals is None else residuals
        inputs = empty_lanes(1, size) if inputs is None else inputs
        longest = 1 if self.model is None else self.model.tile_rows
        tile_rows = math.ceil(rows / math.ceil(rows / longest))
        room = Workspace(
            tile=empty_lanes(1 + size, tile_rows),
            row_weights=empty_lanes(2, tile_rows),
            sums=empty_lanes(2, 1 + size, 1 + size),
            root=empty_lanes(size, size),
            axes=empty_lanes(size, size),
            step=empty_lanes(2, size),
            shift=empty_lanes(size),
        )
        shifts, solved = empty_lanes(groups, size), empty_lanes(groups)
        unused = contextlib.nullcontext((Pointer(0, 0), Failure()))
        with unused if self.model is None else self.model.pointer() as (pointer, failure):
            if not refit(
                self.design, pointer, counts, residuals, inputs, starts, room, shifts, solved
            ):
                raise failure.error
        return np.where(solved.ravel()[:wanted] > 0, by_resample(shifts, wanted), np.nan).T

    def _sums_for(self, residuals: Any) -> Any:
        """With every row counted once, the normal matrix at the full fit is the identity."""
        firsts = np.arange(len(self.design.columns) + 1).cumsum()
        sums = np.zeros((len(residuals), firsts[-1], LANES))
        sums[:, firsts[1:] - 1] = 1.0
        sums[:, firsts[1:-1]] = weighted_sums(residuals, self.design.columns[1:])
        if self.model is not None:
            sums[:, 0] = np.einsum("grl,grl->gl", residuals, residuals)
        return sums


def _tile_function(solution: Solution, count: int, simulated: bool) -> TileFunction:
    problem, function = solution.problem, solution.problem.function
    size, rows, program = len(problem.low), len(problem.y), function.with_derivatives
    misfit: Any = function.call
    if simulated and program is not None:
        program = function.traced(misfit.of_simulated).with_derivatives
    if program is not None:
        work = count * (rows + _NUMPY_CALL_IN_ROWS) * max(1, len(program.nodes) / _USUAL_NODES)
        repays = work > _ROWS_THAT_REPAY_COMPILING
        return TileFunction(program, 1 + size, rows, repays and program.can_compile)
    if not problem.differences.steps.any():
        problem.differences(solution.optimum.point)
    differences = problem.differences.frozen()
    source = _OfSimulated(misfit, differences) if simulated else differences
    return TileFunction(source, 1 + size, rows, is_compiled=False)


@dataclass(frozen=True, eq=False)
class _OfSimulated:
    """Values and finite differences, for inputs that each end with their own data."""

    misfit: Misfit
    differences: ForwardDifferences

    def __call__(self, inputs: Floats) -> Floats:
        size = len(self.differences.steps)
        data = inputs[:, size:].reshape(len(inputs), len(self.misfit.data), -1)

        @np.errstate(all="ignore")
        def values(stencil: Floats) -> Floats:
            each = zip(stencil, itertools.cycle(data))
            return np.array([-self.misfit.residuals(point, list(own)) for point, own in each])

        return dataclasses.replace(self.differences, values=values)(inputs[:, :size])
