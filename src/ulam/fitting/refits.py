"""Prepares a fit for the refit kernel, and runs blocks of refits through it."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Flags, Floats
from ulam.engine.lanes import empty_lanes
from ulam.engine.linalg import norms
from ulam.engine.vector import LANES
from ulam.fitting.least_squares import LeastSquares
from ulam.fitting.optimum import Optimum
from ulam.fitting.refit_kernel import Design, Workspace, refit
from ulam.functions.tiles import Failure, Pointer, TileFunction

# With fewer rows than this over all refits, NumPy has finished before the compiler would.
_ROWS_THAT_REPAY_COMPILING = 20_000
_NUMPY_CALL_IN_ROWS = 100
_LINEAR_TILE_ROWS = 128


class Refitted(NamedTuple):
    shifts: Floats
    """From the full fit, of shape (refits, parameters)."""
    solved: Flags


@dataclass(frozen=True, eq=False)
class Refits:
    design: Design
    model: TileFunction | None
    """None for a linear model, which the design describes in full."""

    @classmethod
    def of(cls, problem: LeastSquares, optimum: Optimum, count: int, tolerance: float) -> Refits:
        """Set up for `count` refits, each to `tolerance` standard errors."""
        rows = len(problem.y)
        scatter = max(float(norms(optimum.residuals)), optimum.rounding) / math.sqrt(rows) or 1.0
        rounding = optimum.rounding / scatter
        design = Design(
            point=optimum.point,
            basis=np.ascontiguousarray(optimum.basis * scatter),
            low=problem.low,
            high=problem.high,
            columns=np.vstack([optimum.residuals / scatter, optimum.directions]),
            y=problem.y,
            weights=problem.weights / scatter,
            tolerance=tolerance + 4 * rounding,
            rounding=8 * rounding,
            is_linear=optimum.is_linear,
            is_bounded=bool(np.isfinite([problem.low, problem.high]).any()),
        )
        return cls(design, None if optimum.is_linear else _tile_function(problem, count))

    @property
    def threads_help(self) -> bool:
        return self.model is None or self.model.is_compiled

    def block_size(self) -> int:
        """Refits that take a millisecond or so: enough to hide Python, and prompt for Ctrl-C."""
        size, rows = len(self.design.point), len(self.design.y)
        work = (rows + 4 * size) * (size + 4) ** 2 * (1 if self.model is None else 3)
        return LANES * max(1, int((2e6 if self.threads_help else 2e5) / work))

    def __call__(self, counts: Any, wanted: int) -> Refitted:
        """Refit for counts of shape (groups, rows, LANES), and keep the first `wanted`."""
        size, rows = len(self.design.point), len(self.design.y)
        longest = min(rows, _LINEAR_TILE_ROWS) if self.model is None else self.model.tile_rows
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
        shifts, solved = empty_lanes(len(counts), size), empty_lanes(len(counts))
        unused = contextlib.nullcontext((Pointer(0, 0), Failure()))
        with unused if self.model is None else self.model.pointer() as (pointer, failure):
            if not refit(self.design, pointer, counts, room, shifts, solved):
                raise failure.error
        by_parameter = shifts.transpose(1, 0, 2).reshape(size, -1)
        return Refitted(by_parameter.T[:wanted], solved.ravel()[:wanted] > 0)


def _tile_function(problem: LeastSquares, count: int) -> TileFunction:
    program, size, rows = problem.function.with_derivatives, len(problem.low), len(problem.y)
    if program is None:
        return TileFunction(problem.differences.frozen(), size, 1 + size, rows, is_compiled=False)
    repays = count * (rows + _NUMPY_CALL_IN_ROWS) > _ROWS_THAT_REPAY_COMPILING
    return TileFunction(program, size, 1 + size, rows, repays and not program.foreign_ufuncs)
