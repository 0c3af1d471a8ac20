"""The recommended interval keeps its promise under each kind of noise."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage.noise import trial
from benchmarks.coverage.trials import LEVELS

SETS = 300


@pytest.mark.slow
@pytest.mark.parametrize(
    ("design", "alarm_rate"),
    [
        ("counts of 0 to 5: decay time, n = 40", 0.01),
        ("errors in x, a third of its spread: slope, n = 50", 0.01),
        ("covariance matrix: decay time, n = 30", 0.01),
        # Thirty memories long, such a series sometimes looks too short to judge.
        ("AR(1) noise, φ = 0.9: slope, n = 300", 0.04),
    ],
)
def test_coverage_is_within_three_points(design, alarm_rate):
    alarms, hits = zip(*(trial(design, seed) for seed in range(SETS)), strict=True)
    for level, found in zip(LEVELS, np.sum(hits, axis=0)[0], strict=True):
        assert stats.binom.ppf(1e-3, SETS, level - 0.03) <= found
        assert found <= stats.binom.isf(1e-3, SETS, level + 0.03)
    assert sum(alarms) <= stats.binom.isf(1e-3, SETS, alarm_rate)
