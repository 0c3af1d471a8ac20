import warnings

import numpy as np
import pandas as pd
import pytest
from checkers import assert_rate, covers
from numpy.testing import assert_allclose

from ulam import InputError, MarkovChain, UnreliableResultWarning

CYCLE = MarkovChain([[0.2, 0.7, 0.1], [0.1, 0.3, 0.6], [0.5, 0.1, 0.4]], states=["a", "b", "c"])


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=UnreliableResultWarning):
        return MarkovChain.estimate(*arguments, **options)


def codes(result):
    return [problem.code for problem in result.problems]


def test_text_labels_from_an_irreversible_chain():
    labels = np.array(CYCLE.states)[CYCLE.simulate(20_000, rng=1)[0]]
    found = MarkovChain.estimate(labels, rng=1)
    assert (found.states, found.n, found.is_reversible) == (CYCLE.states, 19_999, False)
    assert (abs(found.matrix - CYCLE.matrix) < 5 * found.matrix_errors).all()
    assert found["a -> b"].value == found.transition("a", "b").value == found.matrix[0, 1]
    assert_allclose(found.values[:3], found.stationary(), 1e-14)
    assert_allclose(np.sqrt(found.covariance.diagonal()), found.errors)


def test_two_states_have_the_textbook_errors():
    found = MarkovChain.estimate(counts=[[6000, 4000], [4000, 4000]], rng=1)
    assert found["0 -> 1"].error == pytest.approx(np.sqrt(0.4 * 0.6 / 10_000), rel=1e-3)
    variance = 5 / 9 * 4 / 9 * (1 + 0.1) / (1 - 0.1) / 18_000
    assert found["0"].error == pytest.approx(np.sqrt(variance), rel=0.04)
    assert found.correlation[0, 1] == pytest.approx(-1)


@pytest.mark.parametrize(
    ("sequence", "options"),
    [
        (["a", "a", "b", None, "b", "a"], {}),
        (["a", "a", "b", np.nan, "b", "a"], {}),
        (pd.Series(["a", "a", "b", pd.NA, "b", "a"], dtype="string"), {}),
        (np.ma.masked_equal([3, 3, 10, 0, 10, 3], 0), {}),
        ([["a", "a", "b"], ["b", "a"], []], {}),
        ([np.array([-1, -1, 5]), np.array([5, -1])], {}),
        ([(0, 1), (0, 1), (1, 0), None, (1, 0), (0, 1)], {}),
        ({"s": list("abaab"), "id": [1, 2, 1, 2, 1]}, {"column": "s", "by": "id"}),
    ],
)
def test_no_transition_is_counted_across_a_break(sequence, options):
    assert quietly(sequence, **options).counts.tolist() == [[1, 1], [1, 0]]


def test_states_are_sorted_naturally_unless_given():
    assert quietly(["s10", "s2", "s10"]).states == ("s2", "s10")
    assert quietly("HTTH", states="TH").counts.tolist() == [[1, 1], [1, 0]]


def test_a_seed_repeats_on_any_workers():
    counts = np.random.default_rng(1).integers(5, 50, (25, 25))
    one = MarkovChain.estimate(counts=counts, workers=1)
    three = MarkovChain.estimate(counts=counts, rng=one.seed, workers=3)
    assert one.to_dict() == three.to_dict()
    assert (one.factor == three.factor).all()


def test_a_move_that_was_never_seen_has_an_upper_limit():
    found = MarkovChain.estimate("abc" * 100, rng=1)
    assert found["a -> c"].interval(0.95) == pytest.approx((0, 0.0247), abs=1e-4)


def test_problems():
    with pytest.warns(UnreliableResultWarning, match="No step from 'z'"):
        assert codes(MarkovChain.estimate("ab" * 50 + "z")) == ["unseen-exits"]
    assert codes(quietly("a" * 500 + "b" * 500)) == ["few-transitions"]
    assert codes(quietly("aabb" * 50)) == ["longer-memory"]


def test_several_closed_classes_leave_only_the_transitions():
    found = MarkovChain.estimate([list("abb"), list("acc")] * 10, rng=1)
    assert found.names[0] == "a -> a"
    assert found.factor.shape[0] == 9
    assert "2 stationary laws" in str(found)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sequence": ["a"]}, "no transitions"),
        ({"sequence": []}, "no transitions"),
        ({"sequence": "rain.csv"}, "column="),
        ({"sequence": np.arange(10**5) / 7}, "100,000 different states"),
        ({"sequence": "abc", "states": "ab"}, "no state 'c'"),
        ({"counts": [[0.5, 0.5], [1, 0]]}, "row 0, column 0 is 0.5"),
        ({}, "either"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        MarkovChain.estimate(**options)


def ring(size):
    eye = np.eye(size)
    return 0.2 * eye + 0.5 * np.roll(eye, 1, axis=1) + 0.3 * np.roll(eye, -1, axis=1)


DESIGNS = {
    "short": ([[0.6, 0.4], [0.5, 0.5]], 1, 50),
    "sticky": ([[0.98, 0.02], [0.05, 0.95]], 1, 1000),
    "rare state": ([[0.7, 0.28, 0.02], [0.4, 0.59, 0.01], [0.5, 0.3, 0.2]], 1, 1000),
    "many short paths": (CYCLE.matrix, 100, 4),
    "few possible moves": (ring(12), 1, 2000),
}


def trials(name, repeats):
    matrix, paths, steps = DESIGNS[name]
    chain = MarkovChain(matrix, orientation="rows")
    found = [
        quietly(chain.simulate(steps, paths=paths, rng=s), states=chain.states, n_draws=999, rng=s)
        for s in range(repeats)
    ]
    return found, {"0": chain.stationary()[0], "0 -> 1": chain.matrix[0, 1]}


@pytest.mark.parametrize(
    ("name", "repeats"),
    [("many short paths", 300), *(pytest.param(d, 3000, marks=pytest.mark.slow) for d in DESIGNS)],
)
def test_intervals_cover_and_alarms_are_rare(name, repeats):
    found, truths = trials(name, repeats)
    for quantity, truth in truths.items():
        assert_rate([covers(one[quantity], truth) for one in found], 0.67, 0.70)
        assert_rate([covers(one[quantity], truth, 0.95) for one in found], 0.945, 0.955)
    assert_rate([bool(one.problems) for one in found], 0, 0.01)


@pytest.mark.parametrize("margins", [False, True])
@pytest.mark.parametrize("days", ["aababbaa", "aababbac", "caababba"])
def test_a_cross_tabulation_gives_the_counts_of_its_sequence(days, margins):
    before, after = pd.Series(list(days[:-1])), pd.Series(list(days[1:]))
    found, expected = quietly(counts=pd.crosstab(before, after, margins=margins)), quietly(days)
    assert (found.states, found.counts.tolist()) == (expected.states, expected.counts.tolist())


def test_a_cross_tabulation_of_shares_loses_its_margin():
    days = pd.Series(list("aababbaa"))
    shares = pd.crosstab(days, days.shift(-1), margins=True, normalize="index")
    assert_allclose(MarkovChain(shares).matrix, [[1 / 2, 1 / 2], [2 / 3, 1 / 3]])


def test_counts_of_a_state_named_all(tmp_path):
    (tmp_path / "counts.csv").write_text(",some,all\nsome,30,12\nall,11,7\n")
    assert quietly(counts=tmp_path / "counts.csv").counts.tolist() == [[30, 12], [11, 7]]


def test_a_column_vector_is_one_sequence():
    assert quietly(np.array([[0], [1], [0], [1]])).counts.tolist() == [[0, 2], [1, 0]]


@pytest.mark.parametrize(("data", "note"), [("a b b a", "split"), ([[3, 1], [1, 3]], "counts=")])
def test_a_doubtful_sequence_gets_a_note(data, note):
    assert note in quietly(data).notes[0]


def test_the_summary_of_an_estimate_takes_a_level():
    found = MarkovChain.estimate(counts=[[30, 12], [11, 7]], level=0.9, rng=1)
    assert found.summary()["0"].interval() == found["0"].interval(0.9)
    assert found.summary(level=0.5)["0"].interval() == found["0"].interval(0.5)
