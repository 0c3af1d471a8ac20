"""Posteriors, bootstraps and propagations keep their shape and correlations as inputs."""

import numpy as np
import pytest
from samples import HUBBLE
from scipy import stats

import ulam

PRIOR = ulam.Gamma(3, scale=2)


def propagate(*arguments, **options):
    return ulam.propagate(*arguments, n=50_000, rng=1, **options)


@pytest.fixture(scope="module")
def posterior():
    """a is gamma, and b − a a unit normal."""
    return ulam.sample(
        lambda x: PRIOR.logpdf(x[0]) - (x[1] - x[0]) ** 2 / 2,
        [4.0, 4.0],
        names=["a", "b"],
        observe={"square": lambda x: (x[1] - x[0]) ** 2},
        rng=1,
    )


def test_a_posterior_keeps_its_shape_and_correlations(posterior):
    result = propagate(["a", "b - a"], posterior)
    assert result["a"].interval(0.9) == pytest.approx(stats.gamma(3, 0, 2).interval(0.9), rel=0.1)
    assert result["b - a"].error == pytest.approx(1, rel=0.06)


def test_an_observed_quantity_stays_with_its_draw(posterior):
    result = propagate(["square", "square - (b - a)^2"], posterior)
    assert result[0].median == pytest.approx(stats.chi2(1).median(), rel=0.15)
    assert result[1].error < 1e-12


def test_a_single_estimate_keeps_its_shape(posterior):
    result = propagate("p", {"p": posterior["a"]})
    assert result.interval(0.9) == pytest.approx(stats.gamma(3, 0, 2).interval(0.9), rel=0.1)


def test_a_single_estimate_can_be_correlated(posterior):
    inputs = {"p": posterior["a"], "q": "0 +- 1"}
    result = propagate(["p", "q"], inputs, correlation={("p", "q"): 0.6})
    assert result.correlation[0, 1] == pytest.approx(0.6, abs=0.015)
    assert result.draws[:, 0].min() > 0


def test_a_single_output_keeps_its_shape():
    output = propagate("exp(x)", {"x": "0 +- 0.5"})[0]
    result = propagate("log(y)", {"y": output})
    assert result.interval(0.95) == pytest.approx((-0.98, 0.98), abs=0.03)


def test_a_single_output_without_a_variance_keeps_its_problem():
    with pytest.warns(ulam.UnreliableResultWarning):
        output = propagate("x", {"x": "t(1)"})[0]
    with pytest.warns(ulam.UnreliableResultWarning, match="input y"):
        result = propagate("y", {"y": output})
    assert result.interval(0.5) == pytest.approx((-1, 1), abs=0.06)


def assert_same_intervals(found, own, tolerance=0.03):
    for level in (0.6827, 0.95):
        ends = own.interval(level)
        assert found.interval(level) == pytest.approx(ends, abs=tolerance * np.ptp(ends))


@pytest.fixture(scope="module")
def decay():
    """Its intervals are lopsided, and that of c meets its bound."""
    x = np.linspace(0, 4, 12)
    y = 4 * np.exp(-x / 2) + 0.3 + np.random.default_rng(3).normal(0, 0.25, 12)
    return ulam.fit("y ~ a*exp(-x/tau) + c", {"x": x, "y": y}, bounds={"c": (0, 9)})


@pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")
@pytest.mark.parametrize("method", ["profile", "jackknife", "bootstrap", "posterior", "compare"])
def test_each_kind_of_error_of_a_fit_keeps_its_intervals_and_bounds(decay, method):
    result = getattr(decay, method)(**({} if method in ("profile", "jackknife") else {"rng": 1}))
    for name in ("tau", "c"):
        for given in (result, result[name]):
            found = propagate(name, {name: given})
            assert_same_intervals(found, result[name])
    assert found.draws.min() >= 0


def test_a_profile_keeps_its_correlations(decay):
    result = propagate(["a", "tau", "c"], decay.profile())
    assert_same_intervals(result["tau"], decay.profile()["tau"])
    assert result.correlation[1, 2] < -0.6


@pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")
@pytest.mark.parametrize("start", [0, 2000, 1.7e9])
def test_a_profile_gives_the_curve_or_a_problem(start):
    u = np.linspace(0, 6, 15)
    y = 1 + 3 * np.exp(-u / 1.5) + np.random.default_rng(3).normal(0, 0.2, 15)
    table, middle = {"x": start + u, "u": u, "y": y}, f"a + b*{start + 3} + 3*exp(-3/tau)"
    profile = ulam.fit("y ~ a + b*x + 3*exp(-u/tau)", table, derive={"m": middle}).profile()
    found = propagate(middle, profile)
    assert [problem.code for problem in found.problems] == ["rounding"] * (start > 1e6)
    if not found.problems:
        assert 0.9 < np.ptp(found.interval()) / np.ptp(profile["m"].interval()) < 1.5
        assert "approximation" in found.notes[0]


def test_predictions_are_jointly_students():
    fit = ulam.fit("log10(v) ~ a + b*m", HUBBLE)
    slope = propagate("(q - p)*1e6", {("p", "q"): fit.predict([17, 17 + 1e-6])})
    assert_same_intervals(slope, fit["b"], 0.015)


def test_several_quantities_of_a_small_bootstrap_keep_both_widths():
    own = ulam.fit("log10(v) ~ a + b*m", HUBBLE).bootstrap(rng=1)
    found = propagate(["a", "b"], own)
    for level in (0.6827, 0.95):
        ratios = [np.ptp(found[n].interval(level)) / np.ptp(own[n].interval(level)) for n in "ab"]
        assert ratios == pytest.approx([1.03, 1.03], abs=0.05)
    assert found.correlation[0, 1] == pytest.approx(own.correlation[0, 1], abs=0.005)


def test_an_open_interval_is_a_problem():
    median = ulam.bootstrap([1.0, 2, 4, 8], "median", rng=1)
    for given in (median, median[0]):
        with pytest.warns(ulam.UnreliableResultWarning, match="input m is open"):
            assert np.isfinite(propagate("m", {"m": given}).draws).all()


def test_unnamed_quantities_are_to_be_named():
    unnamed = propagate(lambda u: [u, 2 * u], {"u": "0 +- 1"})
    with pytest.raises(ulam.InputError, match="Name them"):
        propagate(lambda y: y[0], unnamed)


def test_a_single_median_is_not_drawn_from_its_data():
    median = ulam.bootstrap(np.random.default_rng(1).exponential(size=60), "median", rng=1)[0]
    assert_same_intervals(propagate("m", {"m": median}), median)
