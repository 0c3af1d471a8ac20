"""Random variates and propagation, against NumPy with its fastest generator."""

import importlib.util
import math

import numpy as np
from scipy import stats

import ulam
from benchmarks.speed.races import Limit, Race, in_turns, megabytes, peak_megabytes, python

COUNT = 10**7
GENERATOR = np.random.Generator(np.random.SFC64(1))
WEIGHTS = np.arange(1, 101) / 5050
COVARIANCE = [[1, 0.5, 0.2], [0.5, 2, 0.3], [0.2, 0.3, 3]]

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


def variate_race(name, law, peer, target=2, count=COUNT):
    """The peer draws a tenth as many where it is so slow that memory does not matter."""
    return Race(
        f"variates, {name}",
        lambda workers: ulam.draw(law, COUNT, workers=workers),
        lambda: peer(count),
        target,
        COUNT,
        count / COUNT,
    )


def families():
    g = GENERATOR
    yield variate_race("normal", ulam.Normal(), g.standard_normal, 6)
    if importlib.util.find_spec("mkl_random"):
        import mkl_random

        mkl = mkl_random.MKLRandomState(1, brng="SFMT19937")
        yield variate_race("normal, against MKL", ulam.Normal(), mkl.standard_normal)
    yield variate_race("uniform", ulam.Uniform(), g.random)
    yield variate_race("exponential", ulam.Exponential(), g.standard_exponential)
    yield variate_race(
        "from quantiles", "quantiles(-log(1 - u))", lambda n: -np.log(1 - g.random(n))
    )
    slower = {
        "lognormal(0, 1)": lambda n: g.lognormal(0, 1, n),
        "gamma(3)": lambda n: g.standard_gamma(3, n),
        "gamma(0.3)": lambda n: g.standard_gamma(0.3, n),
        "student_t(5)": lambda n: g.standard_t(5, n),
        "beta(2, 3)": lambda n: g.beta(2, 3, n),
        "beta(0.5, 0.5)": lambda n: g.beta(0.5, 0.5, n),
        "triangular(0, 1, 3)": lambda n: g.triangular(0, 1, 3, n),
        "arcsine(-1, 1)": lambda n: np.cos(np.pi * g.random(n)),
        "curvilinear_trapezoid(-1, 1, 0.3)": lambda n: g.uniform(0.7, 1.3, n) * g.uniform(-1, 1, n),
        "truncated_normal(0, 1, 2)": lambda n: stats.truncnorm.rvs(
            2, np.inf, size=n, random_state=g
        ),
        "poisson(3)": lambda n: g.poisson(3, n),
        "poisson(1e9)": lambda n: g.poisson(1e9, n),
        "binomial(100, 0.3)": lambda n: g.binomial(100, 0.3, n),
        "density(x^2, 0, 3)": lambda n: 3 * g.power(3, n),
    }
    for text, peer in slower.items():
        yield variate_race(text, text, peer, count=COUNT // 10)
    others = {
        "100 weights": (ulam.Discrete(WEIGHTS), lambda n: g.choice(100, n, p=WEIGHTS)),
        "SciPy's Weibull": (stats.weibull_min(2), lambda n: g.weibull(2, n)),
        "3 correlated normals": (
            ulam.MultivariateNormal([0, 0, 0], COVARIANCE),
            lambda n: g.multivariate_normal([0, 0, 0], COVARIANCE, n, method="cholesky"),
        ),
    }
    for name, (law, peer) in others.items():
        yield variate_race(name, law, peer, count=COUNT // 10)


def excess(ours, peer):
    return float(np.subtract(*in_turns(ours, peer)))


def speed_up(run):
    return float(np.divide(*in_turns(lambda: run(1), lambda: run(2))))


def rows():
    yield from families()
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
        "small draw, 1000 variates, over NumPy",
        lambda: excess(
            lambda: ulam.draw("normal(1, 2)", 1000), lambda: GENERATOR.normal(1, 2, 1000)
        ),
        2e-3,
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
