"""From replicates to estimates.

Replicates arrive as shifts from the full-data values, which keeps their digits.
"""

import math
import numbers
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.accumulators import Moments
from ulam.engine.linalg import norms
from ulam.errors import InputError, listed
from ulam.results.estimate import Estimate
from ulam.results.result import Problem
from ulam.statistics.intervals import Percentile, Student, replicate_quantile

MAX_RESAMPLES = 10**8

_ROWS_OVER_ALL_RESAMPLES = 2 * 10**8


class Summary(NamedTuple):
    estimates: list[Estimate]
    factor: Floats
    problems: list[Problem]


def resample_count(requested: int | None, rows: int) -> int:
    """9999 by default, falling to 999 on large tables."""
    if requested is None:
        return 1000 * min(10, max(1, _ROWS_OVER_ALL_RESAMPLES // (1000 * rows))) - 1
    is_whole = isinstance(requested, numbers.Real) and requested % 1 == 0
    if not (is_whole and 2 <= requested <= MAX_RESAMPLES):
        raise InputError(
            f"n_resamples must be a whole number from 2 to {MAX_RESAMPLES:,}, not {requested!r}."
        )
    return int(requested)


def summarise_bootstrap(
    names: Sequence[str], values: Floats, shifts: Floats, level: float
) -> Summary:
    moments, factor, problems = _moments(names, shifts)
    estimates = []
    for k, (name, value, error) in enumerate(zip(names, values, norms(factor), strict=True)):
        ordered = np.sort(shifts[:, k])
        ordered = ordered[np.isfinite(ordered)] if problems else ordered
        estimates.append(
            Estimate(
                name,
                float(value),
                float(error),
                Percentile(value + ordered),
                level,
                mc_error=_error_of_deviation(ordered - moments.mean[k], float(error)),
                median=float(value + replicate_quantile(ordered, 0.5)),
                bias=float(moments.mean[k]),
            )
        )
    return Summary(estimates, factor, problems)


def _error_of_deviation(centred: Floats, deviation: float) -> float:
    squares = np.square(centred / (deviation or 1.0))
    return deviation * float(norms(squares - 1)) / (2 * len(centred))


def summarise_jackknife(
    names: Sequence[str], values: Floats, shifts: Floats, level: float
) -> Summary:
    moments, factor, problems = _moments(names, shifts)
    dof = len(shifts) - 1
    factor = factor * (dof / math.sqrt(len(shifts)))
    columns = (column.tolist() for column in (values, norms(factor), dof * moments.mean))
    estimates = [
        Estimate(name, value, error, Student(value, error, dof), level, bias=bias)
        for name, value, error, bias in zip(names, *columns, strict=True)
    ]
    return Summary(estimates, factor, problems)


def _moments(names: Sequence[str], shifts: Floats) -> tuple[Moments, Floats, list[Problem]]:
    """A quantity that is undefined in some replicates is judged by the rest of its own."""
    finite = np.isfinite(shifts)
    if finite.all():
        moments = Moments.of(shifts)
        return moments, moments.factor, []
    counts = finite.sum(axis=0)
    spoilt = [name for name, count in zip(names, counts, strict=True) if count < len(shifts)]
    if counts.min() < 2:
        raise InputError(f"{listed(spoilt)} is finite for the full data but not for its resamples.")
    moments = Moments.of(np.where(finite, shifts, shifts.mean(axis=0, where=finite)))
    problem = Problem(
        "undefined-replicates",
        f"{listed(spoilt)} is not finite in {len(shifts) - counts.min()} of {len(shifts)} "
        "resamples, and its error comes from the rest.",
        "Estimate a quantity that is defined throughout, such as its square or its inverse.",
    )
    return moments, moments.factor * np.sqrt((len(shifts) - 1) / (counts - 1))[:, None], [problem]
