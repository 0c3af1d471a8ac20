"""The cases in which resampling a statistic fails, and what is worth knowing in the others."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.engine.locks import cached_unlocked
from ulam.errors import listed
from ulam.resampling.leave_outs import LeaveOuts
from ulam.resampling.plan import Plan, series_of
from ulam.resampling.units import natural_block_length
from ulam.results.result import Problem
from ulam.statistics.diagnostics import (
    distinct,
    has_heavy_tail,
    is_sorted,
    serial_correlation,
    thinned,
)
from ulam.statistics.intervals import beyond_reach

_FEWEST_TO_JUDGE = 5
_MOST_JUMPS = 9
_MAX_SERIES = 16

_WORDS = {
    "extreme": (
        "{} rests on the outermost rows, and resampling never goes beyond them.",
        "Take a quantile further in, add rows, or fit a model of the tail.",
    ),
    "heavy-tails": (
        "A few extreme values dominate {}, which may have no finite variance.",
        "Check the data for mistakes, or take a median or a logarithm.",
    ),
    "too-few-rows": ("There are too few distinct rows to show the error of {}.", "Add data."),
    "not-smooth": (
        "The jackknife is inconsistent for {}, as for any statistic that jumps like a quantile.",
        "Use the bootstrap.",
    ),
}


def problem_with(code: str, names: list[str]) -> list[Problem]:
    cause, remedy = _WORDS[code]
    return [Problem(code, cause.format(listed(names[:10])), remedy)] if names else []


@dataclass(frozen=True, eq=False)
class Findings:
    """What the data, and the statistic's values without each unit, say about it."""

    plan: Plan
    left: LeaveOuts | None

    @cached_unlocked
    def _columns(self) -> list[Floats]:
        return self.plan.statistic.data_columns[:_MAX_SERIES]

    @cached_unlocked
    def _fewest_distinct(self) -> int:
        rows = sum(self.plan.statistic.sizes)
        return min((len(distinct(thinned(column))) for column in self._columns), default=rows)

    @cached_unlocked
    def is_constant(self) -> bool:
        return self._fewest_distinct == 1 and not any(map(np.ptp, self.plan.statistic.data_columns))

    @property
    def _each_row(self) -> Floats | None:
        """The shifts without each row, in order, if there are such."""
        units = self.plan.jackknife_units
        has_all = self.left and units.are_plain_rows and len(self.left.shifts) == units.count
        return self.left.shifts if self.left and has_all else None

    def is_rough(self, k: int) -> bool:
        """Whether it moves in a few jumps, as a quantile does, so that the jackknife misses it."""
        if (is_smooth := self.plan.is_smooth(k)) is not None or self.left is None:
            return not is_smooth
        shifts = thinned(self.left.shifts[:, k])
        values, data = len(distinct(shifts)), self._fewest_distinct
        if values == 1:
            # A share of no events, or of all, stands still as a median of ties does.
            return 1 < data < len(shifts) and self.plan.statistic.values[k] not in (0, 1)
        is_few = values <= _MOST_JUMPS and 2 * values < min(data, len(shifts))
        return is_few and not self._adds_up(k)

    def _adds_up(self, k: int) -> bool:
        """Whether leaving out like rows together moves it in proportion, as it does a share."""
        if (each := self._each_row) is None:
            return False
        shifts, loop, n = each[:, k], self.plan.loop(self.plan.units), len(each)
        like = np.flatnonzero(shifts == np.sort(shifts)[n // 2])
        for count in (2, 4):
            if len(like) < count or n < count + 2:
                return False
            found = loop.shifts_of(np.delete(np.arange(n), like[:count])[None], alike=True)[0, k]
            expected = shifts[like[0]] * count * (n - 1) / (n - count)
            if not abs(found - expected) < 0.05 * abs(expected):
                return False
        return True

    def is_extreme(self, k: int) -> bool:
        """Whether it hangs on the one or two outermost rows."""
        plan = self.plan
        if quantiles := plan.quantiles_of(k):
            sizes = plan.statistic.sizes
            return any(any(beyond_reach(p, sizes[s], plan.level)) for s, _, p in quantiles)
        if plan.is_smooth(k) or self.left is None or len(self.left.shifts) < _FEWEST_TO_JUDGE:
            return False
        moves = np.sign(self.left.shifts[:, k])
        return bool(1 <= np.count_nonzero(moves) == abs(moves.sum()) <= 2)

    def is_degenerate(self, k: int) -> bool:
        """Whether leaving out a unit makes it undefined, or gives the same whichever it is."""
        left = self.left
        return left is not None and not 1e-9 * abs(left.shifts[0, k]) < left.errors[k] < np.inf

    def _feels_a_heavy_tail(self, k: int) -> bool:
        return (
            self.left is not None
            and self._has_heavy_column
            and has_heavy_tail(self.left.shifts[:, k])
        )

    @cached_unlocked
    def _has_heavy_column(self) -> bool:
        return not self._columns or any(map(has_heavy_tail, self._columns))

    def problems(self, *, for_jackknife: bool) -> list[Problem]:
        if self.is_constant:
            return []
        tests: dict[str, Callable[[int], bool]] = {
            "extreme": self.is_extreme,
            "heavy-tails": self._feels_a_heavy_tail,
            "too-few-rows": lambda k: self.is_degenerate(k) and not self.is_rough(k),
            "not-smooth": lambda k: for_jackknife and self.is_rough(k) and not self.is_extreme(k),
        }
        problems = []
        for code, test in tests.items():
            problems += problem_with(code, [n for k, n in enumerate(self.plan.names) if test(k)])
        return problems + self._of_design()

    def _of_design(self) -> list[Problem]:
        plan = self.plan
        if lone := np.count_nonzero(plan.units.strata == 1):
            cause = (
                f"{lone} of the strata have one of the {plan.units.noun} each, and so show no "
                "spread."
            )
            return [Problem("lone-unit", cause, "Merge them with other strata.")]
        if plan.block and self._natural_block > min(plan.statistic.sizes) / 2:
            cause = "The series is hardly longer than its own memory, so the error is too small."
            return [Problem("short-series", cause, "Record a longer one, or remove its trend.")]
        if correlations := [r for r in map(serial_correlation, self._series()) if r is not None]:
            cause = (
                f"Neighbouring rows are correlated ({max(correlations):.2f}), so they are not "
                "independent."
            )
            remedy = (
                'For a series, pass block="auto" (--block auto); for groups, clusters= or strata=.'
            )
            return [Problem("serial-dependence", cause, remedy)]
        return []

    def _series(self) -> list[Floats]:
        """What must be independent: each row's influence, or failing that the columns."""
        columns = series_of(self.plan.statistic)[:_MAX_SERIES]
        if not self.plan.units.are_plain_rows or any(map(is_sorted, columns)):
            return []
        if (each := self._each_row) is None:
            return columns
        samples = np.split(each[:, :_MAX_SERIES], self.plan.units.strata.cumsum()[:-1])
        return [series for sample in samples for series in sample.T if not is_sorted(series)]

    @cached_unlocked
    def _natural_block(self) -> int:
        return natural_block_length(series_of(self.plan.statistic)[:_MAX_SERIES])

    def notes(self) -> list[str]:
        block = self.plan.block
        if self.is_constant:
            return ["The data are constant, so resampling finds no error."]
        if block and max(2 * block, 8) < (
            natural := min(self._natural_block, min(self.plan.statistic.sizes) // 3)
        ):
            return [f"Blocks of {block} may understate the error: 'auto' takes {natural}."]
        return []
