"""Merged summaries against sorting all the samples."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ulam.statistics.quantiles import Knots, Quantiles, Tally

SHAPES = {
    "normal": lambda z: z,
    "offset": lambda z: 1e9 + 1e-3 * z,
    "tiny": lambda z: 1e-200 * z,
    "square": np.square,
    "wide": lambda z: np.exp(20 * z),
    "pole": lambda z: 1 / z,
    "atom": lambda z: np.maximum(z, 0),
    "steps": lambda z: np.round(2 * z),
    "constant": np.zeros_like,
}


@settings(max_examples=60)
@given(st.sampled_from(list(SHAPES)), st.integers(1, 300_000), st.integers(0, 99))
def test_merged_quantiles_are_the_samples_own(shape, extra, seed):
    samples = SHAPES[shape](np.random.default_rng(seed).normal(size=2**16 + extra))
    blocks = np.split(samples, range(2**16, len(samples), 2**16))
    knots = Knots.of(np.sort(blocks[0]))
    merged = functools.reduce(Tally.merge, (Tally.of(block, knots) for block in blocks)).quantiles()
    exact, n = Quantiles.of(np.sort(samples)), len(samples)
    assert merged.size == n
    for p in (1e-9, 1e-4, 0.003, 0.01, 0.0156, 0.16, 0.4, 0.7, 0.975, 0.999, 1 - 1e-9):
        slack = 0.5 * np.sqrt(p * (1 - p) / n)  # Half of the quantile's own standard error.
        assert exact.at(p - slack) <= merged.at(p) <= exact.at(p + slack)


def test_the_shortest_interval_holds_a_mode():
    z = np.random.default_rng(1).normal(size=10**6)
    assert Quantiles.of(np.sort(z)).shortest(0.95) == pytest.approx((-1.96, 1.96), abs=0.02)
    assert Quantiles.of(np.sort(-z * z)).shortest(0.95) == pytest.approx((-3.84, 0), abs=0.03)
    assert Quantiles.of(np.sort(np.maximum(z, 1))).shortest(0.8) == (1, 1)
