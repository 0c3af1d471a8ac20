import json
import math
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

import numpy as np
import pytest
from checkers import assert_rate
from matplotlib import pyplot
from samples import HUBBLE
from scipy import special, stats

import ulam

RATIO = {"F": "5 +- 0.5", "p": "1 +- 0.05"}


def propagate(*arguments, rng=1, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ulam.UnreliableResultWarning)
        return ulam.propagate(*arguments, rng=rng, **options)


def codes(result):
    return [problem.code for problem in result.problems]


def test_a_square_at_zero():
    result = ulam.propagate("x^2", {"x": "0 +- 10"}, rng=1)
    assert (result.value, result.error) == pytest.approx((100, 141.42), rel=0.01)
    assert "Linear propagation fails" in result.notes[0]


@pytest.mark.parametrize("seeds", [20, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("formula", "inputs"), [("1/x", {"x": "1 +- 1"}), ("F/p^2", RATIO | {"p": "1 +- 0.2"})]
)
def test_no_finite_variance_is_a_problem(formula, inputs, seeds):
    found = ["infinite-variance" in codes(propagate(formula, inputs, rng=k)) for k in range(seeds)]
    assert_rate(found, 0.9, 1)
    assert np.mean(found) > 0.7


def test_quantiles_outlive_the_variance_and_digits_ends():
    with pytest.warns(ulam.UnreliableResultWarning, match="no finite variance"):
        result = ulam.propagate("1/x", {"x": "1 +- 1"}, digits=2, level=0.5, rng=1)
    assert codes(result) == ["infinite-variance"]
    assert result.median == pytest.approx(1 / stats.norm(1).isf(0.5 - stats.norm.cdf(-1)), abs=0.05)
    assert "(median)" in str(result)


@pytest.mark.parametrize("seeds", [25, pytest.param(500, marks=pytest.mark.slow)])
def test_false_alarms_are_rare(seeds):
    inputs = RATIO | {
        "u": "uniform(0, 1)",
        "w": "exponential(1)",
        "t": "t(5)",
        "g": "lognormal(0, 1)",
    }
    for n in (100, 1000, 10_000, 300_000):
        runs = [propagate(["F/p^2", "u", "w", "t", "g"], inputs, n=n, rng=k) for k in range(seeds)]
        alarms = np.array([[not output.has_variance for output in run] for run in runs])
        assert_rate(alarms[:, :4].ravel(), 0, 0.005)
        assert_rate(alarms[:, 4], 0, 0.05)
        assert {code for run in runs for code in codes(run)} <= {"infinite-variance"}


def test_scales_far_apart_and_an_exact_input():
    inputs = {"a": "0 +- 1e28", "b": "0 +- 1e-15", "c": "3 +- 0", "d": "1e9 +- 1e-3"}
    pairs = {("a", "b"): 0.5, ("a", "c"): 0.9}
    result = propagate(
        ["a*1e-228", "b", "a/1e28 + b*1e15 + c", "c", "d"], inputs, correlation=pairs
    )
    exact = [1e-200, 1e-15, math.sqrt(3), 0, 1e-3]
    assert result.errors == pytest.approx(exact, rel=0.005, abs=0)
    assert result.linear.errors == pytest.approx(exact, rel=1e-9, abs=0)
    assert result.correlation[0, 1] == pytest.approx(0.5, abs=0.005)
    assert result[2].shares == pytest.approx({"a, b": 1, "c": 0, "d": 0})
    assert not result.problems


@pytest.mark.parametrize(
    ("first", "second", "r"),
    [
        ("uniform(0, 1)", "uniform(0, 1)", 0.5),
        ("lognormal(0, 0.7)", "exponential(2)", -0.5),
        ("binomial(1, 0.3)", "binomial(1, 0.4)", 0.7),
        ("poisson(2)", stats.weibull_min(2), 0.8),
        ("arcsine(0, 1)", "1e9 +- 1", -0.9),
        ("triangular(0, 1, 3)", "triangular(0, 1, 3)", 1),
    ],
)
def test_pearsons_correlation_is_reached(first, second, r):
    result = propagate(["a", "b"], {"a": first, "b": second}, correlation={("a", "b"): r})
    assert result.correlation[0, 1] == pytest.approx(r, abs=0.004)
    assert result.errors == pytest.approx(result.linear.errors, rel=0.015)


def test_vectors():
    normal = ulam.MultivariateNormal([1, 2, 3], [[1, 0, 0.5], [0, 9, 0], [0.5, 0, 1]])
    assert propagate("a - c", {("a", "b", "c"): normal}).error == pytest.approx(1, rel=0.005)
    parts = propagate(["a + b + c", "a"], {("a", "b", "c"): stats.dirichlet([1, 2, 3])}, n=10**5)
    assert parts.errors == pytest.approx([0, stats.beta(1, 5).std()], abs=0.002)
    t = propagate("a + b", {("a", "b"): stats.multivariate_t([0, 0], df=5)}, n=10**5)
    assert t.interval() == pytest.approx(t.linear.interval(), abs=0.04)


def test_a_scale_that_the_first_block_does_not_show():
    result = propagate("(x > 4.4)*1e-200", {"x": "0 +- 1"}, n=10**7, rng=3)
    assert not result.draws.any()
    assert result.error == pytest.approx(math.sqrt(result.value * 1e200) * 1e-200, rel=1e-4, abs=0)
    assert propagate("1e307*x", {"x": "0 +- 1"}).error == pytest.approx(1e307, rel=0.005)


def test_shares():
    inputs = dict.fromkeys("abcd", "0 +- 1")
    linear, product = propagate(["a + 2*b", "a*b*c + d"], inputs, n=4 * 10**6)
    assert list(linear.shares.values()) == pytest.approx([0.2, 0.8, 0, 0], abs=1e-9)
    assert list(product.shares.values()) == pytest.approx([1 / 6, 1 / 6, 1 / 6, 0.5], abs=0.05)


@pytest.fixture(scope="module")
def fit():
    return ulam.fit("log10(v) ~ a + b*m", HUBBLE, derive={"at_15": "a + 15*b"})


def test_a_fit_gives_its_own_interval(fit):
    for inputs in (fit, {"a": fit, "b": fit}, [fit, {"k": 1}]):
        result = propagate("a + 15*b", inputs)
        assert result.interval(0.95) == pytest.approx(fit["at_15"].interval(0.95), abs=4e-4)
        assert result.linear.interval(0.95) == pytest.approx(fit["at_15"].interval(0.95))
        assert result.error == pytest.approx(fit["at_15"].error * math.sqrt(8 / 6), rel=0.01)


def test_a_fit_to_timestamps_keeps_its_digits():
    table = {"x": np.arange(6) + 1.7e9, "y": [1.1, 2.9, 5.2, 6.8, 9.1, 10.9]}
    line = ulam.fit("y ~ a + b*x", table, sigma=1)
    assert propagate("a + b*1700000002.5", line).error == pytest.approx(6**-0.5, rel=0.005)


def test_results_with_stored_draws(fit):
    resampled = fit.bootstrap(rng=1)
    found = propagate("p + 15*q", {("p", "q", "r"): resampled})
    assert 0.97 < np.ptp(found.interval(0.95)) / np.ptp(resampled[2].interval(0.95)) < 1.25
    both = propagate(["a", "b"], resampled)
    assert both.correlation[0, 1] == pytest.approx(resampled.correlation[0, 1], abs=0.002)

    @dataclass(frozen=True, eq=False, kw_only=True)
    class Posterior(ulam.Result):
        draws: np.ndarray

    shared = {name: getattr(fit, name) for name in ("estimates", "factor", "level", "n", "heading")}
    chains = Posterior(**shared, method="", draws=np.arange(24.0).reshape(2, 4, 3))
    assert propagate(["b - a", "a"], chains).values == pytest.approx([1, 10.5], abs=0.04)


def ratio(F, p):
    return F / p**2


def test_every_form_of_the_function_gives_one_answer():
    expected = propagate("F/p^2", RATIO, n=30_000)
    forms = [
        (ratio, {}),
        (ratio, {"compile": False}),
        (lambda p, F, k=2: F / math.pow(p, k), {}),
        (lambda F, k=2, p=0: F / math.pow(p, k), {}),
        (lambda **v: {"y": v["F"] / v["p"] ** 2}, {}),
        (lambda F, p: np.interp(F, [0, 10], [0, 10]) / p**2, {"vectorized": True}),
        (lambda *v: v[0] / special.exp10(2 * np.log10(v[1])), {}),
    ]
    for function, options in forms:
        result = propagate(function, RATIO, n=30_000, **options)
        assert (result.value, result.error) == pytest.approx((expected.value, expected.error))
        assert result.linear.error == pytest.approx(math.sqrt(0.5))


def test_functions_with_hidden_behaviour():
    noise = np.random.default_rng(1)
    noisy = propagate(lambda x: x + noise.normal(), {"x": "0 +- 1"}, n=20_000)
    assert noisy.error == pytest.approx(math.sqrt(2), rel=0.03)

    def guarded(x):
        if x > 3:
            raise ZeroDivisionError("too far")
        return x

    with pytest.raises(ulam.InputError, match="not None"):
        propagate(lambda x: math.sqrt(x) if x > 0 else None, {"x": "3 +- 1"})
    with pytest.raises(ZeroDivisionError, match="at x = 3"):
        propagate(guarded, {"x": "0 +- 1"})


def test_workers_and_executors_change_no_bit():
    inputs = RATIO | {"g": "gamma(2)"}
    options = {"correlation": {("F", "g"): 0.3}, "n": 400_001, "keep": True}
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        whos = [{"workers": 1}, {"workers": 3}, {"executor": pool}]
        first, *others = (propagate(["F/p^2", "g*F"], inputs, **options, **who) for who in whos)
    for other in others:
        assert other.to_dict() == first.to_dict()
        assert np.array_equal(other.draws, first.draws)
    assert first.covariance == pytest.approx(np.cov(first.draws.T))
    assert first.values == pytest.approx(first.draws.mean(axis=0), rel=1e-12)


def test_undefined_draws_are_counted():
    result = propagate("sqrt(x)", {"x": "1 +- 0.5"})
    assert codes(result) == ["undefined"]
    assert result.n == pytest.approx(10**6 * stats.norm.cdf(2), abs=800)
    assert "at x = -" in result.problems[0].cause
    few = propagate("sqrt(x)", {"x": "1 +- 0.24"})
    assert not few.problems
    assert "left out" in few.notes[0]


def test_other_problems(fit):
    assert codes(propagate("x > 4.7", {"x": "0 +- 1"}, n=3 * 10**6)) == ["rare-event"]
    assert codes(propagate("x", {"x": "0 +- 1"}, n=100, level=0.999)) == ["few-draws"]
    assert codes(propagate("1e20 + x", {"x": "0 +- 1"}, n=1000)) == ["rounding"]
    assert codes(propagate("F/p^2", RATIO, digits=6)) == ["not-converged"]
    with pytest.warns(ulam.UnreliableResultWarning):
        poor = ulam.fit("log10(v) ~ a + b*m", HUBBLE, sigma=1e-3, sigma_of="response")
    assert codes(propagate("a", poor, n=100)) == ["poor-fit"]


def test_display():
    result = propagate({"$y$": "F/p^2", "k": "F > 5", "c": "0*F"}, RATIO, n=10**5)
    json.dumps(result.to_dict(), allow_nan=False)
    assert "Variance of k: F 100%, p 0%." in str(result)
    figure = result.plot()
    heights, edges, _ = figure.axes[0].patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(0.999, abs=0.001)
    assert figure.axes[0].get_xlabel() == r"\$y\$"
    pyplot.close(figure)


@pytest.mark.parametrize(
    ("function", "inputs", "options", "message"),
    [
        ("F/q", RATIO, {}, "'q', which is never defined"),
        (lambda F, P: F, RATIO, {}, "Did you mean 'p'"),
        ("F", {"F": "5 +- -1"}, {}, "Input F: .* not negative"),
        ("F", {"F": (5, 1)}, {}, "Input F: .* not a distribution"),
        ("F", [RATIO, RATIO], {}, "given twice"),
        (np.sin, RATIO, {}, "takes 1 input"),
        ("F", {}, {}, "no inputs"),
        ("2", RATIO, {}, "none of its inputs"),
        (["F", "F"], RATIO, {}, "Two outputs"),
        ("log(-F)", RATIO, {}, "NaN or infinite for most draws, as at F = "),
        ("F", RATIO, {"correlation": {("F", "p"): 1.2}}, "from −1 to 1"),
        ("F", RATIO, {"correlation": {("F", "q"): 0.2}}, "not an input"),
        ("F", RATIO, {"correlation": [[4, 0], [0, 1]]}, "1 on its diagonal"),
        ("a", dict.fromkeys("abc", "0+-1"), {"correlation": 1.9 * np.eye(3) - 0.9}, "a, b and c"),
        (
            "a",
            dict.fromkeys("ab", "lognormal(0, 1)"),
            {"correlation": {("a", "b"): -0.5}},
            "-0.368",
        ),
        ("a", dict.fromkeys("ab", "t(2)"), {"correlation": {("a", "b"): 0.5}}, "no finite var"),
        ("a", {"a": ulam.MultivariateNormal([0, 0], np.eye(2))}, {}, "a name for each"),
        ("x0", {f"x{k}": 1 for k in range(2001)}, {}, "limit"),
        ("F", RATIO, {"n": 1}, "from 2 up"),
        ("F", RATIO, {"n": 1e20}, "limit"),
        ("F", RATIO, {"n": 1e12, "keep": True}, "GB of memory"),
        ("F", RATIO, {"digits": 0}, "from 1 up"),
    ],
)
def test_bad_input(function, inputs, options, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.propagate(function, inputs, **options)


def test_estimates_cannot_silently_lose_their_correlation(fit):
    loose = {"a": fit["a"], "b": fit["b"]}
    with pytest.raises(ulam.InputError, match="pass that result"):
        ulam.propagate("a + b", loose)
    independent = propagate("a + b", loose, correlation={})
    assert independent.linear.error == pytest.approx(math.hypot(*fit.errors[:2]))


@pytest.mark.parametrize("seeds", [15, pytest.param(150, marks=pytest.mark.slow)])
def test_a_lognormal_tail_is_told_from_a_power(seeds):
    formulas = ["exp(1.5*z)", "5 - exp(1.5*z)", "exp(3*z)", "u^-0.5", "exp(z)/(1 + 0.3*w)"]
    inputs = {"z": "0 +- 1", "w": "0 +- 1", "u": "uniform(0, 1)"}
    runs = [propagate(formulas, inputs, n=50_000, rng=k) for k in range(seeds)]
    alarms = np.array([[not output.has_variance for output in run] for run in runs])
    assert_rate(alarms[:, 0], 0, 0.05)
    assert_rate(alarms[:, 1], 0, 0.05)
    assert_rate(alarms[:, 2:].ravel(), 0.9, 1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: x * k,
        lambda x, k: (x + 3.5) ** 0.5,  # Complex for Python's floats, now and then.
        lambda x, k: x / (k - 9),  # They would raise.
        lambda x, k: x * ~(x > 0),
        lambda x, k: x.clip(0, 1),
        lambda k, *, x: {"sum": x + k, "root": (x + 3.5) ** 0.5},
        lambda x, k: np.array([x, x / (k - 9)]),
    ],
)
def test_plain_python_gives_what_the_traced_function_does(function):
    inputs = {"x": "0 +- 1", "k": "poisson(3)"}
    plain, traced = (
        propagate(function, inputs, n=30_000, compile=compiles, keep=True, rng=1)
        for compiles in (False, True)
    )
    np.testing.assert_allclose(plain.draws, traced.draws, rtol=1e-14)
