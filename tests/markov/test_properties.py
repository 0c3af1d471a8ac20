"""What holds for every chain. Exact rational arithmetic is the judge."""

import math
from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import sparse

from ulam import InputError, MarkovChain

MILD = [0, 0, 0, 1, 2, 7]
WILD = [0.0, 0.0, 0.0, 1.0, 3.0, 1e-9, 1e-17, 1e-120, 1e-250]


@st.composite
def chains(draw, weights=MILD):
    """One random chain, dense and sparse."""
    size = draw(st.integers(1, 7))
    table = draw(arrays(float, (size, size), elements=st.sampled_from(weights), fill=st.nothing()))
    table += np.diag(~table.any(axis=1))
    forms = table, sparse.coo_array(table)
    return [MarkovChain(form, orientation="rows", normalize=True) for form in forms]


def exact_generator(chain):
    """I − P, with the diagonal that makes the rows sum to exactly 0."""
    moves = np.vectorize(Fraction, otypes=[object])(chain.matrix)
    return np.diag(moves.sum(axis=1)) - moves


def solve(matrix, right):
    table = np.column_stack([matrix, right]) + Fraction(0)
    for k in range(len(table)):
        pivot = next(i for i in range(k, len(table)) if table[i, k])
        table[[k, pivot]] = table[[pivot, k]]
        row = table[k] / table[k, k]
        table = table - np.outer(table[:, k], row)
        table[k] = row
    return np.vectorize(lambda x: float(x) if x < 1e308 else math.inf)(table[:, len(table) :])


def reachable(chain):
    return np.linalg.matrix_power((chain.matrix > 0) | np.eye(len(chain.states), dtype=bool), 8)


@given(chains(WILD))
def test_stationary_laws_are_right_in_every_entry(pair):
    generator = exact_generator(pair[0])
    for at, states in enumerate(pair[0].closed_classes):
        system, exact = generator[np.ix_(states, states)].T, np.zeros(len(generator))
        system[0] = 1
        exact[states] = solve(system, [1] + [0] * (len(states) - 1))[:, 0]
        for chain in pair:
            law = chain.stationary_distributions()[at]
            assert_allclose(law, exact, 1e-13, 1e-307)
            assert_allclose(chain.evolve(law, 1), law, 1e-13, 1e-307)


@given(chains(WILD))
def test_absorption_is_right_in_every_entry(pair):
    generator, inside = exact_generator(pair[0]), pair[0].transient_states
    if inside:
        arrivals = [-generator[np.ix_(inside, end)].sum(axis=1) for end in pair[0].closed_classes]
        right = np.column_stack([[1] * len(inside), *arrivals])
        exact = solve(generator[np.ix_(inside, inside)], right)
        for chain in pair:
            assert_allclose(chain.absorption_times()[inside], exact[:, 0], 1e-13)
            assert_allclose(chain.absorption_probabilities()[inside], exact[:, 1:], 1e-13, 1e-307)


@given(chains())
def test_hitting_times_are_finite_just_where_arrival_is_sure(pair):
    stopped = pair[0].matrix.copy()
    stopped[0] = np.eye(len(stopped))[0]
    is_sure = np.linalg.matrix_power(stopped, 2**16)[:, 0] > 1 - 1e-9
    for chain in pair:
        times = chain.hitting_times(0)
        assert (np.isfinite(times) == is_sure).all()
        finite = np.where(is_sure, times, 0)
        assert_allclose((1 + stopped @ finite)[is_sure][1:], finite[is_sure][1:], 1e-13)


@given(chains())
def test_classes_and_periods_follow_their_definitions(pair):
    linked = reachable(pair[0]) & reachable(pair[0]).T
    classes = sorted({tuple(np.flatnonzero(row)) for row in linked})
    returns = [np.linalg.matrix_power(pair[0].matrix, n).diagonal() > 0 for n in range(1, 30)]
    periods = [math.gcd(*np.flatnonzero(times) + 1) for times in np.transpose(returns)]
    for chain in pair:
        assert list(map(tuple, chain.classes)) == classes
        assert chain.period == math.lcm(*(periods[end[0]] for end in chain.closed_classes))
        assert chain.is_ergodic == (len(classes) == 1 and periods[0] == 1)


@given(chains(WILD) | chains())
def test_no_eigenvalue_lies_beyond_one(pair):
    for chain in pair:
        values = chain.eigenvalues()
        assert values[0] == 1
        assert abs(values).max() <= 1 + 3e-16
        for n in (1, 2, 3):
            assert_allclose((values**n).sum(), pair[0].power(n).trace(), atol=1e-9)
        assert chain.relaxation_time() >= 1 - 1e-9


@given(chains(), st.lists(st.integers(0, 300), min_size=1, max_size=4))
def test_the_master_equation_agrees_with_powers_and_modes(pair, steps):
    exact = [np.linalg.matrix_power(pair[0].matrix, n)[0] for n in steps]
    assert_allclose(pair[1].power(steps[0]).toarray()[0], exact[0], 1e-11)
    for chain in pair:
        assert_allclose(chain.evolve(0, steps), exact, 1e-11, 1e-300)
        late = chain.evolve(0, 10**12 + np.arange(chain.period)).mean(axis=0)
        assert_allclose(late, chain.limit(0), atol=1e-13)
        try:
            modes = chain.modes(0)
        except InputError:
            assert np.diff(np.sort(abs(chain.eigenvalues()))).min() < 1e-3
        else:
            assert_allclose(modes.at(steps), exact, atol=1e-8)


@given(chains())
def test_the_mixing_time_is_the_first_step_that_is_close(pair):
    for chain in pair:
        if (time := chain.mixing_time(0.0123)) < math.inf:
            laws = np.array([chain.evolve(s, [max(time - 1, 0), time]) for s in chain.states])
            before, after = abs(laws - chain.stationary()).sum(axis=2).max(axis=0) / 2
            assert after <= 0.0123
            assert before > 0.0123 or time == 0
        else:
            assert chain.period > 1 or len(chain.closed_classes) > 1


@given(chains())
def test_the_imbalance_is_the_largest_net_flow(pair):
    flows = pair[0].stationary_distributions().sum(axis=0)[:, None] * pair[0].matrix
    largest = (flows - flows.T).max()
    for chain in pair:
        assert chain.is_reversible == (largest < 1e-12)
        if found := chain.imbalance():
            assert_allclose(found.forward - found.backward, largest, 1e-7)
            assert_allclose(found.forward, flows[found.source, found.target])


@given(chains(), arrays(float, 7, elements=st.floats(-30, 30)))
def test_a_metropolis_matrix_obeys_detailed_balance(proposals, logs):
    logs = logs[: len(proposals[0].states)]
    dense = MarkovChain.metropolis(np.exp(logs), proposals[0])
    flows = np.exp(logs)[:, None] * dense.matrix
    assert_allclose(flows, flows.T, 1e-13)
    assert dense.is_reversible
    if dense.is_irreducible:
        assert_allclose(dense.stationary(), np.exp(logs) / np.exp(logs).sum(), 1e-13)
    from_logs = MarkovChain.metropolis(logs, proposals[1].matrix, log=True)
    assert_allclose(from_logs.matrix.toarray(), dense.matrix, 1e-13, 1e-14)
