"""Densities, distribution functions, quantiles and moments agree with each other."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import integrate, stats

import ulam
from ulam.distributions.reading import as_distribution
from ulam.functions.function import Function

CLOSED_FORMS = [
    ulam.Normal(1, 2),
    ulam.Uniform(-1, 3),
    ulam.Exponential(2),
    ulam.LogNormal(0.5, 0.4),
    ulam.Gamma(3, 2),
    ulam.StudentT(9, 1, 2),
    ulam.Beta(2, 5),
    ulam.Triangular(0, 1, 4),
    ulam.Arcsine(1, 3),
    ulam.CurvilinearTrapezoid(1, 3, 0.5),
    ulam.TruncatedNormal(1, 2, 0, 4),
]
CUSTOM = [ulam.FromDensity("x^2", (0, 3)), ulam.FromQuantiles("sqrt(-log(1 - u))")]
DISCRETE = [ulam.Poisson(3), ulam.Binomial(9, 0.3), ulam.Discrete([1, 2, 5], [4, 0, 1])]


@pytest.mark.parametrize("law", CLOSED_FORMS + CUSTOM, ids=repr)
def test_a_continuous_law(law):
    p = np.array([1e-4, 0.05, 0.3, 0.6, 0.99])
    x = law.ppf(p)
    assert law.cdf(x) == pytest.approx(p)
    assert law.sf(law.isf(p)) == pytest.approx(p)
    step = 1e-4 * (law.ppf(p * 1.01) - x)
    slope = (law.cdf(x + step) - law.cdf(x - step)) / (2 * step)
    assert law.pdf(x)[1:] == pytest.approx(slope[1:], rel=1e-5)
    assert np.exp(law.logpdf(x)) == pytest.approx(law.pdf(x))
    low, high = law.support
    assert (law.logpdf([low - 1, high + 1]) == -math.inf).all()
    grid = np.linspace(-7, 7, 4001)
    values, weights = law.ppf(stats.norm.cdf(grid)), stats.norm.pdf(grid)
    mean, square = (integrate.trapezoid(values**k * weights, grid) for k in (1, 2))
    assert (law.mean, law.variance) == pytest.approx((mean, square - mean**2), rel=1e-5)
    assert law.moment(2) == pytest.approx(square, rel=1e-5)
    assert np.array_equal(*(ulam.draw(d, 9, rng=1) for d in (law, pickle.loads(pickle.dumps(law)))))


@pytest.mark.parametrize("law", DISCRETE, ids=repr)
def test_a_discrete_law(law):
    k = np.arange(60)
    chances = law.pdf(k)
    assert law.cdf(k) == pytest.approx(chances.cumsum())
    assert law.sf(k) == pytest.approx(1 - chances.cumsum())
    assert (law.mean, law.variance) == pytest.approx((k @ chances, (k - law.mean) ** 2 @ chances))
    assert law.median == law.isf(0.5) == k[chances.cumsum() >= 0.5][0]


@pytest.mark.parametrize(
    "law",
    [
        *CLOSED_FORMS,
        ulam.FromDensity("x^3/(exp(x) - 1)", (0, math.inf)),
        ulam.FromDensity(lambda x: 1.0 if x < 1 else np.exp(1 - x), (0, 4)),
    ],
    ids=repr,
)
def test_a_prior_compiles(law):
    prior = Function(lambda point: law.logpdf(point[0]), ["x"], 1, "the prior").traced()
    assert not prior.notes
    prior.verify(np.linspace(-5, 5, 23)[:, None])


@pytest.mark.parametrize(
    "law",
    [
        ulam.Poisson(3),
        CUSTOM[1],
        as_distribution(stats.laplace()),
        ulam.FromDensity(lambda x: math.exp(-x), (0, 1)),
    ],
    ids=repr,
)
def test_a_prior_that_does_not_compile_is_named(law):
    prior = Function(lambda point: law.logpdf(point[0]), ["x"], 1, "the prior").traced()
    assert repr(law) in prior.obstacle


@pytest.mark.parametrize("units", [(1, 1), (1e-30, 1e30), (1e-30, 1e-30), (1e30, 1e30)])
def test_a_multivariate_prior_compiles_in_any_units(units):
    mean, cov, points = np.array([1, 2]), np.array([[4, 5], [5, 9]]), np.array([[0, 0], [1, 5]])
    law = ulam.MultivariateNormal(mean * units, cov * np.outer(units, units))
    prior = Function(law.logpdf, ["a", "b"], 1, "the prior").traced()
    assert not prior.notes
    expected = stats.multivariate_normal(mean, cov).logpdf(points) - np.log(units).sum()
    assert prior.values(points * np.array(units, float))[:, 0] == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("law", [*CLOSED_FORMS, *DISCRETE], ids=repr)
def test_nan_has_no_probability(law):
    assert np.isnan([law.cdf(math.nan), law.sf(math.nan)]).all()
    assert not law.logpdf(math.nan) > -math.inf


@pytest.mark.parametrize("formula", ["x^2", "x^-0.5", "(x < 1) + (x > 2)", "exp(-50*x)"])
def test_a_densitys_quantiles_invert_its_tails(formula):
    law, p = ulam.FromDensity(formula, (0, 3)), np.random.default_rng(0).random(500)
    assert law.cdf(law.ppf(p)) == pytest.approx(p, abs=1e-13)
    assert law.sf(law.isf(p)) == pytest.approx(p, abs=1e-13)


def test_heavy_tails_have_no_moments():
    for cauchy in (ulam.FromQuantiles("tan(pi*(u - 0.5))"), ulam.FromDensity("1/(1 + x^2)")):
        assert math.isnan(cauchy.mean)
        assert cauchy.sd == math.inf
    assert ulam.FromDensity("x^-2.5", (1, math.inf)).mean == pytest.approx(3)


def test_a_far_truncation_keeps_its_moments():
    law = ulam.TruncatedNormal(0, 1, 1000)
    assert (law.mean - 1000, law.sd) == pytest.approx((1e-3, 1e-3), rel=1e-4)


def test_multivariate_density():
    mean, cov = [1, 2], [[4, 1], [1, 9]]
    expected = stats.multivariate_normal(mean, cov).pdf([[0, 0], [1, 5]])
    assert ulam.MultivariateNormal(mean, cov).pdf([[0, 0], [1, 5]]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "mean", "sd"),
    [
        ("5+-0.5", 5, 0.5),
        ("-5 ± 10%", -5, 0.5),
        ("1e+3 +/- 1e-2", 1000, 0.01),
        ("(6.63 ± 0.12)e-34", 6.63e-34, 0.12e-34),
        ("1.234(20)", 1.234, 0.02),
        ("6.674(15)e-11", 6.674e-11, 0.015e-11),
        ("pi/2 +- 1/sqrt(4)", math.pi / 2, 0.5),
        ("sqrt(4)", 2, 0),
        ("Normal(sd=sqrt(4), mean=1)", 1, 2),
        ("rectangular(-sqrt(3), sqrt(3))", 0, 1),
    ],
)
def test_text(text, mean, sd):
    law = as_distribution(text)
    assert (law.mean, law.sd) == pytest.approx((mean, sd), rel=1e-12, abs=0)


@given(st.text("normal(1,2)+-±%e[]=.x ", max_size=16))
def test_any_text_is_read_or_refused(text):
    try:
        assert as_distribution(text).sd >= 0
    except ulam.InputError as error:
        refusal = str(error)
        assert refusal


@pytest.mark.parametrize("law", [ulam.Normal(1, 2), ulam.Poisson(3), ulam.Normal(1, 0)], ids=repr)
def test_a_histogram_has_the_densitys_scale(law):
    figure = law.plot(ulam.draw(law, 10**5, rng=1))
    (panel,) = figure.axes
    assert panel.patches[0].get_data().values.max() == pytest.approx(
        panel.lines[0].get_ydata().max(), rel=0.08
    )
    pyplot.close(figure)
