"""Prepares a fit for the refit kernel, and runs blocks of refits through it."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Flags, Floats
from ulam.engine.lanes import empty_lanes
from ulam.engine.linalg import product
from ulam.engine.scheduler import split
from ulam.engine.vector import LANES
from ulam.fitting.least_squares import LeastSquares
from ulam.fitting.refit_kernel import Design, Workspace, refit
from ulam.fitting.solution import Solution
from ulam.functions.tiles import Failure, Pointer, TileFunction
from ulam.resampling.sums import by_resample, product_sums, weighted_sums

# With fewer rows than this over all refits, NumPy has finished before the compiler would.
_ROWS_THAT_REPAY_COMPILING = 20_000
_NUMPY_CALL_IN_ROWS = 100


class Refitted(NamedTuple):
    shifts: Floats
    """From the full fit, of shape (refits, parameters)."""
    solved: Flags


@dataclass(frozen=True, eq=False)
class Refits:
    design: Design
    model: TileFunction | None
    """None for a linear model, which the design describes in full."""

    unit: float
    """The size of a typical weighted residual, in which the kernel measures them."""

    @classmethod
    def of(cls, solution: Solution, count: int, tolerance: float, noise: float) -> Refits:
        """Set up for `count` refits of data with this noise, to `tolerance` standard errors."""
        problem, optimum = solution.problem, solution.optimum
        scatter = max(noise, optimum.rounding / math.sqrt(len(problem.y))) or 1.0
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
            is_linear=optimum.is_linear,
            is_bounded=bool(np.isfinite([problem.low, problem.high]).any()),
        )
        return cls(design, None if optimum.is_linear else _tile_function(problem, count), scatter)

    @property
    def threads_help(self) -> bool:
        return self.model is None or not self.model.calls_users_code

    def blocks(self, count: int) -> list[range]:
        """Blocks of a few milliseconds: enough to hide Python, and prompt for Ctrl-C."""
        size, rows = len(self.design.point), len(self.design.y)
        work = (rows + 4 * size) * (size + 4) ** 2 * (1 if self.model is None else 3)
        is_compiled = self.model is None or self.model.is_compiled
        return split(count, int((6e7 if is_compiled else 2e6) / work) or 1, LANES)

    def __call__(self, counts: Any | None, residuals: Any | None, wanted: int) -> Refitted:
        """Refit for new counts or new residuals, of shape (groups, rows, LANES)."""
        size, rows = len(self.design.point), len(self.design.y)
        if residuals is None:
            starts, residuals = product_sums(counts, self.design.columns), empty_lanes(1, 0)
        else:
            starts, counts = self._sums_for(residuals), np.ones((1, rows, LANES), np.uint8)
        longest = 1 if self.model is None else self.model.tile_rows
        tile_rows = math.ceil(rows / math.ceil(rows / longest))
        room = Workspace(
            tile=empty_lanes(1 + size, tile_rows),
            row_weights=empty_lanes(2, tile_rows),
            sums=empty_lanes(2, 1 + size, 1 + size),
            root=empty_lanes(size, size),
            axes=empty_lanes(size, size),
            step=empty_lanes(2, size),
            trial=empty_lanes(2, size),
        )
        shifts, solved = empty_lanes(len(starts), size), empty_lanes(len(starts))
        unused = contextlib.nullcontext((Pointer(0, 0), Failure()))
        with unused if self.model is None else self.model.pointer() as (pointer, failure):
            if not refit(self.design, pointer, counts, residuals, starts, room, shifts, solved):
                raise failure.error
        return Refitted(by_resample(shifts, wanted).T, solved.ravel()[:wanted] > 0)

    def _sums_for(self, residuals: Any) -> Any:
        """With every row counted once, the normal matrix at the full fit is the identity."""
        firsts = np.arange(len(self.design.columns) + 1).cumsum()
        sums = np.zeros((len(residuals), firsts[-1], LANES))
        sums[:, firsts[1:] - 1] = 1.0
        sums[:, firsts[1:-1]] = weighted_sums(residuals, self.design.columns[1:])
        if self.model is not None:
            sums[:, 0] = np.einsum("grl,grl->gl", residuals, residuals)
        return sums


def _tile_function(problem: LeastSquares, count: int) -> TileFunction:
    program, size, rows = problem.function.with_derivatives, len(problem.low), len(problem.y)
    if program is None:
        return TileFunction(problem.differences.frozen(), 1 + size, rows, is_compiled=False)
    repays = count * (rows + _NUMPY_CALL_IN_ROWS) > _ROWS_THAT_REPAY_COMPILING
    return TileFunction(program, 1 + size, rows, repays and not program.uncompiled)
