"""The cases in which resampling a statistic fails, and what is worth knowing in the others."""

import functools
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.errors import listed
from ulam.resampling.leave_outs import LeaveOuts
from ulam.resampling.plan import Plan
from ulam.resampling.units import natural_block_length
from ulam.results.result import Problem
from ulam.statistics.diagnostics import (
    distinct,
    has_heavy_tail,
    is_sorted,
    serial_correlation,
    thinned,
)

_FEWEST_TO_JUDGE = 5
_MAX_COLUMNS = 16


@dataclass(frozen=True, eq=False)
class Findings:
    """What the data, and the statistic's values without each unit, say about it."""

    plan: Plan
    left: LeaveOuts | None

    @functools.cached_property
    def _columns(self) -> list[Floats]:
        return self.plan.statistic.data_columns[:_MAX_COLUMNS]

    @functools.cached_property
    def _fewest_distinct(self) -> int:
        return min(len(distinct(thinned(column))) for column in self._columns)

    def is_constant(self) -> bool:
        return self._fewest_distinct == 1 and not any(map(np.ptp, self.plan.statistic.data_columns))

    def is_rough(self, k: int) -> bool:
        """Whether it moves in a few jumps, as a quantile does, so that the jackknife misses it."""
        if (is_smooth := self.plan.is_smooth(k)) is not None or self.left is None:
            return not is_smooth
        shifts = thinned(self.left.shifts[:, k])
        values, data = len(distinct(shifts)), self._fewest_distinct
        return values == 1 < data < len(shifts) or 2 * values < min(data, len(shifts))

    def is_extreme(self, k: int) -> bool:
        """Whether it hangs on the one or two outermost rows."""
        if self.plan.is_smooth(k) or self.is_constant():
            return False
        if quantiles := self.plan.quantiles_of(k):
            sizes = self.plan.statistic.sizes
            # The chance that the data straddle the true quantile at all.
            reach = min(1 - p ** sizes[s] - (1 - p) ** sizes[s] for s, _, p in quantiles)
            return reach < self.plan.level
        if self.left is None or len(self.left.shifts) < _FEWEST_TO_JUDGE:
            return False
        moves = np.sign(self.left.shifts[:, k])
        return bool(1 <= np.count_nonzero(moves) == abs(moves.sum()) <= 2)

    def is_degenerate(self, k: int) -> bool:
        """Whether leaving out a unit makes it undefined, or gives the same whichever it is."""
        if self.left is None:
            return False
        return (
            not self.left.errors[k] > 1e-9 * abs(self.left.shifts[0, k])
            or self.left.errors[k] == np.inf
        )

    def _feels_a_heavy_tail(self, k: int) -> bool:
        return (
            self._has_heavy_column
            and self.left is not None
            and has_heavy_tail(self.left.shifts[:, k])
        )

    @functools.cached_property
    def _has_heavy_column(self) -> bool:
        return any(map(has_heavy_tail, self._columns))

    def problems(self, *, for_jackknife: bool) -> list[Problem]:
        names = self.plan.names
        problems = []
        if extreme := [name for k, name in enumerate(names) if self.is_extreme(k)]:
            cause = (
                f"{listed(extreme)} rests on the outermost rows, and resampling never goes beyond "
                "them."
            )
            remedy = "Take a quantile further in, add rows, or fit a model of the tail."
            problems.append(Problem("extreme", cause, remedy))
        if heavy := [name for k, name in enumerate(names) if self._feels_a_heavy_tail(k)]:
            problems.append(heavy_tail_problem(heavy))
        is_judged = not self.is_constant()
        if blind := [
            n
            for k, n in enumerate(names)
            if is_judged and self.is_degenerate(k) and not self.is_rough(k)
        ]:
            cause = (
                f"There are too few distinct {self.plan.units.noun} to show the error of "
                f"{listed(blind)}."
            )
            problems.append(Problem("too-few-rows", cause, "Add data, or model it."))
        is_judged &= for_jackknife
        if rough := [
            n for k, n in enumerate(names) if is_judged and n not in extreme and self.is_rough(k)
        ]:
            cause = (
                f"The jackknife is inconsistent for {listed(rough)}, as for any statistic that "
                "moves in jumps like a quantile."
            )
            problems.append(Problem("not-smooth", cause, "Use the bootstrap."))
        return problems + self._design_problems()

    def _design_problems(self) -> list[Problem]:
        plan = self.plan
        if lone := np.count_nonzero(plan.units.strata == 1):
            cause = (
                f"{lone} of the strata have one of the {plan.units.noun} each, and so show no "
                "spread."
            )
            return [Problem("lone-unit", cause, "Merge them with other strata.")]
        if plan.block and natural_block_length(self._columns) > min(plan.statistic.sizes) / 2:
            cause = "The series is hardly longer than its own memory, so the error is too small."
            return [Problem("short-series", cause, "Record a longer one, or remove its trend.")]
        if not plan.units.are_plain_rows or any(map(is_sorted, self._columns)):
            return []
        if correlations := [r for r in map(serial_correlation, self._columns) if r is not None]:
            cause = (
                f"Neighbouring rows are correlated ({max(correlations):.2f}), so they are not "
                "independent."
            )
            remedy = (
                'For a series, pass block="auto" (--block auto); for groups, clusters= or strata=.'
            )
            return [Problem("serial-dependence", cause, remedy)]
        return []

    def notes(self) -> list[str]:
        plan = self.plan
        if self.is_constant():
            return ["The data are constant, so resampling finds no error."]
        if (
            plan.block
            and 2 * plan.block < (natural := natural_block_length(self._columns))
            and natural > 8
        ):
            return [
                f"Blocks of {plan.block} may understate the error: 'auto' takes about {natural}."
            ]
        return []


def heavy_tail_problem(names: list[str]) -> Problem:
    cause = f"A few extreme values dominate {listed(names)}, which may have no finite variance."
    return Problem(
        "heavy-tails", cause, "Check them for mistakes, or take a median or a logarithm."
    )
