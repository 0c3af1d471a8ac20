"""Default intervals keep their promise on the designs of the coverage study."""

import numpy as np
import pytest
from checkers import assert_rate

from benchmarks.coverage.designs import DESIGNS, tuned, untuned
from benchmarks.coverage.trials import LEVELS, tally, trial, truth_of

# Where 95% cannot be had, the least coverage that is promised at that level.
FLOORS = {
    "lognormal mean, n = 10": 0.90,
    "lognormal mean, n = 30": 0.92,
    "AR(1) mean, φ = 0.9, n = 200": 0.90,
    **dict.fromkeys([f"slope, {n} points" for n in (4, 5, 6)], 0.92),
    **dict.fromkeys(["slope, Hubble's x", "slope, x = 1, 2, 4 … 512"], 0.92),
}
QUICK = ["slope, noise rising tenfold, n = 10", "standard deviation, n = 10", "median, n = 10"]
ALL = [pytest.param(d.name, 1500, marks=pytest.mark.slow) for d in (*tuned(), *untuned())]


@pytest.mark.parametrize(("name", "sets"), [*((name, 700) for name in QUICK), *ALL])
def test_coverage_and_width(name, sets):
    design = DESIGNS[name]
    trials = [trial(design, seed, only_default=True) for seed in range(sets)]
    ends, truth = np.array([found["default"] for _, found in trials]), truth_of(design)
    covered = (ends[..., 0] <= truth) & (truth <= ends[..., 1])
    if name in FLOORS:
        assert_rate(covered[:, 1], FLOORS[name], 1)
        return
    for level, outcomes in zip(LEVELS, covered.T, strict=True):
        assert_rate(outcomes, level - 0.03, level + 0.03)
    assert (tally(design, trials)["default"][1] <= 1.15).all()


@pytest.mark.slow
def test_the_spread_of_skewed_data_is_covered():
    design = DESIGNS["exponential standard deviation, n = 30"]
    ends = np.array([trial(design, seed, only_default=True)[1]["default"] for seed in range(1500)])
    covered = (ends[..., 0] <= truth_of(design)) & (truth_of(design) <= ends[..., 1])
    for level, outcomes in zip(LEVELS, covered.T, strict=True):
        assert_rate(outcomes, level - 0.025, level + 0.025)
