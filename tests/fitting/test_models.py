"""Whatever a model is and does, the fit reflects its true behaviour."""

import functools
import math
import pickle
import threading

import numba
import numpy as np
import pandas as pd
import pytest
from samples import PAIRS, X, Y, codes, decay, decay_data, line
from scipy import integrate, optimize, special, stats

import ulam

SCRATCH = np.empty(40)


def with_math(x, a, tau, c):
    return [a * math.exp(-t / tau) + c for t in x]


def mutating(x, a, tau, c):
    x *= -1
    return a * np.exp(x / tau) + c


def with_scratch(x, a, tau, c):
    np.divide(-x, tau, out=SCRATCH)
    np.exp(SCRATCH, out=SCRATCH)
    return np.add(a * SCRATCH, c, out=SCRATCH)


def catching(x, a, tau, c):
    try:
        return decay(x, a, float(tau), c)
    except Exception:
        return a + tau * x + c * x * x


def with_ode(x, a, tau, c):
    return integrate.odeint(lambda y, t: -y / tau, a, x, rtol=1e-11, atol=1e-12) + c


def guarded(x, a, tau, c):
    if tau <= 0:
        raise ValueError("tau must be positive")
    return decay(x, a, tau, c)


class Instrument:
    gain = 2.0

    def response(self, x, a, tau, c):
        return decay(x, a, tau, c) * self.gain / 2


DECAYS = {
    "math.exp": with_math,
    "mutating": mutating,
    "scratch": with_scratch,
    "catching": catching,
    "ode": with_ode,
    "guarded": guarded,
    "method": Instrument().response,
    "partial": functools.partial(lambda x, a, tau, c, *, k: k * decay(x, a, tau, c), k=1),
    "numba": numba.njit(decay),
    "interp": lambda x, a, tau, c: np.interp(x, x, decay(x, a, tau, c)),
    "logpdf": lambda x, a, tau, c: (
        c + a * np.exp(stats.norm.logpdf(np.sqrt(2 * x / tau))) * math.sqrt(2 * math.pi)
    ),
    "first row": lambda x, a, tau, c: decay(x - x[0], a, tau, c),
    "normalised": lambda x, a, tau, c: a * np.exp(-x / tau) / np.exp(-x / tau)[0] + c,
    "formula": "a*exp(-x/tau) + c",
}


def summary(fit):
    results = fit, fit.jackknife(), fit.bootstrap(400, rng=1, workers=2, **PAIRS)
    return np.array([[result.values, result.errors] for result in results])


@pytest.mark.parametrize("model", DECAYS.values(), ids=DECAYS)
def test_every_way_of_writing_a_model_gives_one_answer(model):
    x, y = decay_data()
    found, expected = (summary(ulam.fit(m, x, y, p0=[4, 1.5, 0])) for m in (model, decay))
    assert found == pytest.approx(expected, rel=1e-4)
    assert (x == decay_data()[0]).all()


def test_weighted_fit_agrees_with_scipy():
    x, y = decay_data()
    sigma = 0.08 + 0.01 * x
    fit = ulam.fit(decay, x, y, sigma=sigma, p0=[4, 1, 0])
    values, covariance = optimize.curve_fit(decay, x, y, [4, 1, 0], sigma, absolute_sigma=True)
    assert fit.values == pytest.approx(values, rel=1e-6)
    assert fit.covariance == pytest.approx(covariance, rel=1e-4)
    assert fit.residuals == pytest.approx(y - decay(x, *fit.values))
    assert fit.p_value == pytest.approx(stats.chi2.sf(np.sum((fit.residuals / sigma) ** 2), 37))


def test_a_bessel_model():
    def bessel(x, a, k):
        return a * special.jv(0, k * x)

    x = np.linspace(0, 10, 50)
    y = bessel(x, 3, 1.1) + 0.1 * np.random.default_rng(0).normal(size=50)
    found, plain = (summary(ulam.fit(bessel, x, y, p0=[2, 1], compile=c)) for c in (True, False))
    assert found[0, 0] == pytest.approx(optimize.curve_fit(bessel, x, y, [2, 1])[0], rel=1e-6)
    assert found == pytest.approx(plain, rel=1e-5)


def test_changed_data_is_seen_by_a_new_fit_and_not_by_an_old_one():
    template = X.copy()

    def model(x, a, k):
        return a + np.exp(k) * template

    first = ulam.fit(model, X, Y, p0=[1, 1])
    before = first.bootstrap(rng=1).errors
    template *= 2
    assert np.exp(ulam.fit(model, X, Y, p0=[1, 1])["k"].value) == pytest.approx(1.977143 / 2)
    assert (first.bootstrap(rng=1).errors == before).all()


def test_an_opaque_model_that_changed_since_its_fit_is_refused():
    gain = [1.0]
    fit = ulam.fit(lambda x, a, b: gain[0] * line(x, a, b), X, Y, compile=False)
    gain[0] = 2.0
    with pytest.raises(ulam.InputError, match="fit again"):
        fit.bootstrap()


def test_a_random_model_is_never_frozen_into_a_sound_fit():
    generator = np.random.default_rng(0)
    with pytest.raises((ulam.UnreliableResultWarning, ulam.InputError), match="random numbers"):
        ulam.fit(lambda x, a, b: a + b * x + generator.normal(size=6), X, Y)


def test_a_graph_that_fails_only_where_refits_go_gives_way_to_the_function():
    def stepped(x, a, b):
        is_beyond = isinstance(b, float) and b > 2.1
        return a + (2.1 + 3 * (b - 2.1) if is_beyond else b) * x

    traced, plain = (ulam.fit(stepped, X, Y, compile=c) for c in (True, False))
    traced, plain = (fit.bootstrap(999, rng=1, **PAIRS) for fit in (traced, plain))
    assert traced.replicates == pytest.approx(plain.replicates, abs=1e-4)
    assert "plain Python" in traced.notes[0]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("compile", [True, False])
def test_an_exception_in_a_refit_reaches_the_user_as_itself(error, compile):
    def fussy(x, a, b):
        if b < 1.85:
            raise error("too shallow")
        return line(x, a, b)

    with pytest.raises(error, match="too shallow") as caught:
        ulam.fit(fussy, X, Y, p0=[1, 2], compile=compile).bootstrap(rng=1, **PAIRS)
    assert error is KeyboardInterrupt or "b = 1." in caught.value.__notes__[0]


def test_an_exception_at_the_start_has_the_point():
    with pytest.raises(ValueError, match="positive") as caught:
        ulam.fit(guarded, *decay_data(), p0=[4, -1, 0])
    assert caught.value.__notes__ == ["Raised by the model at a = 4, tau = -1, c = 0."]


def test_the_users_code_sees_one_thread_and_the_whole_of_x():
    seen = set()

    def watching(x, a, b):
        seen.add((threading.get_ident(), x.tobytes()))
        return line(x, float(a), b)

    ulam.fit(watching, X, Y).compare(n_resamples=3000, rng=1, workers=4)
    assert seen == {(threading.get_ident(), X.tobytes())}


U, V = np.random.default_rng(0).normal(size=(2, 12))


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (lambda x, a, b: a * x[0] + b * x[1], (U, V)),
        (lambda x, a, b: a * x[0] + b * x[1], np.array([U, V])),
        (lambda x, a, b: x @ np.array([a, b]), np.column_stack([U, V])),
        (lambda x, a, b: a * x["u"] + b * x["v"], pd.DataFrame({"u": U, "v": V})),
    ],
)
def test_several_predictors(model, x):
    y = np.ma.masked_array(2 * U - V + 0.1 * np.sin(np.arange(12)), np.arange(12) == 4)
    expected = ulam.fit("y ~ a*u + b*v", {"u": U, "v": V, "y": y})
    assert ulam.fit(model, x, y).values == pytest.approx(expected.values)


def test_signatures():
    assert ulam.fit(lambda x, *p: p[0] + p[1] * x, X, Y, p0=[0, 0]).names == ["p0", "p1"]
    assert ulam.fit(lambda x, b, a=1.0: a + b * x, X, Y, p0=[0]).names == ["b"]
    assert ulam.fit(lambda x, b, a=1.0: a + b * x, X, Y).names == ["b", "a"]


def test_fixed_and_derived_quantities():
    x, y = decay_data()
    derive = {"half_life": "tau*log(2)", "rate": lambda half_life: math.log(2) / float(half_life)}
    fit = ulam.fit(decay, x, y, fixed={"c": 1}, derive=derive)
    assert fit.names == ["a", "tau", "c", "half_life", "rate"]
    assert fit.values[:2] == pytest.approx(ulam.fit("a*exp(-x/tau)", x, y - 1).values)
    assert fit["rate"].error == pytest.approx(fit["tau"].error / fit["tau"].value ** 2)
    for result in (fit, fit.jackknife(), bootstrap := fit.bootstrap(rng=1)):
        assert (result["c"].value, result["c"].error, result["c"].remark) == (1, 0, "fixed")
        assert result["half_life"].error == pytest.approx(result["tau"].error * math.log(2))
    assert bootstrap.replicates[:, 4] == pytest.approx(1 / bootstrap.replicates[:, 1])


def test_a_quantity_undefined_in_some_replicates_spoils_no_other():
    plain = ulam.fit(line, X, Y).bootstrap(rng=1)
    with pytest.warns(ulam.UnreliableResultWarning):
        result = ulam.fit(line, X, Y, derive={"root": "sqrt(a - 1)"}).bootstrap(rng=1)
    assert codes(result) == ["undefined-replicates"]
    assert result.errors[:2] == pytest.approx(plain.errors)
    assert result["root"].error == pytest.approx(np.nanstd(result.replicates[:, 2], ddof=1))


@pytest.mark.parametrize("columns", [("T", "V"), ("t (s)", "v [mV]"), ("t/s", "V/µV")])
def test_columns_answer_to_their_names_and_the_fit_says_which(columns):
    fit = ulam.fit("v = a + b*t", dict(zip(columns, (X, Y), strict=True)))
    assert fit["b"].value == pytest.approx(1.977143)
    assert f"t = {columns[0]!r}" in str(fit)


def test_a_name_with_a_start_is_a_parameter_even_beside_such_a_column():
    fit = ulam.fit("y ~ A + b*x", {"x": X, "y": Y, "a": Y, "b": X}, p0={"b": 1})
    assert fit.names == ["A", "b"]


@pytest.mark.parametrize("model", ["a*exp(-x/tau) + c", decay])
def test_a_fit_can_be_sent_to_another_process(model):
    fit = ulam.fit(model, *decay_data(), derive={"rate": "1/tau"})
    assert (pickle.loads(pickle.dumps(fit)).jackknife().errors == fit.jackknife().errors).all()


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(
    "model", [lambda x, a: a * (x - x[0] + Y), lambda x, a: np.cumsum(a * (x + 1))]
)
def test_a_gap_in_y_leaves_x_whole(model, compile):
    y = np.ma.masked_array(model(X, 2.0) + 1e-6 * np.sin(X), [1, 0, 0, 1, 0, 0])
    comparison = ulam.fit(model, X, y, compile=compile).compare(n_resamples=999, rng=1)
    assert (comparison.n, comparison.value) == (4, pytest.approx(2, abs=1e-6))


def test_only_the_columns_that_a_function_reads_matter():
    frame = pd.DataFrame({"x": X, "dy": 1.0, "gappy": np.nan, "text": "a"})
    fit = ulam.fit(lambda t, a, b: a + b * t.x, frame, Y, sigma="dy")
    assert (fit.n, fit["b"].error) == (6, pytest.approx(0.239046, abs=1e-6))


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({"p0": [1, 1], "fixed": {"a": 1}}, "a b"),
        ({"p0": {"b": 1}}, "a b"),
        ({"p0": {"power": 1}}, "a b power"),
        ({}, "a b power"),
    ],
)
def test_defaults_stand_unless_they_are_given_a_start(options, names):
    def model(x, a, b, logarithm=False, power=1.0):
        assert logarithm is False
        return a + b * x**power

    assert ulam.fit(model, X, Y, **options).names == names.split()


def test_writing_to_a_slice_is_caught_even_where_the_start_hides_it():
    def model(x, a, c):
        y = a * x
        tail = y[3:]
        tail += c
        return y

    expected = ulam.fit("a*x + c*(x >= 3)", X, Y).values
    assert ulam.fit(model, X, Y, p0=[1, 0]).values == pytest.approx(expected)


def test_a_loop_over_rows_is_not_traced():
    def smoothed(x, a):
        y = a * x
        for row in range(1, len(x)):
            y[row] += 0.5 * y[row - 1]
        return y

    x = np.linspace(0, 1, 2000)
    fit = ulam.fit(
        smoothed, x, smoothed(x, 2.0) + np.random.default_rng(0).normal(size=2000), p0=[1]
    )
    assert "entry by entry" in fit.notes[0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "model",
    [
        lambda x, a, b, k: a + b * np.maximum(x - k, 0),
        lambda x, a, b, k: 9 * special.voigt_profile(x - k, a / 2, b / 2),
        lambda x, a, b, k: np.float32(a + b * np.sin(x - k)),
    ],
)
def test_the_jackknife_settles_despite_kinks_and_rough_derivatives(model, seed):
    x = np.linspace(0, 10, 41)
    y = model(x, 1.0, 1.0, 5.0) + np.random.default_rng(seed).normal(0, 0.1, 41)
    fit = ulam.fit(model, x, y, p0=[1, 1, 5])
    assert np.log(fit.jackknife().errors / fit.errors) == pytest.approx(0, abs=1.2)
