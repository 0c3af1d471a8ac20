"""Propagation, against NumPy by hand with its fastest generator."""

import math

import numpy as np

import ulam
from benchmarks.speed.races import Limit, Race, in_turns, megabytes, peak_megabytes, python
from benchmarks.speed.variates import COUNT, GENERATOR, excess

MASS = "(m_R + dm_R)*(1 + (rho_a - 1.2)*(1/rho_W - 1/rho_R)) - 100000"
MASS_INPUTS = {
    "m_R": "100000 +- 0.05",
    "dm_R": "1.234 +- 0.02",
    "rho_a": "uniform(1.1, 1.3)",
    "rho_W": "uniform(7000, 9000)",
    "rho_R": "uniform(7950, 8050)",
}
BY_HAND_SCRIPT = """
import numpy as np
g, n = np.random.Generator(np.random.SFC64(1)), 10**6
y = g.normal(5, 0.5, n) / g.normal(1, 0.05, n) ** 2
print(y.mean(), y.std(), np.quantile(y, [0.16, 0.84]))
"""


def mass(m_R, dm_R, rho_a, rho_W, rho_R):
    return (m_R + dm_R) * (1 + (rho_a - 1.2) * (1 / rho_W - 1 / rho_R)) - 100000


def opaque_mass(m_R, dm_R, rho_a, rho_W, rho_R):
    return math.fsum([mass(m_R, dm_R, rho_a, rho_W, rho_R)])


def mass_by_hand(n, function=mass):
    g = GENERATOR
    y = function(
        g.normal(100000, 0.05, n),
        g.normal(1.234, 0.02, n),
        g.uniform(1.1, 1.3, n),
        g.uniform(7000, 9000, n),
        g.uniform(7950, 8050, n),
    )
    return y.mean(), y.std(), np.quantile(y, [0.025, 0.975])


def propagation(function, n):
    def run(workers=None):
        return ulam.propagate(function, MASS_INPUTS, n=n, workers=workers).interval(0.95)

    return run


def speed_up(run):
    return float(np.divide(*in_turns(lambda: run(1), lambda: run(2))))


def rows():
    for name, function in (("formula", MASS), ("function", mass)):
        yield Race(
            f"propagation, mass calibration, {name}",
            propagation(function, COUNT),
            lambda: mass_by_hand(COUNT),
            5,
            COUNT,
        )
    yield Race(
        "propagation, plain Python function",
        propagation(opaque_mass, 10**5),
        lambda: mass_by_hand(10**5, np.vectorize(opaque_mass)),
        units=10**5,
    )
    yield Limit(
        "small propagation, 1000 draws, over NumPy",
        lambda: excess(propagation(MASS, 1000), lambda: mass_by_hand(1000)),
        2e-3,
    )
    yield Limit(
        "two threads on a propagation of 2·10⁸ draws",
        lambda: speed_up(propagation(MASS, 2 * 10**8)),
        1.8,
        "{:.2f}×".format,
        at_least=True,
    )
    yield Limit(
        "memory of a propagation of 10⁹ draws, with intervals",
        lambda: peak_megabytes(
            f"import ulam\nprint(ulam.propagate({MASS!r}, {MASS_INPUTS!r}, n=10**9))"
        ),
        500,
        megabytes,
    )
    yield Race(
        "command, ulam propagate, against a NumPy script",
        lambda workers: python("-m", "ulam", "propagate", "F/p^2", "F=5+-0.5", "p=1+-0.05"),
        lambda: python("-c", BY_HAND_SCRIPT),
    )
