"""Chains on which the usual linear algebra goes wrong, and large ones."""

import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.fft import dct, idct

from ulam import InputError, MarkovChain
from ulam.markov import ordering
from ulam.markov.evolution import _Stepper


def squares(side):
    """The unit squares of a lattice, as cycles."""
    grid = np.arange(side**2).reshape(side, side)
    corners = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.column_stack([corner.ravel() for corner in corners])


def triangles(states, rounds, seed=1):
    """Random cycles, which link the states so richly that elimination fills in."""
    generator = np.random.default_rng(seed)
    return [generator.permutation(states).reshape(-1, 3) for _ in range(rounds)]


def test_a_periodic_chain_has_a_stationary_law_but_no_limit(build):
    chain = build([[0, 1], [1, 0]])
    assert chain.stationary().tolist() == [0.5, 0.5]
    assert (chain.period, chain.is_ergodic, chain.eigenvalues().tolist()) == (2, False, [1, -1])
    assert chain.mixing_time() == chain.relaxation_time() == math.inf
    assert chain.evolve(0, [10**18, 10**18 + 1]).tolist() == [[1, 0], [0, 1]]


def test_two_stationary_laws(build):
    chain = build([[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]])
    assert chain.stationary_distributions().tolist() == [[1, 0, 0], [0, 0, 1]]
    assert chain.hitting_times(0).tolist() == [0, math.inf, math.inf]
    with pytest.raises(InputError, match="2 stationary laws"):
        chain.stationary()


def test_moves_too_small_to_show_in_the_diagonal():
    e = 1e-17
    chain = MarkovChain([[1 - e, e], [2 * e, 1 - 2 * e]])
    assert_allclose(chain.stationary(), [2 / 3, 1 / 3], 1e-15)
    assert_allclose(chain.evolve(0, 10**17)[1], (1 - math.exp(-3)) / 3, 1e-13)
    assert chain.relaxation_time() == pytest.approx(1 / (3 * e))
    assert chain.mixing_time() == pytest.approx(math.log(8 / 3) / (3 * e))


def test_the_relaxation_between_two_deep_wells(build):
    e = 1e-30
    chain = build([[0.5, 0.5, 0, 0], [0.5, 0.5, e, 0], [0, e, 0.5, 0.5], [0, 0, 0.5, 0.5]])
    assert chain.relaxation_time() == pytest.approx(1 / e)


@pytest.mark.parametrize("size", [50, 2000])
@pytest.mark.parametrize("up", [0.1, 0.9])
def test_a_walk_with_a_drift(build, walk, size, up):
    law = build(walk(size, up)).stationary()[:: 1 if up < 0.5 else -1]
    assert_allclose(law, 8 / 9 * (1 / 9) ** np.arange(size), 1e-12, 1e-307)
    assert law[49] == pytest.approx(1.55226e-47, rel=1e-5, abs=0)


def test_a_drift_does_not_spoil_the_eigenvalues(build, walk):
    assert build(walk(300, 0.1)).eigenvalues(2)[1] == pytest.approx(0.6 * math.cos(math.pi / 300))


def test_wells_that_are_linked_through_probabilities_below_any_float(build, walk):
    moves = walk(1200, np.repeat([0.1, 0.9], 600)).tolil()
    for end, beyond in ((0, 2), (-1, -3)):  # One-way jumps make it irreversible.
        moves[end, end], moves[end, beyond] = 0.8, 0.1
    law = build(moves).stationary()
    assert law[600] == 0
    assert_allclose(law, law[::-1], 1e-12, 1e-307)


@pytest.mark.parametrize("side", [5, 20])
def test_an_irreversible_lattice_with_a_steep_law(build, circulation, side):
    law = np.exp(-np.arange(side**2.0) / 2 + np.random.default_rng(1).random(side**2))
    chain = build(circulation(law, [squares(side)]))
    assert not chain.is_reversible
    assert_allclose(chain.stationary(), law / law.sum(), 1e-12)


def test_hitting_times_on_a_long_walk(build, walk):
    states = np.arange(700)
    assert_allclose(build(walk(700)).hitting_times(0), states * (1399 - states), 1e-12)


def test_a_defective_matrix_has_no_modes(build):
    with pytest.raises(InputError, match="defective"):
        build([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]]).modes(0)


def test_a_long_sparse_walk_is_never_made_dense(walk):
    size = 50_000
    MarkovChain(walk(5)).hitting_times(0)  # Compiling takes memory too.
    tracemalloc.start()
    chain = MarkovChain(walk(size))
    law, values, times = chain.stationary(), chain.eigenvalues(2), chain.hitting_times(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * size
    assert_allclose(law, 1 / size, 1e-12)
    assert_allclose(values, [1, math.cos(math.pi / size)], 1e-14)
    assert times[-1] == pytest.approx(size * (size - 1), rel=1e-11)


@pytest.mark.parametrize("steps", [100, 10**5 + 1, 10**7, 10**12])
def test_many_steps_of_a_slow_sparse_walk(walk, steps):
    size = 5000
    start = np.eye(1, size)[0]
    exact = idct(dct(start) * np.cos(np.pi * np.arange(size) / size) ** steps)
    assert abs(MarkovChain(walk(size)).evolve(0, steps) - exact).sum() < 1e-8


def test_many_steps_of_large_irreversible_chains(circulation):
    size = 3000
    ring = sparse.eye_array(size, k=1) + sparse.eye_array(size, k=1 - size)
    assert MarkovChain(ring, orientation="rows").evolve(0, 10**12 + 7)[1007] == 1
    law = np.random.default_rng(1).uniform(1, 2, size)
    chain = MarkovChain(circulation(law, triangles(size, 6)), orientation="rows")
    assert_allclose(chain.evolve(0, 10**12), law / law.sum(), 1e-9)
    time = chain.mixing_time(start=0)
    distances = abs(chain.evolve(0, [time - 1, time]) - chain.stationary()).sum(axis=1) / 2
    assert distances[0] > 0.25 >= distances[1]


def test_many_steps_of_a_slow_ring_that_turns():
    size = 20_000
    ring = sparse.eye_array(size, k=1) + sparse.eye_array(size, k=1 - size)
    chain = MarkovChain((ring + sparse.eye_array(size)) / 2, orientation="rows")
    assert_allclose(chain.evolve(0, 10**12), 1 / size, 1e-12)
    assert chain.evolve(0, 25_000) @ np.arange(size) == pytest.approx(12_500)


def test_the_leading_eigenvalues_of_sparse_lattices_with_their_repeats(walk):
    across, along = (np.cos(np.pi * np.arange(size) / size) for size in (50, 50))
    exact = np.add.outer(across, along).ravel() / 2
    found = MarkovChain(sparse.kronsum(walk(50), walk(50)) / 2).eigenvalues(6)
    assert_allclose(found, exact[np.argsort(-abs(exact + 1e-13))][:6], 1e-11)

    turn = np.roll(np.eye(3), 1, axis=1) * 0.001 + 0.999 * np.eye(3)
    slow = 0.5 * walk(700) + 0.5 * sparse.eye_array(700)
    found = MarkovChain(sparse.kron(turn, slow), orientation="rows").eigenvalues(3)
    assert_allclose(found, (1 + np.cos(np.pi * np.arange(3) / 700)) / 2, 1e-10)


class TestIteration:
    @pytest.fixture(autouse=True)
    def no_room_to_eliminate(self, monkeypatch):
        monkeypatch.setattr(ordering, "MAX_FILL", 1000)

    def test_every_entry_is_right(self, circulation):
        law = np.exp(-np.add.outer(np.arange(25), np.arange(25)).ravel())
        chain = MarkovChain(circulation(law, [squares(25)]), orientation="rows")
        assert_allclose(chain.stationary(), law / law.sum(), 1e-6)

    def test_hitting_times_and_absorption(self, circulation):
        matrix = circulation(np.ones(600), triangles(600, 4)).tolil()
        matrix[:2] = np.eye(2, 600)
        chain, dense = (MarkovChain(m, orientation="rows") for m in (matrix, matrix.toarray()))
        assert_allclose(chain.absorption_times(), dense.absorption_times(), 1e-9)
        assert_allclose(chain.absorption_probabilities(), dense.absorption_probabilities(), 1e-9)

    def test_a_small_residual_is_not_taken_for_an_answer(self, circulation):
        half = circulation(np.ones(300), triangles(300, 4))
        matrix = sparse.block_diag([half, half], "lil")
        matrix[0, 300], matrix[300, 0] = 1e-17, 3e-17
        with pytest.raises(InputError, match="could not prove"):
            MarkovChain(matrix, orientation="rows").stationary()


@pytest.mark.slow
def test_a_million_states(walk):
    size = 10**6
    assert_allclose(MarkovChain(walk(size)).stationary(), 1 / size, 1e-9)
    assert MarkovChain(walk(size, 0.9)).stationary()[-1] == pytest.approx(8 / 9)


@pytest.mark.slow
@pytest.mark.parametrize("cycles", [lambda: [squares(300)], lambda: triangles(90_000, 5)])
def test_large_irreversible_chains(circulation, cycles):
    law = np.random.default_rng(1).uniform(1, 10, 90_000)
    chain = MarkovChain(circulation(law, cycles()), orientation="rows")
    assert_allclose(chain.stationary(), law / law.sum(), 1e-9)


def test_a_hopeless_evolution_is_refused_early(monkeypatch):
    """Two irreversible halves, each quick to mix, are joined by moves of chance 1e-9."""
    half, rng = 1100, np.random.default_rng(1)
    shuffles = sum(sparse.eye_array(half, format="csr")[rng.permutation(half)] for _ in range(3))
    matrix = sparse.kron([[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]], shuffles / 3)
    steps, plod = [], _Stepper._plod
    monkeypatch.setattr(_Stepper, "_plod", lambda *args: steps.append(args[2]) or plod(*args))
    with pytest.raises(InputError, match="no shortcut"):
        MarkovChain(matrix, orientation="rows").evolve(0, 10**9)
    assert sum(steps) < 1000
