"""Features that a run could overlook while its error bar looked small."""

import math

import numpy as np
import pytest
from checkers import assert_rate, covers

import ulam

SQUARE = {"x": (0, 1), "y": (0, 1)}
LINE = (-math.inf, math.inf)


def peak(x, centre, width):
    return np.exp(-np.sum((x - centre) ** 2) / (2 * width**2)) / (2 * np.pi * width**2) ** (
        len(x) / 2
    )


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in range(1, 8))]
)
@pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")
@pytest.mark.parametrize("method", ["auto", "vegas"])
@pytest.mark.parametrize(("size", "width", "weight"), [(4, 0.02, 1), (6, 0.03, 1), (6, 0.05, 0.1)])
def test_the_lesser_of_two_peaks_is_kept(size, width, weight, method, seed):
    found = ulam.integrate(
        lambda x: peak(x, 0.25, 0.05) + weight * peak(x, 0.75, width),
        [(0, 1)] * size,
        n=10**7,
        method=method,
        rng=seed,
    )
    assert found.value == pytest.approx(1 + weight, abs=4.5 * found.error)
    assert found.error < 0.02


@pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")
@pytest.mark.parametrize("seeds", [8, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("f", "limits", "options", "exact"),
    [
        (lambda x: peak(x, 0.4, 0.05) + 0.01 * peak(x, 0.8, 0.005), SQUARE, {"n": 10**5}, 1.01),
        (lambda x: peak(x, 0, 1) + peak(x, -1000, 1), [LINE], {}, 2),
        (lambda x: np.exp(-x[0]) + 0.01 * peak(x, 500, 1), [(0, math.inf)], {}, 1.01),
        (lambda x: np.exp(-x[0]) + peak(x, 1e5, 1e4), [(0, math.inf)], {"method": "vegas"}, 2),
        (lambda x: peak(x, 0, 1) + peak(x, 30, 1), [LINE] * 2, {}, 2),
    ],
)
def test_a_feature_that_no_early_point_comes_near(f, limits, options, exact, seeds):
    results = [ulam.integrate(f, limits, rng=seed, **options) for seed in range(seeds)]
    assert_rate([abs(r.value - exact) < 5 * r.error < 0.02 for r in results], 0.98, 1)


@pytest.mark.parametrize("seeds", [3, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("width", "weight"), [(0.07, 1), (0.04, 0.3)])
def test_peaks_on_a_diagonal_waste_few_points(width, weight, seeds):
    def peaks(x):
        return peak(x, 1 / 3, 0.07) + weight * peak(x, 2 / 3, width)

    results = [ulam.integrate(peaks, [(0, 1)] * 6, n=4 * 10**6, rng=s) for s in range(seeds)]
    assert_rate([covers(r, 1 + weight, 0.95) for r in results], 0.93, 1)
    assert np.median([r.error for r in results]) < 6e-4  # A product of maps leaves 2e-3.


@pytest.mark.slow
def test_a_bell_in_a_hundred_dimensions():
    found = ulam.integrate(lambda x: peak(x, 0, 1), [(-5, 5)] * 100, rtol=0.01, rng=1)
    assert found.value == pytest.approx(1, abs=4 * found.error)


@pytest.mark.slow
@pytest.mark.parametrize("f", ["1/x", "x^-1.05"])
def test_a_tail_that_floats_cannot_follow(f):
    with pytest.warns(ulam.UnreliableResultWarning, match="may diverge"):
        ulam.integrate(f, [(1, math.inf)], rng=1)


@pytest.mark.parametrize(
    ("f", "limits", "exact"),
    [
        ("exp(x + y)/(1 + exp(x))^2/(1 + exp(y))^2", [LINE] * 2, 1),
        ("-exp(-x)*log(exp(-x))", [(0, math.inf)], 1),
        ("x^4*exp(x)/(exp(x) - 1)^2", [(0, math.inf)], 4 * math.pi**4 / 15),
        (lambda x: math.exp(x) / (1 + math.exp(x)) ** 2, LINE, 1),
    ],
)
def test_overflow_where_the_integrand_has_died_away(f, limits, exact):
    found = ulam.integrate(f, limits, rng=1)
    assert found.value == pytest.approx(exact, abs=5 * found.error)
    assert "taken as zero" in found.notes[-1]


def test_overflow_that_matters_is_the_functions_own_error():
    with pytest.raises(OverflowError):
        ulam.integrate(math.exp, (0, math.inf))


@pytest.mark.parametrize("method", ["auto", "plain"])
def test_a_jump_that_few_points_cross(method):
    found = ulam.volume("x + y > 0.005", SQUARE, method=method, rng=1)
    assert found.value == pytest.approx(1 - 0.005**2 / 2, abs=4 * found.error)
    found = ulam.integrate("1 + 1e4*(x < 1e-5)", [(0, 1)], method=method, rtol=0.01, rng=1)
    assert found.value == pytest.approx(1.1, abs=4 * found.error)


def test_a_jump_in_an_untraced_function():
    for seed in range(10):
        found = ulam.integrate(lambda x: float(x < 0.25001), (0, 1), compile=False, rng=seed)
        assert found.value == pytest.approx(0.25001, abs=4 * found.error)


def test_a_component_with_no_hits_gets_a_bound():
    with pytest.warns(ulam.UnreliableResultWarning, match="gave zero for x < 1e-9"):
        found = ulam.integrate(["x", "x^2", "x < 1e-9"], [(0, 1)], n=10**4, rng=1)
    assert found["x < 1e-9"].interval(0.95)[1] > 1e-9
    assert np.sqrt(np.diag(found.covariance)) == pytest.approx(found.errors)


@pytest.mark.parametrize("method", ["auto", "darts"])
def test_a_volume_is_of_a_condition_and_never_negative(method):
    with pytest.raises(ulam.InputError, match="true or false"):
        ulam.volume("max(x - 0.95, 0)", SQUARE, method=method)
    found = ulam.volume("x < y", {"x": (1, 0), "y": (0, 1)}, method=method, rng=1)
    assert found.value == pytest.approx(0.5, abs=4 * found.error)


def test_no_false_alarms():
    assert not ulam.integrate("sin(x)", [(0, 2 * math.pi)], rng=1).problems
    assert not ulam.volume("x < 2", SQUARE, method="darts", rng=1).problems
    assert not any(ulam.integrate("x^2", [(0, 1)], n=128, rng=s).problems for s in range(10))


def test_limits_as_functions():
    for high, exact in [(math.sin, 1 - math.cos(1)), (lambda x, k=3: k * x, 1.5)]:
        found = ulam.integrate("1", {"x": (0, 1), "y": (0, high)}, rng=1)
        assert found.value == pytest.approx(exact, abs=4 * found.error)


@pytest.mark.parametrize(
    ("f", "limits", "options", "message"),
    [
        ("1", [(0, 1e-10)] * 35, {}, "about 1e-350"),
        ("1", [(-10, 10)] * 300, {}, "about 1e390"),
        (lambda x, y: x * y, SQUARE, {}, "whole point in x"),
        ("x", SQUARE, {"args": {"x": 2}}, "both a variable"),
        ("cosh(x)*exp(-1.001*x)", [(0, math.inf)], {}, "overflowed"),
        ("exp(x)/(1 + exp(x))^2*exp(0.999*x)", [(0, math.inf)], {}, "overflowed"),
        ("exp(x)/(1 + exp(x))^2*cosh(y)*exp(-1.001*y)", [(0, math.inf)] * 2, {}, "overflowed"),
        ("exp(-x)*sqrt(5 - x)", [(0, math.inf)], {}, "NaN at x"),
    ],
)
def test_refusals(f, limits, options, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.integrate(f, limits, **options)
