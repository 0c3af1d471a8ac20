"""Finite Markov chains. Simulation times are for one step, with the chain built beforehand."""

import functools

import numpy as np
from scipy import sparse

import ulam
from benchmarks.speed.races import Limit, Race, megabytes, peak_megabytes, seconds


def dense(size):
    weights = np.random.default_rng(size).random((size, size))
    return weights / weights.sum(axis=1, keepdims=True)


def birth_death(size, up=0.5):
    holds = np.zeros(size)
    holds[[0, -1]] = 1 - up, up
    bands = [np.full(size - 1, 1 - up), holds, np.full(size - 1, up)]
    return sparse.diags_array(bands, offsets=[-1, 0, 1], format="csr")


def lattice(side, dimensions=2, *, reversible):
    """Random weights on the moves between neighbours: the same both ways, or not."""
    line = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    moves = sparse.csr_array(functools.reduce(sparse.kronsum, [line] * dimensions))
    moves.eliminate_zeros()
    moves.data = np.random.default_rng(side).uniform(1, 2, moves.nnz)
    moves = moves + moves.T if reversible else moves
    return sparse.diags_array(1 / moves.sum(axis=1)) @ moves


def stationary(matrix):
    return ulam.MarkovChain(matrix, orientation="rows").stationary()


LARGE = {
    "a birth-death chain of 10⁶ states": lambda: birth_death(10**6, 0.1),
    "a 300 × 300 lattice walk": lambda: lattice(300, reversible=True),
    "an irreversible 300 × 300 lattice walk": lambda: lattice(300, reversible=False),
    "an irreversible 50 × 50 × 50 lattice walk": lambda: lattice(50, 3, reversible=False),
}


def simulation(states, paths, steps, target):
    import quantecon

    ours, peer = ulam.MarkovChain(dense(states)), quantecon.MarkovChain(dense(states))
    generator = np.random.Generator(np.random.SFC64(1))
    return Race(
        f"chain simulation, {states} states, {paths:,} × {steps:,} steps",
        lambda workers: ours.simulate(steps, start=0, paths=paths, rng=1, workers=workers),
        lambda: peer.simulate_indices(steps, init=0, num_reps=paths, random_state=generator),
        target,
        paths * steps,
    )


def dense_law(size, target):
    import quantecon
    from threadpoolctl import threadpool_limits

    matrix = dense(size)

    def ours(workers):
        if workers is None:
            return stationary(matrix)
        with threadpool_limits(workers):
            return stationary(matrix)

    name = f"chain's stationary law, {size} dense states"
    return Race(name, ours, lambda: quantecon.gth_solve(matrix), target)


def small_calls():
    import quantecon

    matrix, peer = dense(3), quantecon.MarkovChain
    calls = {
        "stationary law": (
            lambda: stationary(matrix),
            lambda: peer(matrix).stationary_distributions,
        ),
        "1000 steps": (
            lambda: ulam.MarkovChain(matrix).simulate(1000, start=0),
            lambda: peer(matrix).simulate(1000, init=0),
        ),
    }
    for name, (ours, theirs) in calls.items():
        yield Limit(
            f"chain of 3 states, built anew, {name}: time beyond QuantEcon's",
            lambda ours=ours, theirs=theirs: seconds(ours) - seconds(theirs),
            2e-3,
        )


def hitting_times(size):
    matrix = dense(size)
    return Race(
        f"chain's hitting times, {size} dense states, against LU in NumPy",
        lambda workers: ulam.MarkovChain(matrix).hitting_times(0),
        lambda: np.linalg.solve(np.eye(size - 1) - matrix[1:, 1:], np.ones(size - 1)),
    )


def estimation(steps):
    import quantecon

    path = ulam.MarkovChain(dense(4)).simulate(steps, rng=1)[0]
    return Race(
        f"chain estimated from {steps:,} steps, against QuantEcon's, which has no errors",
        lambda workers: ulam.MarkovChain.estimate(path, rng=1, workers=workers),
        lambda: quantecon.markov.estimate_mc(path),
    )


def peak_of(name):
    return peak_megabytes(
        f"from benchmarks.speed.chains import LARGE, stationary\nstationary(LARGE[{name!r}]())"
    )


def time_of(task, build):
    return seconds(functools.partial(task, build()))


def rows():
    yield simulation(100, 1, 10**6, 3)
    yield simulation(100, 10**4, 1000, 15)
    yield dense_law(2000, 5)
    yield hitting_times(600)
    yield estimation(10**6)
    yield from small_calls()
    for name, build in LARGE.items():
        timing = functools.partial(time_of, stationary, build)
        yield Limit(f"chain's stationary law, {name}", timing, 10)
        yield Limit(f"chain's memory, {name}", functools.partial(peak_of, name), 1000, megabytes)
    questions = {
        "second eigenvalue": lambda chain: chain.eigenvalues(2),
        "law after 10⁹ steps": lambda chain: chain.evolve(0, 10**9),
    }
    for name, ask in questions.items():
        timing = functools.partial(time_of, ask, lambda: ulam.MarkovChain(birth_death(50_000)))
        yield Limit(f"chain's {name}, a walk on 50,000 states", timing, 10)
