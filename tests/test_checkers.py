"""Each shared checker must reject an answer that is slightly wrong."""

import numpy as np
import pytest
from checkers import assert_frequencies, assert_rate, assert_same_distribution


def test_frequencies_reject_a_modulo_bias():
    draws = np.random.default_rng(1).integers(64, size=200_000) % 10
    with pytest.raises(AssertionError):
        assert_frequencies(np.bincount(draws), np.ones(10))


def test_distributions_reject_a_tenth_more_spread():
    first, second = np.random.default_rng(2).normal(size=(2, 50_000))
    with pytest.raises(AssertionError):
        assert_same_distribution(first, 1.1 * second)


@pytest.mark.parametrize("real", [0.62, 0.74])
def test_rates_reject_six_points_either_way(real):
    with pytest.raises(AssertionError):
        assert_rate(np.random.default_rng(3).random(4000) < real, 0.6827)
