"""Each scheme and interval of a fit's bootstrap, against what is known of it exactly."""

import numpy as np
import pytest
from samples import X, Y, codes, decay, decay_data, line
from scipy import optimize, stats

import ulam
from ulam.engine.seeds import key_of
from ulam.fitting.schemes import scheme_for

pytestmark = pytest.mark.filterwarnings("ignore:Neighbouring residuals")

SCHEMES = ["pairs", "residual", "wild", "parametric"]


def test_the_spread_of_each_scheme_for_a_line():
    x, y = decay_data(12)
    design = np.column_stack([np.ones(12), x])
    responses = np.linalg.pinv(design)
    residuals = y - design @ responses @ y
    restored = residuals / np.sqrt(1 - np.diag(design @ responses))
    noises = {
        "wild": np.abs(restored),
        "residual": restored.std(),
        "parametric": np.sqrt(residuals @ residuals / 10),
    }
    for scheme, noise in noises.items():
        b = ulam.fit(line, x, y).bootstrap(10**5, scheme=scheme, rng=1)["b"]
        assert b.error == pytest.approx(np.linalg.norm(responses[1] * noise), abs=5 * b.mc_error)
        assert b.bias == pytest.approx(0, abs=5 * b.error / 10**2.5)


def test_parametric_replicates_of_a_line_are_normal():
    fit = ulam.fit(line, X, Y, sigma=0.1 + X / 20)
    slopes = fit.bootstrap(10**5, scheme="parametric", rng=1).replicates[:, 1]
    assert stats.kstest(slopes, stats.norm(fit["b"].value, fit["b"].error).cdf).pvalue > 1e-6


@pytest.mark.parametrize("interval", ["auto", "studentized"])
def test_the_parametric_scheme_recovers_students_interval(interval):
    fit = ulam.fit(line, X, Y, derive={"twice": "2*b"})
    result = fit.bootstrap(10**5, scheme="parametric", interval=interval, rng=1)
    for found, exact in zip(result, fit, strict=True):
        assert found.interval(0.95) == pytest.approx(exact.interval(0.95), abs=0.12 * exact.error)


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("scheme", SCHEMES[1:])
def test_refits_of_new_residuals_reach_the_careful_optimum(scheme, compile):
    x, y = decay_data(101, 0.3)
    sigma = 0.25 + x / 100
    fit = ulam.fit(decay, x, y, sigma=sigma, p0=[5, 2, 1], compile=compile)
    replicates = fit.bootstrap(400, scheme=scheme, rng=1).replicates
    drawing = scheme_for(scheme, fit.fitted, key_of(1))
    noise = drawing.typical * drawing.draw(key_of(1), range(8)).residuals[0]
    for replicate, residuals in zip(replicates, noise.T, strict=False):
        resample = decay(x, *fit.values) + sigma * residuals
        careful = optimize.curve_fit(decay, x, resample, fit.values, sigma, xtol=1e-13, ftol=1e-13)
        assert (replicate - careful[0]) / fit.errors == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("interval", ["auto", "percentile", "basic", "bca", "studentized"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_all_agree_with_the_covariance_on_ample_data(scheme, interval):
    fit = ulam.fit(decay, *decay_data(600), p0=[5, 2, 1], derive={"rate": "1/tau"})
    result = fit.bootstrap(2000, scheme=scheme, interval=interval, rng=1)
    for name in ("tau", "c", "rate"):
        assert result[name].interval() == pytest.approx(
            fit[name].interval(), abs=0.25 * fit[name].error
        )


@pytest.mark.parametrize("interval", ["percentile", "basic", "bca"])
def test_a_fitted_constant_is_the_mean(interval):
    y = np.random.default_rng(0).exponential(size=15)
    found = ulam.fit("y ~ a", {"y": y}).bootstrap(scheme="pairs", interval=interval, rng=1)
    assert found.interval() == pytest.approx(ulam.bootstrap(y, interval=interval, rng=1).interval())


@pytest.mark.parametrize("model", ["a + b*x", "a + exp(b)*x"])
def test_the_studentized_error_is_the_sandwich(model):
    x, y = decay_data(12)
    design, y = np.column_stack([np.ones(12), x]), -y
    responses = np.linalg.pinv(design)
    hc3 = np.linalg.norm(
        responses[0] * (y - design @ responses @ y) / (1 - np.diag(design @ responses))
    )
    result = ulam.fit(model, x, y, p0=[0, 0]).bootstrap(99, interval="studentized", rng=1)
    assert result["a"].interval_rule.rule.error == pytest.approx(hc3, rel=1e-6)


@pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")
@pytest.mark.parametrize(
    ("sigma", "scheme", "recommended"),
    [(None, "wild", "bootstrap"), (0.17, "parametric", "covariance"), (0.09, "wild", "bootstrap")],
)
def test_error_bars_are_relied_on_only_if_the_scatter_agrees(sigma, scheme, recommended):
    comparison = ulam.fit(line, X, Y, sigma=sigma).compare(rng=1)
    assert (comparison.methods["bootstrap"].scheme, comparison.recommended) == (scheme, recommended)


def test_error_bars_that_are_too_small_stay_a_problem_for_the_scheme_that_uses_them():
    with pytest.warns(ulam.UnreliableResultWarning):
        assert codes(ulam.fit(line, X, Y, sigma=0.01).bootstrap(scheme="parametric")) == [
            "poor-fit"
        ]


@pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")
def test_a_few_runaway_refits_do_not_set_the_error():
    x = np.linspace(0, 10, 30)
    y = np.exp(-x / 2) + 1 + np.random.default_rng(0).normal(0, 0.15, 30)
    fit = ulam.fit(decay, x, y, p0=[1, 2, 1], sigma=0.15)
    result = fit.bootstrap(scheme="pairs", rng=1)
    assert result.replicates[:, 0].std() > 10 * fit["a"].error
    assert result["a"].error < 3 * fit["a"].error
    assert "long tail" in " ".join(result.notes)
    assert fit.compare(rng=1).recommended == "profile"
