"""Random variates, against NumPy with its fastest generator."""

import importlib.util

import numpy as np
from scipy import stats

import ulam
from benchmarks.speed.races import Limit, Race, in_turns

COUNT = 10**7
GENERATOR = np.random.Generator(np.random.SFC64(1))
WEIGHTS = np.arange(1, 101) / 5050
COVARIANCE = [[1, 0.5, 0.2], [0.5, 2, 0.3], [0.2, 0.3, 3]]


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


def rows():
    yield from families()
    yield Limit(
        "small draw, 1000 variates, over NumPy",
        lambda: excess(
            lambda: ulam.draw("normal(1, 2)", 1000), lambda: GENERATOR.normal(1, 2, 1000)
        ),
        2e-3,
    )
