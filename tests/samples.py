"""Small data sets that several tests use."""

from pathlib import Path

import numpy as np

HUBBLE = Path(__file__).parent.parent / "examples" / "hubble.csv"
HUBBLE_MODEL = "log10(v) ~ a + b*m"

X = np.arange(6.0)
Y = np.array([1.1, 2.9, 5.2, 6.8, 9.1, 10.9])

PAIRS = {"scheme": "pairs", "interval": "percentile"}


def line(x, a, b):
    return a + b * x


def decay(x, a, tau, c):
    return a * np.exp(-x / tau) + c


def decay_data(rows=40, noise=0.1, seed=0):
    x = np.linspace(0, 10, rows)
    return x, decay(x, 5, 2, 1) + noise * np.random.default_rng(seed).normal(size=rows)


def codes(result):
    return [problem.code for problem in result.problems]
