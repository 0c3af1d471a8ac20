"""Signs that a sample is not the independent, finite-variance one that most errors assume.

The thresholds are set by their false-alarm rates, which `benchmarks/coverage` measures.
"""

import math

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms
from ulam.statistics.intervals import replicate_quantile

MOST_EXAMINED = 2048
"""More values would show nothing that matters and that these do not."""

_QUARTILES = np.array([0.25, 0.75])


def thinned(values: Floats, most: int = MOST_EXAMINED) -> Floats:
    return values[:: -(-len(values) // most)]


def distinct(values: Floats) -> Floats:
    ordered = np.sort(values)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]


def lag_one_correlation(series: Floats) -> float:
    centred = series - series.mean()
    length = norms(centred)
    return float(np.einsum("i,i", centred[1:] / length, centred[:-1] / length)) if length else 0.0


def is_sorted(series: Floats) -> bool:
    steps = np.diff(thinned(series, 8 * MOST_EXAMINED))
    return bool(steps.any() and (steps.min() >= 0 or steps.max() <= 0))


def is_clock(series: Floats) -> bool:
    """Whether it goes in even steps, as a time or a row number does and sorted data never do."""
    steps = np.diff(series[:MOST_EXAMINED])
    return bool(steps[0] and np.ptp(steps) < 1e-3 * abs(steps[0]))


def serial_correlation(series: Floats) -> float | None:
    """The correlation of neighbours' ranks, if it is significant and large enough to matter."""
    start = max(len(series) - MOST_EXAMINED, 0) // 2
    middle = series[start : start + MOST_EXAMINED]
    order = middle.argsort()
    ordered, ranks = middle[order], np.empty(len(middle))
    ranks[order] = ordered.searchsorted(ordered, "left") + ordered.searchsorted(ordered, "right")
    correlation = lag_one_correlation(ranks)
    return correlation if correlation > max(3.1 / math.sqrt(len(ranks)), 0.1) else None


def has_heavy_tail(values: Floats) -> bool:
    """Whether a few values make the standard deviation far exceed the interquartile range."""
    ordered = distinct(thinned(values))
    if len(ordered) < 8:
        return False
    lower, upper = np.interp(_QUARTILES * (len(ordered) - 1), np.arange(len(ordered)), ordered)
    # Thinning could pass over the very outlier.
    every = values if len(values) > MOST_EXAMINED else ordered
    deviation = norms(every - every.mean()) / math.sqrt(len(every) - 1)
    return bool(deviation > (2.7 + 35 / len(ordered)) * (upper - lower))


def hidden_tail(values: Floats) -> float:
    """From 0 for normal values to 1 for those whose shape suggests a tail that the sample lacks.

    A sample that has missed its tail understates its kurtosis, but is usually still skewed.
    """
    centred = (values := thinned(values)) - values.mean()
    if not (length := norms(centred)):
        return 0.0
    scores = centred / length * math.sqrt(len(values))
    squares = scores * scores
    skewness = abs(np.mean(squares * scores)) - 0.7 * math.sqrt(6 / len(values))
    return min(1.2 * max(skewness, 0) + max(np.mean(squares * squares) - 3, 0) / 4, 1.0)


def central_width(ordered: Floats) -> float:
    """The width of the middle 68.27%: two standard deviations, if the values are normal."""
    return replicate_quantile(ordered, 0.84135) - replicate_quantile(ordered, 0.15865)
