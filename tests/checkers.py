"""Statistical assertions that hold for any seed, but for a chance of `FALSE_ALARM` each."""

import numpy as np
from scipy import stats

FALSE_ALARM = 1e-6


def assert_frequencies(counts, probabilities):
    expected = np.sum(counts) * np.asarray(probabilities) / np.sum(probabilities)
    assert stats.chisquare(counts, expected).pvalue > FALSE_ALARM


def assert_same_distribution(first, second):
    assert stats.ks_2samp(first, second, method="asymp").pvalue > FALSE_ALARM


def assert_rate(outcomes, low, high=None):
    """The chance of a true outcome lies between `low` and `high`."""
    found = stats.binomtest(int(np.sum(outcomes)), len(outcomes)).proportion_ci(1 - FALSE_ALARM)
    assert found.high >= low, f"rate {np.mean(outcomes):.3f}"
    assert found.low <= (low if high is None else high), f"rate {np.mean(outcomes):.3f}"


def covers(estimate, truth, level=None):
    low, high = estimate.interval(level)
    return low <= truth <= high
