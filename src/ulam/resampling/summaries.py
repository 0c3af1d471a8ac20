"""From replicates to estimates, for statistics and fits alike.

Replicates arrive as shifts from the full-data values, which keeps their digits.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms
from ulam.engine.memory import require_memory
from ulam.errors import InputError, listed, require_count
from ulam.resampling.leave_outs import LeaveOuts, scatter_root
from ulam.results.estimate import Estimate, Interval
from ulam.results.result import Problem
from ulam.statistics.diagnostics import central_width
from ulam.statistics.intervals import Student, replicate_quantile

MAX_RESAMPLES = 10**8
TOLERATED_FAILURES = 0.05
FEWEST_FOR_A_PARTIAL_RESULT = 16
COPIES = 6
"""Of the replicates or the leave-outs, held at once while they are summarised."""

# In central widths from the median: three standard deviations, if the replicates were normal.
_RUNAWAY_CLIP = 1.5
_ROWS_OVER_ALL_RESAMPLES = 2 * 10**8

Rule: TypeAlias = Callable[[int, Floats], Interval]
"""Forms a quantity's interval, given its position and its sorted replicates."""


@dataclass
class Summary:
    estimates: list[Estimate]
    factor: Floats
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def resample_count(requested: int | None, rows: int, quantities: int) -> int:
    """9999 by default, falling to 999 on large tables."""
    if requested is None:
        requested = 1000 * min(10, max(1, _ROWS_OVER_ALL_RESAMPLES // (1000 * rows))) - 1
    count = require_count("n_resamples", requested, 2, MAX_RESAMPLES)
    require_memory("The replicates", COPIES * count * quantities, "Lower n_resamples.")
    return count


def sorted_finite(values: Floats) -> Floats:
    ordered = np.sort(values)
    is_whole = math.isfinite(ordered[0]) and math.isfinite(ordered[-1])
    return ordered if is_whole else ordered[np.isfinite(ordered)]


def runaways(shifts: Floats) -> dict[int, tuple[float, float]]:
    """The quantities whose deviation a few replicates would set alone, and where to clip those."""
    found = {}
    for k, column in enumerate(shifts.T):
        ordered = sorted_finite(column)
        if len(ordered) > 1 and (width := central_width(ordered)):
            median = ordered[len(ordered) // 2]
            if norms((ordered - median) / width) > math.sqrt(len(ordered)):
                found[k] = median - _RUNAWAY_CLIP * width, median + _RUNAWAY_CLIP * width
    return found


def without_runaways(names: Sequence[str], shifts: Floats) -> tuple[Floats, list[str]]:
    """Shifts to take errors from, and a note if they differ."""
    if not (limits := runaways(shifts)):
        return shifts, []
    tamed = shifts.copy(order="K")
    for k, (low, high) in limits.items():
        tamed[:, k] = np.clip(shifts[:, k], low, high)
    subject = listed(names[k] for k in limits)
    return tamed, [
        f"The replicates of {subject} have a long tail, which the error leaves out. Quote the "
        "interval."
    ]


def summarise_bootstrap(
    names: Sequence[str],
    values: Floats,
    shifts: Floats,
    level: float,
    rule: Rule,
    for_errors: Floats | None = None,
) -> Summary:
    """The errors come from `for_errors`, if the shifts themselves would misstate them."""
    spread = shifts if for_errors is None else for_errors
    summary = Summary([], np.empty(0))
    spread, defined = _filled(names, spread, summary, "resamples")
    centred = np.subtract(spread, spread[0], order="F")
    centred -= centred.mean(axis=0)
    summary.factor = scatter_root(centred) / np.sqrt(defined - 1)[:, None]
    columns = values.tolist(), norms(summary.factor).tolist()
    for k, (name, value, error) in enumerate(zip(names, *columns, strict=True)):
        ordered = sorted_finite(shifts[:, k])
        squares = np.square(centred[:, k] / (error or 1.0))
        summary.estimates.append(
            Estimate(
                name,
                value,
                error,
                rule(k, value + ordered),
                level,
                mc_error=error * float(norms(squares - 1)) / (2 * len(ordered)),
                median=value + replicate_quantile(ordered, 0.5),
                bias=float(ordered.mean()),
            )
        )
    return summary


def summarise_jackknife(
    names: Sequence[str], values: Floats, left: LeaveOuts, level: float
) -> Summary:
    summary = Summary([], np.empty(0))
    if not np.isfinite(left.errors).all():
        left = LeaveOuts(_filled(names, left.shifts, summary, "leave-outs", 0.0)[0], left.strata)
    summary.factor = left.factor
    columns = (column.tolist() for column in (values, left.errors, left.dof, left.bias))
    summary.estimates = [
        # A total shrinks with its rows, which is no bias.
        Estimate(
            name,
            value,
            error,
            Student(value, error, dof),
            level,
            bias=None if abs(bias + value) < 0.35 * abs(value) else bias,
        )
        for name, value, error, dof, bias in zip(names, *columns, strict=True)
    ]
    return summary


def summarise_partial_jackknife(
    names: Sequence[str], values: Floats, left: LeaveOuts, level: float
) -> Summary:
    """A bias is a small difference between large sums, which some of their terms cannot show."""
    summary = summarise_jackknife(names, values, left, level)
    summary.estimates = [dataclasses.replace(e, bias=None) for e in summary.estimates]
    return summary


def _filled(
    names: Sequence[str],
    shifts: Floats,
    summary: Summary,
    noun: str,
    tolerated: float = TOLERATED_FAILURES,
) -> tuple[Floats, Floats]:
    """The shifts, with each quantity's mean where it is undefined; and how often it is defined."""
    finite = np.isfinite(shifts)
    if finite.all():
        return shifts, np.full(len(names), float(len(shifts)))
    defined = finite.sum(axis=0).astype(float)
    spoilt = listed(name for name, count in zip(names, defined, strict=True) if count < len(shifts))
    if defined.min() < 2:
        raise InputError(f"{spoilt} is finite for the full data but not for its {noun}. Add rows.")
    failures = len(shifts) - int(defined.min())
    cause = f"{spoilt} is not finite in {failures} of {len(shifts)} {noun}, which its error omits."
    if failures > tolerated * len(shifts):
        remedy = "Add rows, or estimate a quantity that is always defined."
        summary.problems.append(Problem("undefined-replicates", cause, remedy))
    else:
        summary.notes.append(cause)
    return np.where(finite, shifts, shifts.mean(axis=0, where=finite)), defined
