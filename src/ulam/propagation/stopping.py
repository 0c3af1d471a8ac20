"""Runs until a number of digits is stable, as in JCGM 101:2008, 7.9."""

import math
from decimal import Decimal

from ulam.propagation.checks import lacks_variance
from ulam.propagation.run import Run
from ulam.propagation.summaries import Marginal
from ulam.results.level import DEFAULT_LEVEL
from ulam.results.result import Problem

# A forecast from few draws, or for a heavy tail, is rough, so the run approaches it in steps.
_MOST_GROWTH, _MARGIN = 16, 1.1
# One block can hide a pole, so a run gives up on a forecast only after this many.
_BLOCKS_BEFORE_GIVING_UP = 16


def run_to_digits(run: Run, digits: int, level: float, budget: int) -> list[Problem]:
    """The mean, the deviation and the interval's ends are each stable when twice their standard
    error is within half a unit in the deviation's last digit."""
    while True:
        made = run.summary.attempts
        shortfall = max(_shortfall(marginal, digits, level) for marginal in run.summary.marginals)
        if shortfall <= 1:
            return []
        needed = made * shortfall * shortfall
        is_hopeless = needed > 4 * budget and made >= _BLOCKS_BEFORE_GIVING_UP * run.block
        if made >= budget or is_hopeless:
            cause = f"{digits} digits need about {needed:.0e} draws, and the limit is {budget:,}."
            return [Problem("not-converged", cause, "Ask for fewer digits, or set n higher.")]
        blocks = math.ceil(min(needed * _MARGIN, made * _MOST_GROWTH) / run.block)
        run.extend(min(blocks * run.block, budget))


def _shortfall(marginal: Marginal, digits: int, level: float) -> float:
    """How many times too large the largest error is. Without a variance, only the ends count."""
    quantiles = marginal.quantiles
    errors = [quantiles.standard_error((1 + way * level) / 2) for way in (-1, 1)]
    if lacks_variance(marginal):
        low, high = quantiles(DEFAULT_LEVEL)
        spread = (high - low) / 2
    else:
        spread = marginal.sd
        errors += [marginal.error_of_mean, marginal.error_of_sd]
    if not 0 < spread < math.inf:
        return 0.0
    return 2 * max(errors) / (0.5 * 10.0 ** _last_place(spread, digits))


def _last_place(spread: float, digits: int) -> int:
    """The power of ten of the last of this many significant digits."""
    return Decimal(f"{spread:.{digits - 1}e}").adjusted() - digits + 1
