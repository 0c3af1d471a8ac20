"""Variates against laws from SciPy or in closed form, in the middle and in the far tails."""

import math

import numpy as np
import pytest
from checkers import FALSE_ALARM, assert_frequencies
from scipy import stats

import ulam
from ulam.distributions.reading import FAMILIES, as_distribution


def trapezoid(half_width, d):
    """A mixture of uniforms, by the definition."""
    widths = half_width + d * np.polynomial.legendre.leggauss(400)[0]
    weights = np.polynomial.legendre.leggauss(400)[1] / 2

    class Mixture(stats.rv_continuous):
        def _cdf(self, x):
            return np.clip((x[:, None] + widths) / (2 * widths), 0, 1) @ weights

    return Mixture(a=-half_width - d, b=half_width + d)()


CASES = {
    "normal(1, 2)": stats.norm(1, 2),
    "normal(1e-200, 1e-205)": stats.norm(1e-200, 1e-205),
    "uniform(-1e300, 1e300)": stats.uniform(-1e300, 2e300),
    "exponential(1e30)": stats.expon(scale=1e-30),
    "log_normal(-300, 50)": stats.lognorm(50, scale=math.exp(-300)),
    "log_normal(0, 1e-6)": stats.lognorm(1e-6),
    "gamma(0.002, 1e100)": stats.gamma(0.002, scale=1e100),
    "gamma(0.999)": stats.gamma(0.999),
    "gamma(1, 2)": stats.gamma(1, scale=2),
    "gamma(7.5)": stats.gamma(7.5),
    "gamma(1e18)": stats.norm(1e18, 1e9),
    "student_t(0.1)": stats.t(0.1),
    "student_t(1, 3, 2)": stats.cauchy(3, 2),
    "student_t(5)": stats.t(5),
    "student_t(1e15)": stats.norm(),
    "beta(0.01, 0.02)": stats.beta(0.01, 0.02),
    "beta(0.5, 1e6)": stats.beta(0.5, 1e6),
    "beta(1, 1)": stats.uniform(),
    "beta(1e8, 3)": stats.beta(1e8, 3),
    "triangular(0, 0, 1)": stats.triang(0),
    "triangular(-1, 2, 3)": stats.triang(0.75, -1, 4),
    "arcsine(-2, 5)": stats.arcsine(-2, 7),
    "curvilinear_trapezoid(-1, 1, 0.3)": trapezoid(1, 0.3),
    "curvilinear_trapezoid(-1, 1, 1)": trapezoid(1, 1),
    "truncated_normal(0, 1, 40)": stats.truncnorm(40, np.inf),
    "truncated_normal(1, 2, 0, 1e-3)": stats.truncnorm(-0.5, -0.4995, 1, 2),
    "truncated_normal(0, 1, high=1)": stats.truncnorm(-np.inf, 1),
    "poisson(1e-4)": stats.poisson(1e-4),
    "poisson(3)": stats.poisson(3),
    "poisson(999999)": stats.poisson(999999),
    "poisson(1000001)": stats.poisson(1000001),
    "poisson(1e14)": stats.norm(1e14, 1e7),
    "binomial(1, 0.3)": stats.bernoulli(0.3),
    "binomial(50, 0.999)": stats.binom(50, 0.999),
    "binomial(1e12, 2e-12)": stats.poisson(2),
    "binomial(1e8, 0.9)": stats.binom(10**8, 0.9),
    "discrete([1e-4, 0, 3, 1, 1e-3])": stats.rv_discrete(
        values=(range(5), np.array([1e-4, 0, 3, 1, 1e-3]) / 4.0011)
    )(),
    "quantiles(tan(pi*(u - 0.5)))": stats.cauchy(),
    "density(x^2, 0, 3)": stats.powerlaw(3, scale=3),
    "density(x^-0.9, 0, 1)": stats.powerlaw(0.1),
    "density(1/sqrt(1 - x^2), -1, 1)": stats.arcsine(-1, 2),
    "density(1e-250/(1 + x^2))": stats.cauchy(),
    "density(x^30*exp(-x), 0, inf)": stats.gamma(31),
    "density(exp(-(x - 6563)^2/2))": stats.norm(6563),
    "density(exp(-x), 0, 1e9)": stats.expon(),
    "density((x > 0.123)*(x < 0.7), 0, 1)": stats.uniform(0.123, 0.577),
}
FROZEN = [
    stats.weibull_min(0.3),
    stats.laplace(1, 2),
    stats.pareto(0.5),
    stats.exponnorm(1.5),
    stats.nbinom(3, 0.01),
    stats.randint(-3, 4),
    stats.zipf(2.5),
]
EVERY = [
    *(pytest.param(text, law, id=text) for text, law in CASES.items()),
    *(pytest.param(law, law, id=law.dist.name) for law in FROZEN),
]


def assert_follows(draws, law):
    """χ² over equally likely bins, and a binomial test of each tail at every power of ten."""
    draws, n = np.sort(draws), len(draws)
    tails = 10.0 ** -np.arange(2, math.log10(n) + 2)
    chances = np.concatenate([tails, np.linspace(0, 1, 41)[1:-1], 1 - tails])
    is_slow = getattr(law.dist, "name", "") in ("zipf", "distribution", "Distribution")
    edges = np.quantile(draws[::7], chances[chances > 1e-4]) if is_slow else law.ppf(chances)
    # Draws that round to an edge of the floats are not told apart from those beside them.
    edges = np.unique(edges[(abs(edges) > 1e-200) | (edges == 0) & (draws.dtype.kind == "i")])
    edges = edges[(edges < law.support()[1] * (1 - 1e-13)) & np.isfinite(edges)]
    below, expected = draws.searchsorted(edges, "right"), law.cdf(edges)
    is_bin = np.append(True, np.diff(expected) > 0) & (np.minimum(expected, 1 - expected) * n > 50)
    if is_bin.any():
        counts = np.diff([0, *below[is_bin], n])
        assert_frequencies(counts, np.diff([0, *expected[is_bin], 1]))
    surprise = np.minimum(
        stats.binom.cdf(below, n, expected), stats.binom.sf(below - 1, n, expected)
    )
    assert surprise.min() > FALSE_ALARM / len(edges)


@pytest.mark.parametrize(("given", "law"), EVERY)
def test_variates(given, law):
    assert_follows(ulam.draw(given, 400_000, rng=1), law)


@pytest.mark.slow
@pytest.mark.parametrize(("given", "law"), EVERY)
def test_far_tails(given, law):
    assert_follows(ulam.draw(given, 2 * 10**7, rng=2), law)


def test_every_family_is_among_the_cases():
    assert {text.partition("(")[0] for text in CASES} == set(FAMILIES) - {"multivariate_normal"}


@pytest.mark.parametrize(
    "text", ["normal(1, 2)", "gamma(7.5)", "poisson(3)", "curvilinear_trapezoid(-1, 1, 0.3)"]
)
def test_the_inverse_transform(text):
    draws = ulam.draw(text, 20_000, method="inverse", rng=3)
    assert_follows(draws, CASES[text])
    assert (np.diff(draws[ulam.draw(ulam.Uniform(), 20_000, rng=3).argsort()]) >= 0).all()


@pytest.mark.parametrize(
    ("wrong", "law"),
    [
        (lambda n: ulam.draw("normal(0, 1.015)", n, rng=1), stats.norm()),
        (lambda n: ulam.draw("student_t(50)", n, rng=1), stats.norm()),
        (lambda n: ulam.draw("normal(0, 1)", n, rng=1).clip(-3.6, 3.6), stats.norm()),
        (lambda n: ulam.draw("gamma(7.55)", n, rng=1), stats.gamma(7.5)),
        (lambda n: ulam.draw("binomial(100, 0.03)", n, rng=1), stats.poisson(3)),
        (lambda n: ulam.draw("uniform(-1, 1)", n, rng=1), trapezoid(1, 0.03)),
    ],
)
def test_a_slightly_wrong_sampler_is_rejected(wrong, law):
    with pytest.raises(AssertionError):
        assert_follows(wrong(400_000), law)


@pytest.mark.parametrize("text", ["poisson(1e6)", "binomial(1.2e7, 0.1)"])
def test_the_normal_expansion_of_large_counts(text):
    """Too small an error for any sample to show: each step must fall at the right score."""
    law = as_distribution(text)
    counts = np.round(law.mean + law.sd * np.linspace(-4, 4, 16))
    steps = np.where(
        counts < law.mean, stats.norm.ppf(law.cdf(counts)), stats.norm.isf(law.sf(counts))
    )
    for nudge, expected in ((-2e-8, counts), (2e-8, counts + 1)):
        scores = steps + nudge
        law.from_scores(scores)
        assert (scores == expected).all()


@pytest.mark.parametrize(
    "text", ["triangular(-1, 2, 3)", "student_t(1, 3, 2)", "gamma(0.999)", "density(x^-0.9, 0, 1)"]
)
def test_tabulated_quantiles(text):
    scores = np.linspace(-6, 6, 16_000)
    values = scores.copy()
    as_distribution(text).from_scores(values)
    assert CASES[text].cdf(values) == pytest.approx(stats.norm.cdf(scores), abs=3e-10, rel=0)


def test_correlated_normals():
    sd, correlation = (
        np.array([1e28, 1e-15, 3]),
        np.array([[1, 0.5, 0], [0.5, 1, -0.8], [0, -0.8, 1]]),
    )
    law = ulam.MultivariateNormal(2 * sd, correlation * np.outer(sd, sd))
    white = np.linalg.solve(
        np.linalg.cholesky(correlation), (ulam.draw(law, 200_000, rng=1) / sd - 2).T
    )
    for row in white:
        assert_follows(row, stats.norm())
    assert_follows((white**2).sum(axis=0), stats.chi2(3))
