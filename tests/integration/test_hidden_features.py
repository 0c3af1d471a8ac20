"""Features that a run could overlook while its error bar looked small."""

import math

import numpy as np
import pytest

import ulam

SQUARE = {"x": (0, 1), "y": (0, 1)}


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
        ("exp(x)/(1 + exp(x))^2", [(0, math.inf)], {}, "overflowed"),
    ],
)
def test_refusals(f, limits, options, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.integrate(f, limits, **options)
