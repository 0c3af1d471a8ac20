"""`ulam.metropolis`, and the examples that use it."""

import dataclasses
import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from checkers import assert_rate
from numba import njit

import ulam
from ulam.mcmc import any_state

EXAMPLES = Path(__file__).parents[2] / "examples"
CHANCES = np.array([0.6, 0.3, 0.1])
SHARES = {f"is {k}": lambda state, k=k: state == k for k in range(3)}


def assert_means(run, truths):
    for estimate, truth in zip(run.estimates, truths, strict=True):
        assert estimate.value == pytest.approx(truth, abs=5 * estimate.mc_error)


def log_weight(k):
    return math.log(k + 1)


def lopsided(k, generator):
    u = generator.random()
    return int(u > CHANCES[0]) + int(u > CHANCES[0] + CHANCES[1])


def log_hastings(k, proposed):
    return math.log(CHANCES[k] / CHANCES[proposed])


def test_an_asymmetric_proposal_needs_its_hastings_factor():
    options = {"steps": 20_000, "observe": SHARES, "rng": 1}
    run = ulam.metropolis(log_weight, 0, lopsided, log_hastings=log_hastings, **options)
    assert_means(run, [1 / 6, 1 / 3, 1 / 2])
    with pytest.raises(AssertionError):
        assert_means(ulam.metropolis(log_weight, 0, lopsided, **options), [1 / 6, 1 / 3, 1 / 2])


def test_compiled_python_and_in_place_forms_take_the_same_walk():
    def walk(wrap):
        weigh, propose, hastings = map(wrap, (log_weight, lopsided, log_hastings))
        return ulam.metropolis(weigh, 0, propose, log_hastings=hastings, steps=3000, rng=1)

    plain, compiled, start = walk(lambda function: function), walk(njit), [0]
    in_place = ulam.metropolis(
        None,
        start,
        lopsided,
        change=lambda state, k: log_weight(k) - log_weight(state[0]),
        apply=lambda state, k: state.__setitem__(0, k),
        log_hastings=lambda state, k: log_hastings(state[0], k),
        steps=3000,
        rng=1,
    )
    assert "Compiled" in compiled.method
    assert "Compiled" not in plain.method
    assert np.array_equal(plain.draws, compiled.draws)
    assert np.array_equal(plain.draws, in_place.draws)
    assert start == [0]


@pytest.mark.parametrize("start", [np.zeros(1), (np.zeros(1),)], ids=["array", "nested"])
def test_a_rejected_move_made_in_place_leaves_no_mark(start):
    @njit
    def nudge(state, generator):
        if isinstance(state, tuple):
            state[0][0] += 2 * generator.normal()
        else:
            state[0] += 2 * generator.normal()
        return state

    square = njit(lambda state: np.asarray(state[0]).ravel()[0] ** 2)
    weigh = njit(lambda state: -square(state) / 2)
    assert_means(ulam.metropolis(weigh, start, nudge, observe=square, steps=4000, rng=1), [1])
    assert not np.any(start)


def test_permutations_have_one_fixed_point_on_average():
    def swap(order, generator):
        i, j = generator.integers(6), generator.integers(6)
        order[i], order[j] = order[j], order[i]
        return order

    def fixed(order):
        return sum(k == entry for k, entry in enumerate(order))

    options = {"observe": fixed, "steps": 3000, "chains": 2, "rng": 1}
    run = ulam.metropolis(lambda order: 0, list(range(6)), swap, **options)
    assert_means(run, [1])
    assert run.series["fixed"].shape == (2, 3000)
    assert not np.array_equal(*run.draws)


def test_thinning_a_long_run_sees_every_phase_of_a_periodic_walk(monkeypatch):
    monkeypatch.setattr(any_state, "_MAX_RECORDS", 1000)
    run = ulam.metropolis(lambda k: 0, 0, lambda k, generator: 1 - k, steps=4000, rng=1)
    assert run.n == 1000
    assert_means(run, [0.5])


def test_a_weight_may_be_an_unhashable_object():
    @dataclasses.dataclass
    class Weight:
        slope: float

        def __call__(self, k):
            return self.slope * k

    run = ulam.metropolis(Weight(1), 0, lambda k, g: g.integers(2), steps=4000, rng=1)
    assert_means(run, [math.e / (1 + math.e)])


@pytest.mark.parametrize("undefined", [math.nan, math.inf])
def test_undefined_weights_and_unseen_events_are_noted(undefined):
    run = ulam.metropolis(
        lambda k: undefined if k == 2 else 0, 0, lopsided, observe=SHARES, steps=2000, rng=1
    )
    assert "rejected" in run.notes[0]
    assert "is 2 never changed" in run.notes[1]


def test_a_walk_that_never_moves_is_a_problem():
    with pytest.warns(ulam.UnreliableResultWarning):
        run = ulam.metropolis(lambda k: -1e9 * k, 0, lambda k, g: k + 1, steps=100, rng=1)
    assert [problem.code for problem in run.problems] == ["stuck"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log_weight": None}, "either log_weight"),
        ({"log_weight": lambda k: -math.inf}, "allowed state"),
        ({"log_weight": None, "change": max, "apply": max}, "in place"),
        ({"propose": lambda k, generator: None}, "returned None"),
        ({"observe": lambda k: [k, k]}, "one number"),
        ({"observe": {"k": "k"}}, "function of the state"),
        ({"start": "word"}, "what to average"),
        ({"steps": 0}, "steps"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ulam.InputError, match=message):
        ulam.metropolis(**{"log_weight": log_weight, "start": 0, "propose": lopsided} | options)


def test_the_pebble_walk_finds_pi_only_if_it_stays_put():
    example = runpy.run_path(str(EXAMPLES / "pebble_walk.py"))
    run = example["walk"](steps=50_000)
    assert_means(run, [math.pi])
    assert 2 < run[0].mc_error / (run[0].error / math.sqrt(run.n)) < 4
    assert f"{run[0].value:.3f} ± {run[0].mc_error:.3f}" in str(run)
    with pytest.raises(AssertionError):
        assert_means(example["walk"](example["throw_until_inside"], 50_000), [math.pi])


def test_the_ising_model_agrees_with_enumeration():
    example = runpy.run_path(str(EXAMPLES / "ising.py"))
    run = example["simulate"]()
    assert "Compiled" in run.method
    assert_means(run, example["enumerate_states"]().values())


@pytest.mark.slow
def test_errors_of_averages_cover():
    example = runpy.run_path(str(EXAMPLES / "ising.py"))
    exact = example["enumerate_states"]()["energy"]
    found = [example["simulate"](10_000, seed)["energy"] for seed in range(200)]
    assert_rate([abs(e.value - exact) < e.mc_error for e in found], 0.6827)
