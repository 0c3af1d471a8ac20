"""Counts, errors in x, a covariance matrix and drifting noise, against independent answers."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, signal, stats

import ulam
from ulam.fitting.counts import LEAST_VARIANCE, deviance_residuals

pytestmark = pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")

T = np.linspace(0, 10, 40)
COUNTS = np.random.default_rng(1).poisson(5 * np.exp(-T / 3))
# Pearson's points with York's (1966) weights.
YORK = {
    "x": [0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4],
    "y": [5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5],
    "wx": [1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1],
    "wy": [1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500],
}
MATRIX = 0.04 * 0.7 ** np.abs(np.subtract.outer(range(40), range(40)))
CORRELATED = 5 * np.exp(-T / 3) + np.random.default_rng(2).multivariate_normal(0 * T, MATRIX)


def decay(t, a, tau):
    return a * np.exp(-t / tau)


def line(x, a, b):
    return a + b * x


def codes(result):
    return [problem.code for problem in result.problems]


@given(st.floats(-1, 1e6), st.sampled_from([0, 1, 2, 7, 1000, 10**6]), st.floats(-0.01, 0.01))
def test_deviance_residuals_are_the_integral_that_they_claim(mean, y, near):
    for mu in (mean, y * (1 + near)):
        with mpmath.workdps(60):
            m, floor = mpmath.mpf(mu), mpmath.mpf(LEAST_VARIANCE)

            def antiderivative(t, floor=floor):
                flat = (y * min(t, floor) - min(t, floor) ** 2 / 2) / floor
                return flat + y * mpmath.log(max(t, floor) / floor) - (max(t, floor) - floor)

            twice = 2 * (antiderivative(mpmath.mpf(y)) - antiderivative(m))
            exact = float(mpmath.sign(y - m) * mpmath.sqrt(abs(twice)))
        with np.errstate(all="ignore"):
            found = deviance_residuals(np.array([mu]), np.array([float(y)]))[0]
        assert found == pytest.approx(exact, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("compile", [True, False])
def test_counts_are_fitted_by_maximum_likelihood(compile):
    fit = ulam.fit(decay, T, COUNTS, noise="poisson", compile=compile)
    means, (a, tau) = decay(T, *fit.values), fit.values
    slopes = np.array([means / a, means * T / tau**2])
    assert slopes @ (COUNTS / means - 1) == pytest.approx([0, 0], abs=1e-6)
    assert fit.covariance == pytest.approx(np.linalg.inv(slopes / means @ slopes.T), rel=1e-6)
    saturated = stats.poisson.logpmf(COUNTS, COUNTS) - stats.poisson.logpmf(COUNTS, means)
    assert fit.chi2 == pytest.approx(2 * saturated.sum(), abs=1e-4)
    assert fit.residuals == pytest.approx(COUNTS - means)
    assert not fit.problems


def test_small_counts_give_no_bias():
    t, generator = np.tile(T, 500), np.random.default_rng(3)
    fit = ulam.fit(decay, t, generator.poisson(decay(t, 3, 3)), noise="poisson")
    assert fit["tau"].value == pytest.approx(3, abs=4 * fit["tau"].error)
    assert fit["tau"].error < 0.04
    assert not fit.problems


def test_a_rate_has_the_exact_laws_of_its_total():
    fit = ulam.fit("n ~ rate", {"n": [0, 2, 1, 0, 3, 1, 0, 1]}, noise="poisson", rng=1)
    assert (fit.value, fit.error) == pytest.approx((1, 8**-0.5))
    totals = 8 * fit.bootstrap().replicates[:, 0]
    assert totals == pytest.approx(totals.round(), abs=0.01)
    assert (totals.mean(), totals.var()) == pytest.approx((8, 8), rel=0.06)
    assert fit.posterior().interval(0.9) == pytest.approx(
        stats.gamma(9, scale=1 / 8).interval(0.9), rel=0.05
    )
    rises = [16 * (rate - 1 - np.log(rate)) for rate in fit.profile().interval(0.95)]
    assert rises == pytest.approx([3.8415] * 2, rel=2e-3)


def test_no_counts_at_all_still_give_an_upper_limit():
    result = ulam.fit("n ~ rate", {"n": np.zeros(20)}, noise="poisson").compare(rng=1)
    assert result.recommended == "profile"
    assert result.interval(0.95) == pytest.approx((0, 3.8415 / 40), abs=1e-3)
    assert result.methods["covariance"].error == pytest.approx(1 / 20, rel=0.05)
    assert "on-bound" in codes(result.methods["bootstrap"])


def test_counts_that_scatter_too_much_are_resampled_in_pairs():
    generator = np.random.default_rng(4)
    counts = generator.poisson(decay(T, 100, 5) * generator.gamma(10, 0.1, len(T)))
    fit = ulam.fit(decay, T, counts, noise="poisson", rng=1)
    result = fit.compare(n_resamples=999)
    assert codes(fit) == ["poor-fit"]
    assert (result.methods[result.recommended].scheme, result.problems) == ("pairs", [])
    assert (result.errors > 1.5 * fit.errors).all()


@pytest.mark.parametrize("scale", [0.3, 3, 300])
def test_the_test_of_dispersion_keeps_its_level_at_any_counts(scale):
    generator = np.random.default_rng(5)
    fits = [
        ulam.fit(
            "y ~ a*exp(-k*x)",
            T,
            generator.poisson(decay(T, 3 * scale, 8)),
            p0=[scale, 0],
            noise="poisson",
        )
        for _ in range(120)
    ]
    assert stats.binomtest(sum(fit.p_value < 0.1 for fit in fits), 120, 0.1).pvalue > 1e-3
    assert sum(bool(fit.problems) for fit in fits) <= 2


@pytest.mark.parametrize("compile", [True, False])
def test_york_s_line(compile):
    fit = ulam.fit("y ~ a + b*x", YORK, sigma="wy^-0.5", x_sigma="wx^-0.5", compile=compile)
    assert fit.values == pytest.approx([5.4799102, -0.4805334], abs=1e-6)
    assert fit.errors == pytest.approx([0.2949707, 0.0579850], abs=1e-6)
    assert fit.chi2 == pytest.approx(11.866353)


@pytest.mark.parametrize(("shift", "unit"), [(0, 1), (1.7e9, 1), (0, 1e-30), (0, 1e30)])
def test_a_line_with_errors_in_x_is_the_same_either_way_round(shift, unit):
    x, y = shift + np.array(YORK["x"]), unit * np.array(YORK["y"])
    sx, sy = np.power(YORK["wx"], -0.5), unit * np.power(YORK["wy"], -0.5)
    one = ulam.fit(line, x, y, sigma=sy, x_sigma=sx)["b"]
    other = ulam.fit(line, y, x, sigma=sx, x_sigma=sy, derive={"r": "1/b"})["r"]
    assert (one.value, one.error) == pytest.approx((other.value, other.error), rel=1e-4)
    assert one.value == pytest.approx(-0.4805334 * unit, rel=1e-4)


def test_an_exact_response_makes_it_the_inverse_fit():
    generator, y = np.random.default_rng(6), decay(T, 5, 3)
    x = T + generator.normal(0, 0.1, len(T))
    fit = ulam.fit(decay, x, y, sigma=0, x_sigma=0.1)
    inverse = ulam.fit(lambda y, a, tau: tau * np.log(a / y), y, x, sigma=0.1, p0=[5, 3])
    assert fit.values == pytest.approx(inverse.values, abs=0.02 * inverse.errors.min())
    assert fit.errors == pytest.approx(inverse.errors, rel=0.01)


def test_curvature_and_errors_in_x_give_no_bias():
    generator, x = np.random.default_rng(7), np.linspace(-2, 2, 20_000)
    table = {
        "x": x + generator.normal(0, 0.2, len(x)),
        "y": x**2 + generator.normal(0, 0.5, len(x)),
    }
    fit = ulam.fit("y ~ a + c*x^2", table, sigma=0.5, x_sigma=0.2)
    assert (np.abs(fit.values - [0, 1]) < 3.5 * fit.errors).all()
    assert not fit.problems


def test_errors_in_two_predictors_add_up():
    generator = np.random.default_rng(8)
    u, v = generator.uniform(0, 10, (2, 30))
    y = 1 + 2 * u - v + generator.normal(0, 0.5, 30)
    fit = ulam.fit(
        lambda x, a, b, c: a + b * x[0] + c * x[1],
        (u, v),
        y,
        sigma=0.2,
        x_sigma={"x[0]": 0.1, "x[1]": 0.4},
    )
    exact = optimize.least_squares(
        lambda p: (
            (y - p[0] - p[1] * u - p[2] * v) / np.sqrt(0.04 + 0.01 * p[1] ** 2 + 0.16 * p[2] ** 2)
        ),
        [1, 2, -1],
        xtol=1e-14,
        ftol=1e-14,
    )
    assert fit.values == pytest.approx(exact.x, abs=1e-6)
    assert not fit.notes


def test_a_covariance_matrix_gives_generalised_least_squares():
    design = np.column_stack([np.ones(40), T])
    weights = np.linalg.inv(MATRIX)
    covariance = np.linalg.inv(design.T @ weights @ design)
    fit = ulam.fit(line, T, CORRELATED, covariance=MATRIX)
    assert fit.values == pytest.approx(covariance @ design.T @ weights @ CORRELATED)
    assert fit.covariance == pytest.approx(covariance)
    assert fit.chi2 == pytest.approx(fit.residuals @ weights @ fit.residuals)


def test_a_covariance_matrix_loses_the_rows_that_are_missing():
    kept = np.arange(40) != 7
    fit = ulam.fit(decay, T, np.ma.array(CORRELATED, mask=~kept), covariance=MATRIX)
    values, covariance = optimize.curve_fit(
        decay, T[kept], CORRELATED[kept], [5, 3], MATRIX[np.ix_(kept, kept)], absolute_sigma=True
    )
    assert fit.values == pytest.approx(values, rel=1e-5)
    assert fit.covariance == pytest.approx(covariance, rel=1e-4)
    assert not fit.problems


NOISES = {
    "counts": (COUNTS, {"noise": "poisson"}),
    "x": (CORRELATED, {"sigma": 0.2, "x_sigma": 0.2}),
    "matrix": (CORRELATED, {"covariance": MATRIX}),
}


@pytest.mark.parametrize("noise", NOISES)
def test_simulated_noise_gives_the_covariance_errors_in_either_tier(noise):
    y, options = NOISES[noise]
    fits = [ulam.fit(decay, T, y, p0=[5, 3], compile=c, **options) for c in (True, False)]
    traced, opaque = (fit.bootstrap(40, scheme="parametric", rng=1) for fit in fits)
    assert (np.abs(traced.replicates - opaque.replicates) < 0.01 * fits[0].errors).all()
    assert fits[0].bootstrap(scheme="parametric", rng=1).errors == pytest.approx(
        fits[0].errors, rel=0.1
    )


@pytest.mark.parametrize("noise", ["counts", "x"])
def test_the_jackknife_refits_with_the_same_noise(noise):
    y, options = NOISES[noise]
    fit = ulam.fit(decay, T, y, **options)
    without = ulam.fit(decay, T[1:], y[1:], **options).values
    found = fit.jackknife().pseudo_values[0]
    assert found == pytest.approx(40 * fit.values - 39 * without, rel=2e-3)


@pytest.mark.parametrize(
    ("noise", "scheme", "reason"),
    [
        ("counts", "wild", "fractional counts"),
        ("counts", "residual", "fractional counts"),
        ("x", "residual", "none in x"),
        ("matrix", "pairs", "not independent"),
    ],
)
def test_a_scheme_that_would_not_respect_the_noise_is_refused(noise, scheme, reason):
    y, options = NOISES[noise]
    with pytest.raises(ulam.InputError, match=reason):
        ulam.fit(decay, T, y, **options).bootstrap(scheme=scheme)


def drifting(seed, rows, keep=0.8):
    return signal.lfilter([1], [1, -keep], np.random.default_rng(seed).normal(size=rows + 200))[
        200:
    ]


def test_drifting_noise_changes_the_recommendation_and_gets_the_true_error():
    x = np.linspace(0, 1, 3001)
    fit = ulam.fit(line, x, drifting(9, len(x)), rng=1)
    result = fit.compare(n_resamples=1999)
    assert codes(fit) == ["serial-dependence"]
    assert (result.methods[result.recommended].scheme, result.problems) == ("serial", [])
    assert result["b"].error == pytest.approx(np.sqrt(12 / len(x)) / (1 - 0.8), rel=0.2)


def test_a_wrong_model_is_not_passed_off_as_drifting_noise():
    x = np.linspace(0, 1, 200)
    y = x**2 + np.random.default_rng(0).normal(0, 0.02, len(x))
    assert codes(ulam.fit(line, x, y).compare(n_resamples=999, rng=1)) == ["short-series"]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((decay, T, COUNTS + 0.5), {"noise": "poisson"}, "needs counts.*index 0"),
        ((decay, T, -COUNTS), {"noise": "poisson"}, "needs counts"),
        ((decay, T, COUNTS), {"noise": "poisson", "sigma": 1}, "leave out sigma"),
        ((decay, T, COUNTS), {"noise": "gauss"}, "'normal' or 'poisson'"),
        (("log(y + 1) ~ a*x", T, COUNTS), {"noise": "poisson"}, "counts themselves"),
        ((decay, T, COUNTS), {"x_sigma": 1}, "give the response's too"),
        ((decay, T, COUNTS), {"x_sigma": -1, "sigma": 1}, "x_sigma is -1 at index 0"),
        ((decay, T, COUNTS), {"x_sigma": T, "sigma": 0}, "is 0 at index 0"),
        ((decay, T, COUNTS), {"x_sigma": {"t": 1}, "sigma": 1}, "predictors are x"),
        (("y ~ a*x + b*wx", YORK), {"x_sigma": 1, "sigma": 1}, "which of x and wx"),
        (("y/x ~ a*x", YORK), {"x_sigma": 1, "sigma": 1}, "on the left side"),
        (
            (lambda x, a: a * (x - x[0]), T, COUNTS),
            {"x_sigma": 1, "sigma": 1},
            "depend on the others",
        ),
        ((decay, T, COUNTS), {"covariance": MATRIX, "sigma": 1}, "cannot go with sigma"),
        ((decay, T, COUNTS), {"covariance": MATRIX[1:]}, r"shape \(39, 40\)"),
        ((decay, T, COUNTS), {"covariance": np.tril(MATRIX)}, "differs by their order"),
        ((decay, T, COUNTS), {"covariance": np.ones((40, 40))}, "not positive definite"),
        ((decay, T, COUNTS), {"covariance": -MATRIX}, "positive variance"),
        (("log(y + 1) ~ a*x", T, COUNTS), {"covariance": MATRIX}, "sigma_of"),
    ],
)
def test_bad_noise_is_refused_with_its_cause(arguments, options, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.fit(*arguments, **options)


@pytest.mark.parametrize("total", [0, 1, 2, 10])
def test_next_to_no_counts_raise_no_alarm(total):
    fit = ulam.fit("n ~ rate", {"n": 1 * (np.arange(10) < total)}, noise="poisson")
    assert (fit.problems, fit.notes) == ([], [])


def test_a_count_where_the_model_has_none_is_a_problem():
    x = np.arange(200.0)
    counts = np.random.default_rng(0).poisson(8 * np.exp(-((x - 90) ** 2) / 50)) + (x == 150)
    peak = "y ~ a*exp(-(x - m)^2/(2*s^2))"
    (problem,) = ulam.fit(peak, x, counts, noise="poisson").problems
    assert (problem.code, "index 150" in problem.cause) == ("stray-count", True)
    assert not ulam.fit(peak + " + c", x, counts, noise="poisson").problems


@pytest.mark.parametrize(
    ("x_sigma", "sigma", "expected"),
    [(0.2, 0.05, []), (0.1, 0.01, []), (0.2, 0.01, ["sharp-turn"])],
)
def test_errors_in_x_do_not_flatten_a_crest(x_sigma, sigma, expected):
    generator, x, scores = np.random.default_rng(1), np.linspace(0, 12, 60), []
    for _ in range(1 if expected else 5):
        seen, y = generator.normal([x, 3 * np.sin(1.3 * x)], [[x_sigma], [sigma]])
        options = {"sigma": sigma, "x_sigma": x_sigma, "p0": [3, 1.3], "compile": False}
        fit = ulam.fit("y ~ a*sin(w*x)", seen, y, **options)
        scores.append((fit["a"].value - 3) / fit["a"].error)
        assert codes(fit) == expected
    assert abs(np.median(scores)) < 2.5


def test_simulated_errors_in_x_do_not_double_the_bias_at_a_crest():
    generator, x = np.random.default_rng(1), np.linspace(0, 12, 80)
    y = generator.normal(3 * np.sin(x), 0.1)
    fit = ulam.fit("y ~ a*sin(x)", generator.normal(x, 0.3), y, sigma=0.1, x_sigma=0.3)
    result = fit.bootstrap(999, scheme="parametric", rng=1)
    assert abs(result["a"].median - fit.value) > 0.2 * result.error
    for low, high in (result.interval(), result.predict(np.pi / 2).interval()):
        assert (low + high) / 2 == pytest.approx(fit.value, abs=0.1 * result.error)
