"""Ordinary inputs on which fitting tools go wrong."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import HUBBLE, HUBBLE_MODEL, PAIRS, X, Y, codes, decay, decay_data, line

import ulam

SLOPE = (1.977143, 0.039795)


def slopes(fit):
    results = fit, fit.jackknife(), fit.bootstrap(999, rng=1, **PAIRS), fit.bootstrap(999, rng=1)
    return np.array([(r["b"].value, r["b"].error, *r["b"].interval()) for r in results])


@pytest.mark.parametrize("model", ["a + b*x", line])
@pytest.mark.parametrize(
    ("x", "y", "unit", "bounds"),
    [
        (X + 1.7e9, Y, 1, None),
        (X + 1.7e12, Y, 1, None),
        (X, Y + 1e9, 1, None),
        (X, Y * 1e-12, 1e-12, {"a": (-10, 10), "b": (-10, 10)}),
        (X * 1e30, Y * 1e-30, 1e-60, None),
        (X * 1e-30, Y * 1e30, 1e60, None),
        (X, Y * 1e-200, 1e-200, None),
        (X.astype(np.float32), Y, 1, None),
        (X.astype(np.int8), (Y * 10).round().astype(np.uint8), 10, None),
    ],
)
def test_units_offsets_and_types_never_matter(model, x, y, unit, bounds):
    found = slopes(ulam.fit(model, x, y, bounds=bounds)) / unit
    assert found[0, :2] == pytest.approx(SLOPE, abs=1e-6)
    assert found == pytest.approx(slopes(ulam.fit(line, X, Y)), rel=1e-5)


@pytest.mark.parametrize(("x", "y"), [(X + 1.7e9, Y), (X, Y + 1e9)])
def test_offsets_without_a_graph(x, y):
    b = ulam.fit(line, x, y, compile=False)["b"]
    assert (b.value, b.error) == pytest.approx(SLOPE, abs=2e-6)


@given(st.integers(-30, 30), st.integers(-30, 30), st.booleans(), st.booleans())
@settings(max_examples=30)
def test_units_of_a_nonlinear_fit(x_power, y_power, compile, has_start):
    x, y = decay_data()
    units = 10.0 ** np.array([y_power, x_power, y_power])
    p0 = units * [4, 1, 0] if has_start or not compile else None
    fit = ulam.fit(decay, x * units[1], y * units[0], p0=p0, compile=compile)
    plain = ulam.fit(decay, x, y, p0=[4, 1, 0])
    assert fit.values / units == pytest.approx(plain.values, rel=1e-7)
    assert fit.errors / units == pytest.approx(plain.errors, rel=1e-6)
    assert fit.jackknife().errors / units == pytest.approx(plain.jackknife().errors, rel=1e-4)


def test_a_prediction_derived_on_timestamps_keeps_its_error():
    fit = ulam.fit("a + b*x", X + 1.7e9, Y, derive={"middle": "a + b*(1.7e9 + 2.5)"})
    plain = ulam.fit("a + b*x", X, Y, derive={"middle": "a + b*2.5"})
    for method in (lambda f: f, lambda f: f.jackknife(), lambda f: f.bootstrap(rng=1)):
        assert method(fit)["middle"].error == pytest.approx(method(plain)["middle"].error, rel=1e-4)


@pytest.mark.parametrize("compile", [True, False])
def test_a_parameter_at_zero(compile):
    fit = ulam.fit(line, [0, 1, 2], [0, 1, 2], sigma=1, compile=compile)
    assert fit.errors == pytest.approx([0.912871, 0.707107], abs=1e-6)
    assert fit.compare(rng=1).recommended == "covariance"


@pytest.mark.parametrize("sigma", [1, 100])
def test_error_bars_are_never_rescaled(sigma):
    b = ulam.fit(line, X, Y, sigma=sigma)["b"]
    assert b.error == pytest.approx(0.239046 * sigma, rel=2e-6)
    assert b.interval(0.95)[1] - b.value == pytest.approx(1.959964 * b.error)


@pytest.mark.parametrize(
    "y",
    [np.ma.masked_equal(Y, 6.8), [1.1, 2.9, 5.2, None, 9.1, 10.9], pd.Series(Y).mask(X == 3)],
)
@pytest.mark.parametrize("model", ["a + b*x", line])
def test_a_missing_entry_leaves_its_row_out(model, y):
    fit = ulam.fit(model, X, y)
    assert (fit["b"].value, fit["b"].error) == pytest.approx((1.983721, 0.036153), abs=1e-6)
    assert fit.n == 5
    assert "Left out 1 of 6 rows" in str(fit)


def test_nan_is_refused_unless_it_is_to_be_omitted():
    y = np.where(X == 3, np.nan, Y)
    with pytest.raises(ulam.InputError, match="index 3"):
        ulam.fit(line, X, y)
    assert ulam.fit(line, X, y, nan_policy="omit").n == 5


@pytest.mark.parametrize("name", ["e", "lambda", "gamma"])
def test_ordinary_names(name):
    slope = ulam.fit(f"y ~ a + {name}*μ", {"µ": X, "y": Y})[name]
    assert (slope.value, slope.error) == pytest.approx(SLOPE, abs=1e-6)


def test_sigma_of_a_transformed_response():
    with pytest.raises(ulam.InputError, match=r"sigma_of.*'response'.*'v'"):
        ulam.fit(HUBBLE_MODEL, HUBBLE, sigma=0.05)
    as_written = ulam.fit(HUBBLE_MODEL, HUBBLE, sigma=0.05, sigma_of="response")
    carried = ulam.fit(HUBBLE_MODEL, HUBBLE, sigma="0.05*v*log(10)", sigma_of="v")
    assert carried.errors == pytest.approx(as_written.errors)


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("a*b*x", "cannot separate a and b"),
        ("(a + b)*x + c", "cannot separate a and b:"),
        ("exp(a + b)*x + c", "cannot separate a and b:"),
        ("a + b*xx", "cannot separate a, b and xx.*not a column"),
        ("a + b*x + c*(x + 273.15)", "cannot separate a, b and c"),
        (lambda x, a, b, unused: a + b * x, "cannot determine unused"),
    ],
)
def test_parameters_that_the_data_cannot_separate(model, message, compile):
    with pytest.raises(ulam.InputError, match=message):
        ulam.fit(model, X / 7, Y, compile=compile)


def test_a_constant_predictor():
    with pytest.raises(ulam.InputError, match="cannot separate a and b"):
        ulam.fit(line, np.full(6, 0.1), Y)


def test_two_points_need_sigma():
    with pytest.raises(ulam.InputError, match="no degrees of freedom"):
        ulam.fit(line, [0, 1], [1, 3])
    comparison = ulam.fit(line, [0, 1], [1, 3], sigma=0.1).compare(rng=1)
    assert comparison.errors == pytest.approx([0.1, 0.1 * np.sqrt(2)])
    assert "jackknife" not in comparison.methods


@pytest.mark.parametrize("compile", [True, False])
def test_a_best_value_on_a_bound(compile):
    fit = ulam.fit(line, X, Y, bounds={"b": (2.5, None)}, compile=compile)
    assert fit.values == pytest.approx([np.mean(Y - 2.5 * X), 2.5])
    with pytest.warns(ulam.UnreliableResultWarning, match="on a bound"):
        results = fit, fit.jackknife(), fit.bootstrap(999, rng=1), fit.compare(n_resamples=999)
    for result in results:
        assert result["b"].interval()[0] == 2.5 < result["b"].interval()[1]
        assert (result.errors > 0.03).all()
        assert "on its lower bound" in str(result)
    for result in results[:3]:  # A profile keeps the fit's own.
        assert np.sqrt(np.diag(result.covariance)) == pytest.approx(result.errors)
    assert not results[-1].problems


def test_singular_resamples_are_dropped_and_counted():
    result = ulam.fit(line, [1, 2, 3, 4], [12.1, 13.9, 16.2, 17.8]).bootstrap(10**5, rng=1, **PAIRS)
    assert result["b"].error == pytest.approx(0.1325, abs=5 * result["b"].mc_error + 5e-5)
    assert result.n_dropped == pytest.approx(10**5 / 64, abs=200)
    assert f"{result.n_dropped} of 100000" in result.notes[0]


def test_many_failed_refits_are_a_problem():
    with pytest.warns(ulam.UnreliableResultWarning):
        result = ulam.fit(line, [1, 2, 3], [12.1, 13.9, 16.2]).bootstrap(rng=1, **PAIRS)
    assert "failed-refits" in codes(result)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("height", [3e-16, -0.6e-16])
def test_a_spectral_line_without_a_start(height, seed):
    x = np.linspace(6500, 6620, 240)
    truth = {"h": height, "mu": 6563, "s": 1.5, "c": 1e-16}
    y = height * np.exp(-0.5 * ((x - 6563) / 1.5) ** 2) + 1e-16
    y += 5e-18 * np.random.default_rng(seed).normal(size=len(x))
    fit, guided = (ulam.fit("h*exp(-(x - mu)^2/(2*s^2)) + c", x, y, p0=p) for p in (None, truth))
    assert fit.values == pytest.approx(guided.values, rel=1e-6, abs=0)
    assert fit.errors == pytest.approx(guided.errors, rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((line, X, Y), {"sigma": [1, 1, 0, 1, 1, 1]}, "sigma is 0 at index 2"),
        ((line, X, Y), {"sigma": -1}, "sigma is -1 at index 0"),
        ((line, X, Y), {"sigma": np.eye(6)}, "as covariance="),
        ((line, X, Y), {"sigma": [1, 1]}, "'sigma' has 2"),
        ((line, X, Y), {"sigma": "dy"}, "sigma"),
        ((line, X, Y[:5]), {}, "6 rows.*has 5"),
        ((line, [], []), {}, "0 row"),
        ((line, X), {}, r"fit\(model, x, y\)"),
        (("log(y) ~ a + b*x", X, Y - 2), {}, "index 0, where y = -0.9"),
        (("a + b*log(x)", X, Y), {}, "not finite at index 0"),
        (("a*sqrt(x - b)", X, Y), {"p0": [1, 2]}, "not finite at index 0, with a = 1, b = 2"),
        (("z ~ a + b*x", X, Y), {}, "no column 'z'"),
        (("y ~ x", X, Y), {}, "no parameter"),
        (("a + b*x", {"x": X, "y": Y}), {}, "one ~"),
        (("a*e^(b*x)", X, Y), {}, "exp"),
        ((line, X, Y), {"p0": [1]}, "p0 has 1"),
        ((line, X, Y), {"p0": {"B": 1}}, "Did you mean 'b'"),
        ((line, X, Y), {"p0": [1, np.nan]}, "start of b"),
        ((line, X, Y), {"p0": [1, 5], "bounds": {"b": (0, 1)}}, "b = 5 lies outside"),
        ((line, X, Y), {"bounds": {"b": (1, 0)}}, "no room"),
        ((line, X, Y), {"bounds": (0, 1)}, "must be a dict"),
        ((line, X, Y), {"fixed": {"a": 1, "b": 2}}, "Every parameter is fixed"),
        ((line, X, Y), {"derive": {"r": "a/q"}}, "uses 'q'"),
        ((line, X, Y), {"derive": {"a": "b"}}, "taken"),
        ((line, X, Y), {"derive": {"r": "log(-b)"}}, "r is nan"),
        (
            (line, X, Y),
            {"derive": {"r": "sqrt(b - 2)"}, "bounds": {"b": (2, 3)}},
            "no finite slope",
        ),
        ((line, X, Y), {"derive": {"r": max}}, "by name"),
        (("y/sum(y) ~ a + b*x", X, Y), {"sigma": 1, "sigma_of": "y"}, "mixes rows"),
        (("log(y) ~ a + b*x", X, Y), {"sigma": -0.1, "sigma_of": "y"}, "sigma is -0.1 at"),
        ((line, X, Y), {"sigma": 1, "sigma_of": "v"}, "for formulas"),
        ((lambda x, a: (a * x, 1), X, Y), {}, "one array"),
        ((lambda x, a: a * x[0], np.meshgrid(X[:2], X[:3]), Y), {}, "Ravel"),
        ((line, X, Y), {"level": 95}, "0.95 for 95%"),
        ((lambda x, a: a * x[:3], X, Y), {}, r"must return 6.*\(3,\)"),
        ((lambda x, a: None, X, Y), {}, "not None"),
        ((lambda x, a: a * x * 1j, X, Y), {}, "real numbers"),
        ((lambda x, *p: p[0] * x, X, Y), {}, "give p0"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, options, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.fit(*arguments, **options)
