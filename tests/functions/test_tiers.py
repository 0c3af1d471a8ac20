"""Compiled code, the graph run by NumPy and the function itself agree, and so do derivatives."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special
from tiers import random_points, run_compiled, traced

from ulam.functions.differences import CentralDifferences
from ulam.functions.formula import Formula
from ulam.functions.interpreter import evaluate, rounding_bound
from ulam.functions.operations import OPERATIONS

X = np.linspace(0.2, 1.4, 7)
MATRIX = np.sin(np.arange(35.0)).reshape(7, 5)


def differences(function, point):
    bounds = np.full(len(point), np.inf)
    return CentralDifferences(function.real_values, -bounds, bounds)(point)


def assert_tiers_agree(function):
    assert function.obstacle is None
    points = random_points(len(function.names))
    interpreted = evaluate(function.with_derivatives, points)
    size = np.abs(interpreted).max(axis=(0, 2))[:, None] + 1e-3
    assert interpreted[0] / size == pytest.approx(function.real_values(points) / size, abs=1e-11)
    found = run_compiled(function.with_derivatives, points)
    assert found / size == pytest.approx(interpreted / size, abs=1e-10)
    numerical = differences(function, points[0])
    assert numerical / size[0] == pytest.approx(interpreted[:, 0] / size[0], abs=1e-5)


def extended(parts):
    """Formulas that stay smooth, finite and moderate when nested."""
    forms = [
        "({0} + {1})", "({0} - {1})", "{0}*{1}", "{0}/(2 + sin({1}))", "-{0}", "exp(cos({0}))",
        "log(1 + ({0})^2)", "sqrt(1 + ({0})^2)", "tanh({0})", "atan({0})", "erf({0})",
        "(2 + cos({0}))^tanh({1})", "(2 + sin({0}))^-2.5", "hypot(1, {0})", "mean({0})",
        "where(x > 0.7, {0}, {1})", "logaddexp({0}, {1})", "expit({0})", "asinh({0})",
    ]  # fmt: skip
    return st.builds(str.format, st.sampled_from(forms), parts, parts)


FORMULAS = st.recursive(st.sampled_from(["a", "b", "c", "x", "0.7"]), extended, max_leaves=14)


def of_formula(text):
    formula = Formula(text)
    return traced(lambda p: formula.evaluate({"x": X, **dict(zip("abc", p, strict=True))}), 3, 7)


@given(FORMULAS)
@settings(max_examples=100)
def test_random_formulas(text):
    assert_tiers_agree(of_formula(text))


@pytest.mark.slow
@given(FORMULAS)
@settings(max_examples=3000)
def test_many_random_formulas(text):
    assert_tiers_agree(of_formula(text))


SPECIAL = [-np.inf, -2.5, -1.0, -0.0, 0.0, 0.3, 1.0, 2.0, np.inf, np.nan]


@pytest.mark.parametrize("operation", OPERATIONS.values(), ids=OPERATIONS)
def test_every_operation(operation):
    arity = len(operation.partials)
    function = traced(lambda p: p.recorder.apply(operation.name, *p), arity)
    # SciPy and C disagree on the gamma function at its poles.
    values = [v for v in SPECIAL if not ("gamma" in operation.name and v in (-np.inf, -1.0))]
    grid = np.array(list(itertools.product(values, repeat=arity)))
    for points in np.resize(grid, (len(grid) // 8 + 1, 8, arity)):
        expected = evaluate(function.program, points)
        found = run_compiled(function.program, points)
        assert found == pytest.approx(expected, rel=1e-14, nan_ok=True), points

    point = np.array([0.45, 0.3, 0.8])[:arity] + (operation.name == "arccosh")
    bounds = np.full(arity, np.inf)
    numerical = CentralDifferences(function.values, -bounds, bounds)(point)
    exact = evaluate(function.with_derivatives, point[None])[:, 0]
    assert exact == pytest.approx(numerical, rel=1e-7, abs=1e-9)


def in_place(p):
    y = np.zeros(7)
    y += p[0] * X
    y *= p[1]
    y[2:4] = p[3:]
    y[0] = 1.0
    y[y > 1.1] = p[2]
    return y


def branching(p):
    if not 0.5 < p[0] < 1.5:
        return -p[1] * X
    return max(p[1], p[2]) * X if p[3] > 1 or p[4] < 0.6 else np.log(p[0] - 0.5) + X


ARRAY_CODE = {
    "sum and prod": lambda p: np.sum(p**2) + p.prod() * X,
    "moments": lambda p: p.mean() + np.var(p) * X + p.std(ddof=1) + np.average(p, weights=X[:5]),
    "extremes": lambda p: p.max() * X - np.min(p * p) + np.ptp(p),
    "matrices": lambda p: MATRIX @ p + np.dot(MATRIX, np.exp(p)) + (p[0] * X) @ MATRIX @ MATRIX.T,
    "dot and norm": lambda p: np.linalg.norm(p) + p @ p * X + np.dot(X[:5], p),
    "slices": lambda p: np.sum(np.diff(p) ** 2) + p[[0, 0, 4, -1, 2, 2, 1]] * p[::-2].sum(),
    "cumsum": lambda p: np.cumsum(np.exp(-p[0] * X)) / np.sum(X ** p[1]),
    "concatenate": lambda p: np.concatenate([p[:2], [1.0], np.roll(p, 1)[1:]]) * X,
    "lists": lambda p: [p[0], p[1] * p[2], 1.0, *np.exp(np.array([p[3], p[4]])), p[0], p[0]],
    "asarray": lambda p: np.asarray(p).sum() * X + MATRIX @ np.array(list(p)),
    "polyval": lambda p: np.polyval(list(p), X) + np.polyval(p, X) + np.polyval([1, 2], p[0] * X),
    "clip": lambda p: np.clip(p[0] * X, 0.5, p[1]) + np.sinc(p[2] * X) + np.heaviside(X - p[3], 1),
    "masks": lambda p: ((p[0] > X) & ~(p[1] < X) | (X > 1)) * p[2] + ((p[0] > X) + (X < 1)) * p[3],
    "powers": lambda p: p[0] ** 7 + p[1] ** -2.5 + np.square(p[2]) + 2 ** p[3] + X ** p[4],
    "unpacking": lambda p: (lambda a, b, *rest: a + b * X + sum(rest))(*p),
    "in place": in_place,
    "branches": branching,
}


@pytest.mark.parametrize("call", ARRAY_CODE.values(), ids=ARRAY_CODE)
def test_array_code(call):
    assert_tiers_agree(traced(call, 5, 7))


def test_a_product_with_a_zero_factor_has_its_derivative():
    program = traced(np.prod, 3).with_derivatives
    assert evaluate(program, np.array([[2.0, 0.0, 5.0]])).ravel().tolist() == [0, 0, 10, 0]


@pytest.mark.parametrize(
    "call",
    [
        lambda p, x: np.where(p[0] * x > 0, np.sqrt(p[0] * x), 0),
        lambda p, x: np.abs(x) ** p[0],
        lambda p, x: 1 / (1 + np.exp(-1e4 * p[0] * x)),
        lambda p, x: np.exp(-p[0] / np.abs(x)),
    ],
)
def test_derivatives_stay_finite_where_the_value_is(call):
    program = traced(lambda p: call(p, np.array([-1.0, 0.0, 1.0])), 1, 3).with_derivatives
    assert np.isfinite(evaluate(program, random_points(1))).all()
    assert np.isfinite(run_compiled(program, random_points(1))).all()


def test_a_ufunc_without_a_compiled_form_runs_through_numpy():
    function = traced(lambda p: special.jv(0, p[0] * X), 1, 7)
    assert function.values(np.array([[2.0]]))[0] == pytest.approx(special.jv(0, 2 * X))
    assert "jv has no compiled form" in function.notes[0]


def test_the_rounding_bound_covers_cancellation_and_no_more():
    program = traced(lambda p: np.sum((p + 1e8) - 1e8), 4).program
    point = random_points(4)[0]
    error = abs(evaluate(program, point[None]).item() - point.sum())
    assert error <= rounding_bound(program, point) < 1e-6


@pytest.mark.parametrize(
    ("centre", "width"), [(0.0, 1.0), (6563.0, 0.1), (1.7e9, 10.0), (0.0, 1e-30), (0.0, 1e30)]
)
def test_differences_find_the_functions_own_scale(centre, width):
    x = centre + width * np.linspace(-3, 3, 30)
    function = traced(lambda p: width * np.exp(-0.5 * ((x - p[0]) / p[1]) ** 2), 2, 30)
    point = np.array([centre, width])
    exact = evaluate(function.with_derivatives, point[None])[1:, 0]
    assert differences(function, point)[1:] == pytest.approx(exact, abs=1e-7)


def test_differences_survive_single_precision_and_stay_within_bounds():
    def rough(points, exploring=False):
        assert (points >= 1).all()
        return np.exp(points * X).astype(np.float32).astype(float)

    found = CentralDifferences(rough, np.ones(1), np.full(1, np.inf))(np.ones(1))
    assert found[1] == pytest.approx(X * np.exp(X), rel=2e-3)
