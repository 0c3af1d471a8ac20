"""The classical bootstrap intervals by name, for statistics and fits alike."""

from collections.abc import Callable

import numpy as np

from ulam.arrays import Floats
from ulam.resampling.summaries import Rule
from ulam.results.estimate import Interval
from ulam.statistics.intervals import NORMAL, BiasCorrected, Percentile, Studentized

INTERVALS = ("auto", "percentile", "basic", "bca", "studentized")


def textbook_rule(
    interval: str,
    values: Floats,
    shifts: Floats,
    *,
    acceleration: Callable[[], Floats],
    standard_errors: Callable[[], tuple[Floats, Floats]],
) -> Rule:
    """`standard_errors` gives those of the full data and of each replicate, by one formula."""
    if interval == "percentile":
        return lambda k, ordered: Percentile(ordered)
    if interval == "basic":
        return lambda k, ordered: Studentized(values[k], 1.0, ordered - values[k])
    if interval == "bca":
        accelerations = acceleration()
        return lambda k, ordered: BiasCorrected(ordered, _bias(shifts[:, k]), accelerations[k])
    errors, replicate_errors = standard_errors()

    def studentized(k: int, _: Floats) -> Interval:
        with np.errstate(all="ignore"):
            # A resample that is fitted exactly has an error of zero, and not of its rounding.
            own = replicate_errors[:, k] * (replicate_errors[:, k] > 1e-7 * errors[k])
            pivots = np.where(shifts[:, k] == 0, 0.0, shifts[:, k] / own)
        return Studentized(values[k], errors[k], np.sort(pivots[~np.isnan(pivots)]))

    return studentized


def _bias(shifts: Floats) -> float:
    """The normal deviate of the share below the value. Ties count half, as the value does."""
    below, above = np.count_nonzero(shifts < 0), np.count_nonzero(shifts > 0)
    return NORMAL.inv_cdf(0.5 + (below - above) / (2 * (np.count_nonzero(shifts == shifts) + 1)))
