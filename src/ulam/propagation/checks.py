"""When a propagation should not be believed, and when the linear answer should not."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ulam.arrays import Floats
from ulam.errors import listed
from ulam.functions.function import Function
from ulam.propagation.result import Output
from ulam.propagation.summaries import Marginal, Summary
from ulam.results.estimate import Estimate
from ulam.results.level import percent
from ulam.results.result import Problem
from ulam.statistics.intervals import NORMAL
from ulam.statistics.tails import tail_exponent

_TAIL_DRAWS = 100
# With fewer draws, a Pareto tail can pass for a lognormal one.
_FEWEST_FOR_A_SHAPE = 30_000
_FEW_EVENTS = 10
_HARMLESS_LOSS = 1e-4
# The linear answer is judged where its faults show, and to a tenth of the deviation.
_TEST_LEVEL, _LINEAR_TOLERANCE = 0.95, 0.1
_FEWEST_TO_TEST = 500


def _farthest(marginal: Marginal, count: int) -> Floats:
    """The largest distances from the median, from the largest down."""
    tally, median = marginal.tally, marginal.quantiles.at(0.5)
    count = min(count, tally.size // 2)
    return np.sort(np.append(median - tally.least[:count], tally.greatest[-count:] - median))[::-1]


def lacks_variance(marginal: Marginal) -> bool:
    """Whether the tail falls about as slowly as x⁻², by Hill's estimate, so that one draw counts.

    The limit is higher for few draws, whose tail is not yet far out: a lognormal's must pass.
    """
    size = marginal.tally.size
    count = min(max(size // 32, 10), _TAIL_DRAWS)
    distances = _farthest(marginal, count + 1)[: count + 1]
    if len(distances) <= count or not distances[-1] > 0:
        return False
    inverse_index = float(tail_exponent(distances[:, None]))
    counts = distances[0] > marginal.sd * math.sqrt(0.005 * size)
    is_heavy = counts and inverse_index > 0.39 + 7 / math.sqrt(size)
    return bool(is_heavy) and not _is_lognormal(marginal, distances)


def _is_lognormal(marginal: Marginal, distances: Floats) -> bool:
    """Whether the farthest draws lie where a lognormal through the bulk would put them, and reach
    past most of its variance. Hill's estimate alone cannot tell such a tail from a power's."""
    size, at = marginal.tally.size, marginal.quantiles.at
    way = 1 if at(1.0) - at(0.5) > at(0.5) - at(0.0) else -1
    first, second = way * np.diff([at(NORMAL.cdf(way * score)) for score in range(3)])
    if size < _FEWEST_FOR_A_SHAPE or not second > first > 0:
        return False
    sigma = math.log(second / first)
    scores = np.array([-NORMAL.inv_cdf((k + 0.5) / size) for k in range(len(distances))])
    if 2 * sigma > scores[0] - 1:  # The squares have their weight about a score of 2σ.
        return False
    excess = np.log(distances / first * math.expm1(sigma) / np.expm1(sigma * scores))
    return bool(excess.mean() < sigma / math.sqrt(len(distances)) and excess[0] < 1.4 * sigma)


def output_problems(outputs: Sequence[Output], summary: Summary) -> Iterator[Problem]:
    if heavy := [output.label for output in outputs if not output.has_variance]:
        yield Problem(
            "infinite-variance",
            f"There seems to be no finite variance for {listed(heavy)}: a few draws, as when a "
            "divisor comes near 0, set the mean and the deviation.",
            "Quote the median and the interval, which are sound.",
        )
    if summary.count < (needed := math.ceil(2 / (1 - outputs[0].level))):
        cause = f"{summary.count} draws cannot place a {percent(outputs[0].level)} interval."
        yield Problem("few-draws", cause, f"Make far more than {needed:,}.")
    for output, marginal in zip(outputs, summary.marginals, strict=True):
        name = output.label
        events = np.count_nonzero(_farthest(marginal, _FEW_EVENTS))
        if 0 < events < _FEW_EVENTS <= summary.count // 4:
            yield Problem(
                "rare-event",
                f"Only {events} of {summary.count:,} draws of {name} differ from the rest.",
                "Its mean and deviation need more draws.",
            )
        if 0 < output.linear.error < 2 * math.ulp(marginal.mean) > marginal.sd:
            yield Problem(
                "rounding",
                f"The uncertainty of {name} is lost in rounding beside its value.",
                "Subtract a nominal value, or quote the linear answer.",
            )


def undefined_draws(summary: Summary, function: Function) -> tuple[list[Problem], list[str]]:
    """A problem if they could matter, and otherwise a note."""
    if summary.undefined_at is None:
        return [], []
    lost = summary.attempts - summary.count
    cause = (
        f"The function is NaN or infinite for {lost:,} of {summary.attempts:,} draws, as at "
        f"{function.describe(summary.undefined_at)}. They are left out."
    )
    if lost <= _HARMLESS_LOSS * summary.attempts and not summary.overflowed:
        return [], [cause]
    remedy = "Keep each input to where the function is defined, as a truncated normal can."
    return [Problem("undefined", cause, remedy)], []


def output_notes(name: str, marginal: Marginal, linear: Estimate) -> Iterator[str]:
    """JCGM 101's validation of the linear method: its interval's ends against ours."""
    if not (math.isfinite(linear.value) and math.isfinite(linear.error)):
        yield f"Linear propagation fails for {name}: it has no finite value and error."
        return
    size, quantiles = marginal.tally.size, marginal.quantiles
    if marginal.sd == 0:
        yield f"Every draw of {name} is the same: other values have a chance below {3 / size:.1g}."
        return
    if size < _FEWEST_TO_TEST:
        return
    ours, theirs = quantiles(_TEST_LEVEL), linear.interval(_TEST_LEVEL)
    noise = [quantiles.standard_error((1 + way * _TEST_LEVEL) / 2) for way in (-1, 1)]
    tolerance = _LINEAR_TOLERANCE * ((ours[1] - ours[0]) / 4 or marginal.sd)
    gap = max(abs(a - b) - 3 * error for a, b, error in zip(ours, theirs, noise, strict=True))
    if gap > tolerance:
        shown = Estimate(name, quantiles.at(0.5), tolerance / _LINEAR_TOLERANCE, quantiles).digits()
        their_ends, our_ends = (" to ".join(map(shown.number, ends)) for ends in (theirs, ours))
        yield (
            f"Linear propagation {'fails' if gap > 5 * tolerance else 'is off'} for {name}: its "
            f"{percent(_TEST_LEVEL)} interval is {their_ends}, where the draws give {our_ends}."
        )
