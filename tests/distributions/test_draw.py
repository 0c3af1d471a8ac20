import math
import multiprocessing
import subprocess
import sys

import numpy as np
import pytest
from checkers import assert_frequencies, assert_rate
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import ulam
from ulam.distributions.reading import as_distribution
from ulam.distributions.recipes import UNIFORMS, Stream

KINDS = [
    ulam.Normal(),
    ulam.Gamma(1),
    ulam.Beta(0.5, 2),
    ulam.Poisson(3),
    ulam.TruncatedNormal(0, 1, 1),
    ulam.FromQuantiles("u^2"),
    ulam.MultivariateNormal([0, 1], [[1, 0.5], [0.5, 1]]),
    as_distribution(stats.zipf(2)),
    as_distribution(stats.dirichlet([1, 2])),
]


@settings(max_examples=60)
@given(st.sampled_from(KINDS), st.integers(0, 70_000), st.integers(0, 2**70), st.integers(1, 3))
def test_a_longer_draw_starts_with_the_shorter_on_any_workers(law, size, seed, workers):
    longer = ulam.draw(law, 140_000, rng=seed, workers=workers)
    assert np.array_equal(ulam.draw(law, size, rng=seed, workers=1), longer[:size])


def assert_independent(u, v):
    assert_frequencies(np.histogram2d(u, v, 16, [(0, 1)] * 2)[0].ravel(), np.ones(256))


def uniforms(stream):
    out = np.empty(2**16)
    UNIFORMS.fill(stream, out)
    return out


def test_neighbouring_seeds_streams_and_blocks_are_independent():
    assert_independent(*(ulam.draw("uniform(0, 1)", 2**16, rng=seed) for seed in (7, 8)))
    for other in (Stream(6), Stream(5, 1), Stream(5).part(1), Stream(5, 0, 2**16)):
        assert_independent(uniforms(Stream(5)), uniforms(other))
    with pytest.raises(AssertionError):
        assert_independent(uniforms(Stream(5)), uniforms(Stream(5).part(0)))


@pytest.mark.parametrize("law", [ulam.Normal(), ulam.Gamma(1), ulam.Beta(1, 1), ulam.StudentT(3)])
def test_neighbouring_variates_are_independent(law):
    u = law.cdf(ulam.draw(law, (2**15, 32), rng=1))
    for lag in (1, 8, 16):  # The next lane, a pair's other half, and the next batch.
        assert_independent(u[:, 0], u[:, lag])


def send_a_draw(pipe):
    pipe.send(ulam.draw("normal(0, 1)", 300_000)[-1])


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_workers_draw_differently():
    ulam.draw("normal(0, 1)", 300_000)
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    for _ in range(2):
        child = context.Process(target=send_a_draw, args=(theirs,))
        child.start()
        child.join(30)
        assert child.exitcode == 0
    assert ours.recv() != ours.recv()


def test_shapes_and_types():
    assert ulam.draw("normal(0, 1)", (2, 3)).shape == (2, 3)
    assert ulam.draw(stats.multivariate_normal([0, 0]), 1e2).shape == (100, 2)
    assert ulam.draw(ulam.Discrete([1, 1]), 5).dtype == np.int64
    assert set(ulam.draw(ulam.Discrete([1, 0, 1], [0.5, 1, 2]), 100, rng=1)) == {0.5, 2}
    for text, only in {"5 +- 0": 5, "poisson(0)": 0, "binomial(7, 1)": 7}.items():
        assert set(ulam.draw(text, 20)) == {only}


def test_box_muller_is_the_textbook_transform():
    u, v = 1 - math.exp(-2), 1 / 12
    assert ulam.box_muller(u, v) == pytest.approx((math.sqrt(3), 1))
    pairs = ulam.draw("uniform(0, 1)", 16, rng=1).reshape(2, 8)
    expected = 1 + 2 * np.ravel(ulam.box_muller(1 - pairs[0], pairs[1]))
    assert ulam.draw("normal(1, 2)", 16, method="box-muller", rng=1) == pytest.approx(expected)


def test_the_gaussian_of_mean_1_and_variance_2():
    law, reach = ulam.Normal(1, math.sqrt(2)), 7
    wide = ulam.draw(ulam.Uniform(-reach, reach), (2, 500), rng=1)
    mapped = 1 + law.sd * np.ravel(ulam.box_muller(*(wide + reach) / (2 * reach)))
    for draws in (ulam.draw(law, 1000, method="box-muller", rng=2), mapped):
        assert stats.kstest(draws, stats.norm(1, math.sqrt(2)).cdf).pvalue > 1e-6


def test_two_distant_peaks_get_equal_shares():
    law = ulam.FromDensity(lambda x: np.exp(-((abs(x) - 20) ** 2) / 2), (-30, 30))
    draws = ulam.draw(law, 200_000, rng=1)
    assert_rate(draws < 0, 0.5)
    assert stats.kstest(abs(draws), stats.norm(20).cdf).pvalue > 1e-6


def test_functions_that_cannot_be_traced():
    law = ulam.FromDensity(lambda x: 1 / math.cosh(x))  # It overflows far out.
    assert law.sd == pytest.approx(math.pi / 2)
    quantiles = ulam.FromQuantiles(lambda u: -math.log(1 - u))
    expected = ulam.draw(ulam.Exponential(), 1000, method="inverse", rng=1)
    assert ulam.draw(quantiles, 1000, rng=1) == pytest.approx(expected)
    by_scipy = ulam.FromQuantiles(stats.expon.ppf, vectorized=True)
    assert ulam.draw(by_scipy, 1000, rng=1) == pytest.approx(expected)


def test_a_density_survives_its_own_rounding():
    for planck in ("x^3/(exp(x) - 1)", lambda x: x**3 / (math.exp(x) - 1)):
        assert ulam.FromDensity(planck, (0, math.inf)).mean == pytest.approx(3.8322294961)
    assert ulam.FromDensity("0.09 - x*x/100*100", (-0.3, 0.3)).variance == pytest.approx(0.018)


def test_scipy_families_of_the_users_own():
    class Ramp(stats.rv_continuous):
        def _pdf(self, x):
            return 2 * x

    assert ulam.draw(Ramp(a=0, b=1)(), 10**5, rng=1).mean() == pytest.approx(2 / 3, abs=0.004)
    listed = stats.rv_discrete(values=([1, 5], [0.5, 0.5]))(loc=1)
    assert set(ulam.draw(listed, 100, rng=1)) == {2, 6}


def test_scipys_random_variables():
    expected = ulam.draw("normal(1, 2)", 100, rng=1)
    assert ulam.draw(stats.Normal(mu=1, sigma=2), 100, rng=1) == pytest.approx(expected)


def test_a_distribution_loads_no_compiler_and_no_scipy():
    script = (
        "import sys, ulam; ulam.Gamma(2).sd, ulam.Uniform(), ulam.FromDensity; print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not {"numba", "scipy", "pandas"} & set(loaded.stdout.split())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ulam.Normal(0, -1), "sd must be finite and not negative, not -1"),
        (lambda: ulam.Normal("a"), "mean must be a finite number"),
        (lambda: ulam.Uniform(1, 1), "low must be below high"),
        (lambda: ulam.Triangular(0, 2, 1), "mode must lie between"),
        (lambda: ulam.CurvilinearTrapezoid(0, 1, 0.6), "at most half"),
        (lambda: ulam.Binomial(2.5, 0.5), "whole number"),
        (lambda: ulam.Discrete([1, -1]), "weight 1 is negative"),
        (lambda: ulam.Discrete([1, np.nan]), r"entry \[1\]"),
        (lambda: ulam.MultivariateNormal([0, 0], [[1e-10, 2e-10], [2e-10, 1e-10]]), "tion of 2,"),
        (lambda: ulam.MultivariateNormal([0, 0], [[1, 0.5], [0.1, 1]]), "not symmetric"),
        (lambda: ulam.MultivariateNormal([0, 0], [[0, 0.5], [0.5, 1]]), "outside ±1"),
        (lambda: ulam.MultivariateNormal([0] * 3, 1.9 * np.eye(3) - 0.9), "semi-definite"),
        (lambda: ulam.MultivariateNormal([0], [[-1]]), "negative variance"),
        (lambda: ulam.FromDensity("sin(x)", (0, 5)), "density is -0.* at x = [34]"),
        (lambda: ulam.FromDensity("sqrt(x)", (-1, 1)), "density is nan"),
        (lambda: ulam.FromDensity("1/(exp(x) - 1)", (0, 1)), "density is inf"),
        (lambda: ulam.FromDensity("1/x", (0, 1)), "no integral"),
        (lambda: ulam.FromDensity("1/x", (1, np.inf)), "too slowly"),
        (lambda: ulam.FromDensity("0*x", (0, 1)), "is 0 wherever"),
        (lambda: ulam.FromDensity("a*x", (0, 1)), "one variable"),
        (lambda: ulam.FromQuantiles("-log(u)"), "never decreases"),
        (lambda: ulam.FromQuantiles("log(u - 0.5)"), "gives nan"),
        (lambda: ulam.draw("nromal(0, 1)", 1), "Did you mean 'normal'"),
        (lambda: ulam.draw("normal", 1), r"normal\(mean, sd\)"),
        (lambda: ulam.draw("exp(2)", 1), r"exponential\(rate\)"),
        (lambda: ulam.MultivariateNormal([0], [[1]]).logpdf([0, 1]), "last axis"),
        (lambda: ulam.draw("gamma()", 1), r"gamma\(shape, scale\)"),
        (lambda: ulam.draw("normal(__import__('os'), 1)", 1), "not allowed"),
        (lambda: ulam.draw("1 +- 2 +- 3", 1), "more than one"),
        (lambda: ulam.draw([1, 2], 1), "not a distribution"),
        (lambda: ulam.draw(ulam.Normal, 1), "its parameters"),
        (lambda: ulam.draw(stats.norm(0, -1), 1), "out of range"),
        (lambda: ulam.draw(stats.norm([0, 1]), 1), "arrays"),
        (lambda: ulam.draw("normal(0, 1)", -1), "whole number"),
        (lambda: ulam.draw("normal(0, 1)", 10**15), "GB of memory"),
        (lambda: ulam.draw("gamma(2)", 1, method="box-muller"), "normal variates"),
        (lambda: ulam.box_muller([-0.5], [0.5]), r"\(U \+ R\)"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ulam.InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("text", "sd"),
    [("1.234(5)", 0.005), ("1.2(345)e3", 34_500), ("12(3)", 3), (f"0.{'0' * 309}5(1)", 1e-310)],
    ids=lambda value: str(value)[:12],
)
def test_an_error_in_brackets_counts_in_the_last_places(text, sd):
    assert as_distribution(text).sd == sd
