import math

import numpy as np
import pytest
from tiers import random_points, run_compiled, traced

from ulam.functions.interpreter import GraphMismatch


def fingerprint(call, rows=1):
    return traced(call, 1, rows).with_derivatives.fingerprint


def test_numbers_and_lengths_are_data_but_small_exponents_are_structure():
    def model(rows, first, second, exponent=2):
        return fingerprint(lambda p: (first * p[0] + second * np.ones(rows)) ** exponent, rows)

    assert model(5, 2.0, 3.0) == model(900, 0.0, 0.0) == model(5, 1.0, 1.0)
    assert model(5, 2.0, 3.0) != model(5, 2.0, 3.0, exponent=3)
    assert model(5, 2.0, 3.0, exponent=2.3) == model(5, 2.0, 3.0, exponent=2.4)


def test_a_loop_over_an_array_is_not_unrolled():
    assert len(traced(lambda p: np.sum(np.exp(p) ** 2), 10_000).program.nodes) < 10


def test_code_before_a_branch_is_traced_once():
    def function(p):
        shared = np.exp(3.0 * p[0])
        return shared if p[0] > 1 else -shared

    assert [node.op for node in traced(function, 1).program.nodes].count("exp") == 1


def test_a_branch_that_raises_becomes_a_guard():
    def function(p):
        if p[0] < 0:
            raise ValueError("negative")
        return p[0]

    guarded, points = traced(function, 1), random_points(1)
    assert run_compiled(guarded.program, points).ravel() == pytest.approx(points.ravel())
    points[5] = -1
    assert run_compiled(guarded.program, points) is None
    with pytest.raises(GraphMismatch):
        guarded.values(points)


def endless(p):
    total = p[0]
    while total > 1e-9:
        total = total / 2
    return total


def swallowing(p):
    try:
        return math.exp(p[0])
    except BaseException:
        return 0.0


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda p: math.exp(p[0]), "np.exp, not math.exp"),
        (swallowing, "return math.exp(p[0])"),
        (endless, "over 64 paths"),
        (lambda p: np.interp(0.5, [0, 1], p), "np.interp cannot be compiled"),
        (lambda p: np.sum(p[p > 1]), "Use np.where"),
        (lambda p: np.abs(p[0] * 1j), "not plain real numbers"),
        (lambda p: np.sum(p[0] * np.ones((2, 2))), "two or more dimensions"),
    ],
)
def test_the_note_names_the_line_and_what_to_write(call, advice):
    function = traced(call, 2)
    (note,) = function.notes
    assert "test_tracer.py, line" in note
    assert advice in note
    assert function.values(np.array([[0.5, 2.0]])).item() == call(np.array([0.5, 2.0]))


def test_verification_catches_hidden_state_however_small():
    calls = []

    def counting(p):
        calls.append(p)
        return p[0] + 1e-11 * len(calls)

    with pytest.raises(GraphMismatch):
        traced(counting, 1).verify(random_points(1))


@pytest.mark.parametrize(
    ("call", "linear"),
    [
        (lambda p: p[0] + np.sum(p[1] * np.arange(3)) / 7, True),
        (lambda p: np.where(True, p[0], -p[1]), True),
        (lambda p: p[0] * p[1], False),
        (lambda p: p[0] / p[1], False),
        (lambda p: p[0] + (p[1] > 0), False),
        (lambda p: p[0] if p[1] > 0 else -p[0], False),
    ],
)
def test_linearity(call, linear):
    assert traced(call, 2).is_linear([0, 1]) == linear
    assert traced(call, 2).is_linear([0])
