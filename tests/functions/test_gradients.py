"""Reverse-mode gradients agree with differences, interpreted and compiled."""

import numpy as np
import pytest
from scipy import special
from tiers import random_points, run_compiled, traced

from ulam.functions.gradients import with_gradient
from ulam.functions.interpreter import evaluate

SIZE = 5
X = np.linspace(0.2, 1.4, 7)
MATRIX = np.sin(np.arange(35.0)).reshape(7, SIZE)
GROUPS = np.array([0, 3, 3, 1, 0, 3, -1])

CASES = {
    "entries": lambda p: p[0] * np.sin(p[1]) / p[4] + p[0] ** p[2],
    "one entry": lambda p: p[3],
    "constant": lambda p: 2.0 + 0 * p[0],
    "sum": lambda p: np.sum(p),
    "entries and whole": lambda p: p[1] * np.sum(p**2) + p[-1],
    "broadcast": lambda p: np.sum(p[0] + X) + np.sum(np.exp(-p[1] * X) * p[2]),
    "repeats": lambda p: np.sum((p[GROUPS] - X) ** 2),
    "sum of repeats": lambda p: np.sum(p[GROUPS]),
    "repeats of repeats": lambda p: np.sum(np.exp(p)[GROUPS][[1, 1, 6, 0]] ** 2),
    "slices": lambda p: np.sum(p[1:] * p[:-1] ** 2) + np.sum(p[::-2] ** 3),
    "entry of an array": lambda p: np.exp(p)[2] * np.cumsum(p)[3],
    "matmul": lambda p: np.sum(np.tanh(MATRIX @ p)) + np.sum(MATRIX @ p),
    "matmul on the left": lambda p: np.sum((p[GROUPS] @ MATRIX) ** 2),
    "quadratic form": lambda p: p @ (MATRIX.T @ MATRIX) @ p,
    "nested sums": lambda p: np.log(np.sum(np.exp(p - np.mean(p)))) + np.std(p),
    "cumsum": lambda p: np.sum(np.cumsum(p) ** 2) + np.sum(np.cumsum(p**2)),
    "extremes": lambda p: np.max(p) * np.min(p**2) + np.prod(p),
    "concatenate": lambda p: np.sum(np.concatenate([p[:2] ** 2, [1.0, p[4]], p[2:]]) ** 2 * X),
    "sum of pieces": lambda p: np.sum(np.concatenate([p**2, p[:2]])),
    "where": lambda p: np.sum(np.where(p > 1, np.sqrt(p - 1), p**2)),
    "branch": lambda p: p[0] * p[1] if p[0] > 1 else np.sum(p**3),
    "special": lambda p: np.sum(special.erf(p)) + np.logaddexp(p[0], p[1]),
    "gammaln": lambda p: np.sum(special.gammaln(p)),
}


@pytest.mark.parametrize("name", CASES)
def test_gradients(name):
    call, points = CASES[name], random_points(SIZE)
    program = with_gradient(traced(call, SIZE).trace, SIZE)
    with np.errstate(invalid="ignore"):
        expected = [
            [call(p), *((call(p + h) - call(p - h)) / 2e-6 for h in 1e-6 * np.eye(SIZE))]
            for p in points
        ]
    interpreted = evaluate(program, points)
    assert interpreted[0] == pytest.approx(np.array(expected), rel=1e-6, abs=1e-6)
    assert run_compiled(program, points) == pytest.approx(interpreted, rel=1e-10, abs=1e-12)


def test_an_operation_with_no_derivative_gives_no_gradient():
    assert with_gradient(traced(lambda p: np.median(p) * p[0], SIZE).trace, SIZE) is None
