"""Fits with no start: the best optimum, in its usual form, or a problem that says why not."""

import subprocess
import sys

import nist
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import codes, decay, decay_data
from scipy import integrate, optimize

import ulam
from ulam.engine.linalg import tall_factor

X = np.linspace(0, 10, 200)
BOTH_TIERS = pytest.mark.parametrize("compile", [True, False], ids=["traced", "opaque"])


def noisy(y, size=0.02, seed=0):
    return y + size * np.random.default_rng(seed).normal(size=len(y))


def bell(x, centre, width):
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


def assert_near(fit, truth):
    assert np.abs((fit.values - truth) / fit.errors).max() < 4.5


@pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")
@pytest.mark.parametrize("compile", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_nist(reference_data, compile):
    for name, problem in nist.problems(reference_data, "nonlinear").items():
        if not compile and len(problem["parameters"]) > 5:  # These take seconds each.
            continue
        table = nist.columns(reference_data, problem)
        fit = ulam.fit(nist.formula(problem), table, compile=compile)
        found = np.array([fit[parameter].value for parameter in problem["parameters"]])
        if name == "ENSO":  # NIST lists the longer period first.
            found = found[[0, 1, 2, 6, 7, 8, 3, 4, 5]]
        assert nist.digits(found, problem["certified_values"]) > 6, name
        assert "rival-optimum" not in codes(fit), name


@given(st.integers(-30, 30), st.integers(-30, 30), st.sampled_from([0, 6563]), st.integers(0, 99))
@settings(max_examples=8)
def test_two_peaks_in_any_units(x_power, y_power, offset, seed):
    across, up = 10.0**x_power, 10.0**y_power
    y = noisy(2 - bell(X, 3, 0.2) - 0.5 * bell(X, 7, 0.6), seed=seed)
    model = "c + a*exp(-(x - m)^2/(2*s^2)) + b*exp(-(x - n)^2/(2*t^2))"
    fit = ulam.fit(model, (X + offset) * across, y * up)
    truth = np.array([2, -1, offset + 3, 0.2, -0.5, offset + 7, 0.6])
    assert_near(fit, truth * [up, up, across, across, up, across, across])


@BOTH_TIERS
@pytest.mark.parametrize(
    ("model", "y", "truth"),
    [
        ("a*sin(w*x + p)", -2 * np.sin(-41 * X + 2.5), [2, 41, -2.5]),
        ("a*cos(2*pi*x/T - p)", -2 * np.cos(2 * np.pi * X / 0.7 - 1), [2, 0.7, 1 - np.pi]),
        ("a*sin(w*(x - t))", 2 * np.sin(5 * (X - 4)), [2, 5, 4 - 6 * np.pi / 5]),
        ("a*sin(radians(w*x + p))", np.sin(3 * X + 1.5 * np.pi), [1, np.degrees(3), -90]),
        (
            "a*sin(w*x + p) + b*sin(v*x + q)",
            np.sin(31 * X + 1) + 2 * np.sin(30 * X - 2),
            [2, 30, -2, 1, 31, 1],
        ),
        ("a*tanh((x - m)/s)", np.tanh(4 - X), [-1, 4, 1]),
        ("a*exp(-x/s) + b*exp(-x/t)", np.exp(-X / 4) + 2 * np.exp(-X / 0.3), [2, 0.3, 1, 4]),
    ],
)
def test_the_usual_one_of_equal_curves(model, y, truth, compile):
    assert_near(ulam.fit(model, X, noisy(y), compile=compile), truth)


@pytest.mark.parametrize("seed", range(3))
def test_the_lowest_alias_on_a_grid_that_misses_zero(seed):
    x = 1e3 * (X[:60] + 0.013)
    fit = ulam.fit("a*sin(w*x + p)", x, noisy(np.sin(0.02 * x + 1), seed=seed), compile=False)
    assert_near(fit, [1, 0.02, 1])


def test_bounds_and_a_partial_start_overrule_the_conventions():
    y = noisy(bell(X, 3, 0.3) + 2 * bell(X, 7, 0.3))
    model = "a*exp(-0.5*((x - m)/s)^2) + b*exp(-0.5*((x - n)/s)^2)"
    assert_near(ulam.fit(model, X, y, p0={"m": 7.1}), [2, 7, 0.3, 1, 3])
    bounds = {"s": (None, 0), "n": (0, 5), "a": (0, None)}
    assert_near(ulam.fit(model, X, y, bounds=bounds), [2, 7, -0.3, 1, 3])


def test_an_opaque_model_is_never_called_outside_its_bounds():
    seen = []

    def model(x, a, tau, c):
        seen.append((a, tau, c))
        return decay(x, a, float(tau), c)

    bounds = {"a": (1, 9), "tau": (0.1, 50), "c": (0.5, 3)}
    assert_near(ulam.fit(model, *decay_data(), bounds=bounds, compile=False), [5, 2, 1])
    low, high = np.transpose(list(bounds.values()))
    assert ((low <= seen) & (seen <= high)).all()


def test_a_rival_is_named():
    # Nights at nearly the same hour cannot tell a frequency from its daily alias.
    nights = np.append(np.arange(40.0), np.arange(0, 40, 4) + 0.004)
    y = noisy(np.sin(2 * np.pi * 0.3 * nights), 0.3)
    with pytest.warns(ulam.UnreliableResultWarning, match=r"as well.* f = \d.*bounds"):
        assert codes(ulam.fit("a*sin(2*pi*f*x + p)", nights, y)) == ["rival-optimum"]
    assert_near(ulam.fit("a*sin(2*pi*f*x + p)", nights, y, bounds={"f": (0, 0.5)}), [1, 0.3, 0])


@BOTH_TIERS
def test_a_peak_in_pure_noise_is_doubted(compile):
    with pytest.warns(ulam.UnreliableResultWarning, match="as well"):
        ulam.fit("a*exp(-(x - m)^2/0.02)", X, noisy(0 * X), sigma=0.02, compile=compile)


def test_a_start_in_a_poor_optimum_is_kept_and_the_better_one_named():
    y = noisy(bell(X, 3, 0.3) + 3 * bell(X, 7, 0.3))
    with pytest.warns(ulam.UnreliableResultWarning, match=r"local optimum.* m = (7|6\.99)"):
        fit = ulam.fit("a*exp(-0.5*((x - m)/s)^2)", X, y, p0=[1, 3, 0.5])
    assert fit["m"].value == pytest.approx(3, abs=0.02)


def test_a_start_that_leads_nowhere_gives_way_to_the_search():
    fit = ulam.fit("a*exp(-0.5*((x - m)/s)^2)", X + 6560, noisy(bell(X, 3, 0.3)), p0=[1, 1, 1])
    assert_near(fit, [1, 6563, 0.3])


def test_too_many_parameters_to_search_for():
    with pytest.raises(ulam.InputError, match="61 nonlinear parameters have no start"):
        ulam.fit(" + ".join(f"exp(-k{k}*x)" for k in range(61)), X, X)


def test_a_model_that_cannot_fit_is_doubted():
    with pytest.warns(ulam.UnreliableResultWarning):
        fit = ulam.fit("a*sin(w*x)", X, noisy(np.sin(2 * X) + 0.8 * np.sin(X * X / 4)))
    assert "doubtful-start" in codes(fit)


def test_a_model_that_runs_for_ever_at_wild_points():
    def model(x, a, k):
        while k > 5:
            np.ptp(x)
        return a * np.exp(-k * x)

    tracer = sys.gettrace()
    assert_near(ulam.fit(model, X, noisy(3 * np.exp(-X / 2)), compile=False), [3, 0.5])
    assert sys.gettrace() is tracer


@pytest.mark.slow
def test_an_ode():
    def daughter(t, first, fast, slow):
        def slopes(n, _):
            return [-fast * n[0], fast * n[0] - slow * n[1]]

        return integrate.odeint(slopes, [first, 0], t)[:, 1]

    t, truth = np.linspace(0, 3600, 40), [5, 3e-3, 7e-4]
    fit = ulam.fit(daughter, t, noisy(daughter(t, *truth)), bounds={"fast": (1.5e-3, None)})
    assert_near(fit, truth)


@pytest.mark.parametrize(
    ("model", "curve", "truth"),
    [
        (
            "c + a*exp(-0.5*((x - m)/s)^2)",
            lambda x: 1 + 9 * bell(x, 6.1, 0.001),
            [1, 9, 6.1, 0.001],
        ),
        ("a*sin(w*x + p)", lambda x: 0.3 * np.sin(9000 * x + 1), [0.3, 9000, 1]),
    ],
    ids=["narrow line", "weak, fast wave"],
)
def test_what_a_sample_of_a_long_table_would_miss(model, curve, truth):
    x = np.linspace(0, 10, 100_000)
    assert_near(ulam.fit(model, x, noisy(curve(x), 1)), truth)


@BOTH_TIERS
def test_a_long_fit_agrees_with_scipy(compile):
    x = np.linspace(0, 10, 70_000)
    y, sigma = noisy(decay(x, 5, 2, 1), 0.1), 0.1 + x / 1000
    fit = ulam.fit(decay, x, y, sigma=sigma, p0=[4, 1, 0], compile=compile)
    values, covariance = optimize.curve_fit(decay, x, y, [4, 1, 1], sigma, True, ftol=1e-14)
    assert (fit.values - values) / fit.errors == pytest.approx(0, abs=1e-3)
    assert fit.covariance == pytest.approx(covariance, rel=1e-5)


@BOTH_TIERS
def test_a_long_line_on_timestamps(compile):
    x = np.arange(20_000) / 1024
    y = noisy(1 + 2 * x)
    plain = ulam.fit("a + b*x", x, y)["b"]
    found = ulam.fit("a + b*x", x + 1.7e9, y, p0=[-3e9, 1], compile=compile)["b"]
    assert found.value == pytest.approx(plain.value, abs=0.01 * plain.error)
    assert found.error == pytest.approx(plain.error, rel=1e-4)


@given(st.integers(0, 12), st.integers(-200, 200))
@settings(max_examples=20)
def test_a_tall_factor_keeps_its_digits(closeness, power):
    matrix = np.asfortranarray(np.random.default_rng(0).normal(size=(5000, 3)))
    matrix[:, 2] = matrix[:, 1] + 10.0**-closeness * matrix[:, 2]
    matrix *= 10.0**power
    tolerance = max(1e-10, 10.0 ** (closeness - 15))  # Householder's own error.
    expected = np.abs(np.linalg.qr(matrix, mode="r").diagonal())
    assert np.abs(tall_factor(lambda: np.array_split(matrix, 3)).diagonal()) == pytest.approx(
        expected, rel=tolerance, abs=0
    )


def test_the_search_needs_no_seed_and_no_numba():
    script = (
        "import sys, numpy as np, ulam; x = np.arange(30.0);"
        "print(ulam.fit('a*exp(-x/t)', x, np.exp(-x/5) + np.sin(x*x)/99).values.tolist());"
        "assert 'numba' not in sys.modules"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    x = np.arange(30.0)
    fit = ulam.fit("a*exp(-x/t)", x, np.exp(-x / 5) + np.sin(x * x) / 99, rng=7)
    assert printed.decode().strip() == str(fit.values.tolist())
