"""Ordinary integrals that adaptive Monte Carlo gets wrong, mostly in silence."""

import math

import numba
import numpy as np
import pytest
from checkers import assert_rate, covers
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import codes
from scipy import special

import ulam
from benchmarks import genz
from benchmarks.coverage.integrals import trials

pytestmark = pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")

INF = math.inf


def assert_right(result, exact):
    assert codes(result) == []
    assert (np.abs(result.values - exact) <= 6 * result.errors).all()
    assert (result.errors <= 1e-3 * np.abs(result.values)).all()


def in_ball(x):
    return np.sum(x**2) < 1


def test_the_ten_ball():
    assert_right(ulam.volume(in_ball, [(-1, 1)] * 10, rng=1), math.pi**5 / 120)


@pytest.mark.parametrize("method", ["auto", "darts", "vegas"])
def test_the_twenty_ball_is_never_zero_plus_or_minus_zero(method):
    result = ulam.volume(in_ball, [(-1, 1)] * 20, n=10**6, method=method, rng=1)
    assert codes(result) == ["no-hits"]
    assert result.error > 0
    assert 0.025807 < result.interval(0.95)[1] < 20


@pytest.mark.parametrize("seeds", [20, pytest.param(500, marks=pytest.mark.slow)])
def test_a_narrow_peak_for_every_seed(seeds):
    def peak(x):
        return (100 / np.pi) ** 2 * np.exp(-100 * np.sum((x - 0.5) ** 2))

    for seed in range(seeds):
        assert_right(ulam.integrate(peak, [(-2, 2), (0, 2), (0, 2), (0, 2)], rng=seed), 1)


@pytest.mark.parametrize("seeds", [6, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("options", [{}, {"method": "vegas"}, {"n": 10**5}], ids=str)
def test_two_peaks_are_both_found_or_a_problem(options, seeds):
    def peaks(x):
        bells = (np.exp(-np.sum((x - c) ** 2) / (2 * 0.02**2)) for c in (0.25, 0.75))
        return sum(bells) / (2 * np.pi * 0.02**2) ** 2

    results = [ulam.integrate(peaks, [(0, 1)] * 4, rng=seed, **options) for seed in range(seeds)]
    assert_rate([bool(r.problems) or abs(r.value - 2) < 5 * r.error for r in results], 0.995, 1)
    if not options:
        assert not any(result.problems for result in results)


@pytest.mark.parametrize(
    "options", [{"n": 10**5}, {"n": 10**5, "method": "plain"}, {"n": 10**7, "rtol": 1e-3}], ids=str
)
@pytest.mark.parametrize("integrand", ["1/x", "x^-0.9"])
def test_strong_singularities_are_problems(integrand, options):
    flagged = [
        ulam.integrate(integrand, [(0, 1)], rng=seed, **options).problems for seed in range(10)
    ]
    assert sum(map(bool, flagged)) >= 9


@pytest.mark.parametrize(("integrand", "exact"), [("x^-0.5", 2), ("log(x)", -1), ("x < 0.3", 0.3)])
def test_mild_singularities_and_jumps_cover(integrand, exact):
    results = [ulam.integrate(integrand, [(0, 1)], rng=seed) for seed in range(200)]
    assert_rate([covers(result, exact, 0.95) for result in results], 0.93, 1)
    assert_rate([bool(result.problems) for result in results], 0, 0.01)


@given(st.integers(-200, 200), st.sampled_from(["auto", "plain", "vegas"]))
@settings(max_examples=20)
def test_value_and_error_scale(power, method):
    plain, scaled = (
        ulam.integrate("k*x^2", [(0, 1)], args={"k": k}, n=10**4, method=method, rng=1)
        for k in (1, 2.0 ** (3 * power))
    )
    found = np.array([scaled.value, scaled.error]) / 2.0 ** (3 * power)
    assert found == pytest.approx([plain.value, plain.error], rel=1e-6)


@pytest.mark.parametrize(
    ("integrand", "limits", "exact"),
    [
        ("x^2", [(1, 0)], -1 / 3),
        ("exp(-x)", [(0, INF)], 1),
        ("exp(-x)", [(INF, 0)], -1),
        ("exp(x)", [("-inf", "log(2)")], 2),
        ("exp(-x^2)", [(INF, -INF)], -math.sqrt(math.pi)),
        ("exp(-x/1e6)", [(0, INF)], 1e6),
        ("exp(-z)", {"x": (-1, 1), "y": (0, "sqrt(1 - x^2)"), "z": (0, INF)}, math.pi / 2),
        ("exp(-y)", {"x": (0, INF), "y": ("x", INF)}, 1),
        ("3", [(0, 2)], 6),
        (math.sin, (0, math.pi), 2),
        (lambda x: special.j0(x[0]) * np.exp(-x[0]), [(0, INF)], 0.5**0.5),
        (lambda x: np.exp(-x @ x / 2), [(-INF, INF)] * 12, (2 * math.pi) ** 6),
        (lambda x: np.exp(-np.sum(x) / 10), [(0, 1)] * 100, (-10 * math.expm1(-0.1)) ** 100),
        (lambda x: x[0] if x[0] < x[1] else 0.0, [(0, 1)] * 2, 1 / 6),
        (numba.njit(lambda x: math.exp(x[0] + x[1])), [(0, 1)] * 2, math.expm1(1) ** 2),
    ],
)
def test_known_integrals(integrand, limits, exact):
    assert_right(ulam.integrate(integrand, limits, rng=1), exact)


def test_a_peak_far_out_on_an_infinite_line():
    line = "exp(-(x - 6563)^2/2)/sqrt(2*pi)"
    assert codes(ulam.integrate(line, [(-INF, INF)], n=10**5, rng=1)) == ["no-hits"]
    assert_right(ulam.integrate(line, [(-INF, INF)], rng=1), 1)


def test_an_integral_of_zero_ends():
    result = ulam.integrate("x*y^2", [(-1, 1), (0, 1)], rtol=1e-3, rng=1)
    assert result.n < 10**7
    assert "needs atol" in result.problems[0].message
    assert codes(ulam.integrate("x*y^2", [(-1, 1), (0, 1)], atol=1e-5, rng=1)) == []


def test_equal_limits_give_zero():
    result = ulam.integrate("x", [(2, 2)])
    assert (result.value, result.error, codes(result)) == (0, 0, [])


def test_a_tolerance_beyond_the_cap():
    result = ulam.volume(in_ball, [(0, 1)] * 3, rtol=1e-7, n=10**5, rng=1)
    assert (codes(result), result.n <= 10**5) == (["tolerance-not-met"], True)
    assert result.points_needed(rtol=1e-7) > 10**8


@pytest.mark.parametrize("method", ["auto", "plain", "vegas"])
def test_components_of_very_different_sizes(method):
    def both(x, k):
        return np.array([np.exp(-k * x[0]), 1e60 * np.exp(k * (x[1] - 1)), 2 * np.exp(-k * x[0])])

    result = ulam.integrate(both, [(0, 1)] * 2, args=(20,), method=method, rng=1)
    assert_right(result, np.array([1, 1e60, 2]) * -math.expm1(-20) / 20)
    assert result.correlation[0, 2] == pytest.approx(1)
    assert np.sqrt(np.diag(result.covariance)) == pytest.approx(result.errors)


def test_functions_show_their_true_behaviour():
    height, noise = np.ones(1), np.random.default_rng(0).random

    def scaled(x):
        x *= height
        return x[0]

    assert ulam.integrate(scaled, [(0, 1)], rng=1).value == pytest.approx(0.5, abs=1e-3)
    height[0] = 4
    assert ulam.integrate(scaled, [(0, 1)], rng=1).value == pytest.approx(2, abs=4e-3)
    result = ulam.integrate(lambda x: x[0] * noise(), [(0, 1)], n=10**4, rng=1)
    assert result.value == pytest.approx(0.25, abs=5 * result.error)


def test_an_exception_has_its_point():
    def fussy(x):
        if x[0] > 1.99:
            raise OverflowError("too far")
        return x[0]

    with pytest.raises(OverflowError) as caught:
        ulam.integrate(fussy, {"t": (0, 2)})
    assert "at t = 1.99" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("log(x - 0.5)", [(0, 1)]), {}, r"NaN at x = 0\.[0-4]"),
        ((lambda x: np.nan if x[0] > 0.999 else 1.0, [(0, 1)]), {}, "NaN at x = 0.999"),
        (("exp(1000*x)", [(0, 1)]), {}, "infinite at x"),
        (
            ("1", {"x": (0, 2), "y": (0, "sqrt(1 - x)")}),
            {},
            "limit is not a finite number at x = 1",
        ),
        (("x", [(0, math.nan)]), {}, "not a number"),
        (("x", [(0, None)]), {}, "not a number"),
        (("x", {"x": (0, "one")}), {}, "'one'"),
        (("x", {"x": (0, "y"), "y": (0, "x")}), {}, "circle"),
        (("x", {"x": (0, "x")}), {}, "circle"),
        (("x*q", {"x": (0, 1)}), {}, "'q'"),
        (("x", [(0, 1, 2)]), {}, "pair"),
        (("x", []), {}, "Give limits"),
        (("x", [(0, 1)] * 10**5), {}, "1 to 1000"),
        (("x", [(0, 1)]), {"n": 0.5}, "whole number"),
        (("x", [(0, 1)]), {"rtol": -1}, "rtol"),
        (("x", [(0, 1)]), {"rtol": 0}, "cannot be met"),
        (("x", [(0, 1)]), {"method": "darts"}, "'vegas'"),
        (("x", [(0, 1)]), {"args": (1,)}, "dict of numbers"),
        ((lambda x: x[0] * 1j, [(0, 1)]), {}, "real numbers"),
        ((lambda x: float(np.sum(x)), [(0, 1)] * 2), {"vectorized": True}, "last axis"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, options, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.integrate(*arguments, **options)


def test_a_volume_needs_a_condition_and_darts_a_box():
    with pytest.raises(ulam.InputError, match="true or false"):
        ulam.volume("x^2 - 1", [(0, 1)])
    with pytest.raises(ulam.InputError, match="finite"):
        ulam.volume("x < 1", [(0, INF)], method="darts")


@pytest.mark.parametrize("count", [80, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("family", genz.DIFFICULTY)
def test_genz_families(family, count):
    _, covered, errors_off, flagged = trials(family, count)
    assert_rate(covered, 0.94, 1)
    assert_rate((errors_off > 5) & (flagged == 0), 0, 0.002)
    assert_rate(flagged, 0, 0.01)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "plain", "vegas"])
def test_stopping_and_adapting_leave_no_bias(method):
    exact = (-math.expm1(-6) / 6) ** 4
    results = [
        ulam.integrate(
            lambda x: np.exp(-6 * np.sum(x)), [(0, 1)] * 4, rtol=0.01, method=method, rng=seed
        )
        for seed in range(3000)
    ]
    misses = np.array([result.value - exact for result in results])
    assert abs(misses.mean()) < 0.1 * misses.std()
    assert_rate([covers(result, exact, 0.95) for result in results], 0.94, 0.98)
