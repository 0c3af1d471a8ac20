import numpy as np
import pytest
from checkers import FALSE_ALARM, assert_frequencies
from scipy import stats

from ulam import MarkovChain

MATRIX = np.array([[0.1, 0.2, 0.3, 0.4], [0, 0, 1, 0], [0.97, 0.001, 0, 0.029], [0.5, 0, 0, 0.5]])


def assert_follows(counts, chances):
    assert not counts[chances == 0].any()
    if np.count_nonzero(chances) > 1:
        assert_frequencies(counts[chances > 0], chances[chances > 0])


@pytest.mark.parametrize(("paths", "steps"), [(1, 400_000), (7, 50_001), (100_003, 4)])
def test_each_step_follows_its_row_whatever_came_before(build, paths, steps):
    found = build(MATRIX).simulate(steps, paths=paths, rng=1)
    assert found.shape == (paths, steps)
    triples = found[:, :-2] * 16 + found[:, 1:-1] * 4 + found[:, 2:]
    counts = np.bincount(triples.ravel(), minlength=64).reshape(4, 4, 4)
    for before, now in zip(*np.nonzero(MATRIX > 0.01), strict=True):
        assert_follows(counts[before, now], MATRIX[now])


def test_a_long_uneven_row():
    law = np.random.default_rng(1).dirichlet(np.full(300, 2.0))
    path = MarkovChain(np.tile(law, (300, 1))).simulate(10**6, rng=2)
    assert_frequencies(np.bincount(path[0]), law)


@pytest.mark.parametrize("start", [None, 2, [0.2, 0, 0.7, 0.1]])
def test_the_first_column_is_the_start(start):
    chain = MarkovChain(MATRIX)
    law = chain.stationary() if start is None else chain.evolve(start, 0)
    firsts = chain.simulate(1, start=start, paths=20_000, rng=1)
    assert_follows(np.bincount(firsts[:, 0], minlength=4), law)


def test_a_seed_gives_the_same_paths_however_the_work_is_cut(build):
    chain = build(MATRIX)
    paths = chain.simulate(3000, paths=700, rng=5, workers=1)
    assert (paths == chain.simulate(3000, paths=700, rng=5, workers=3)).all()
    assert (paths[:5, :131] == chain.simulate(131, paths=5, rng=5)).all()
    assert (paths != chain.simulate(3000, paths=700, rng=6)).any()
    one, two = (chain.simulate(10**6, paths=count, rng=5) for count in (1, 2))
    assert (one[0] == two[0]).all()
    assert (MATRIX[one[0, :-1], one[0, 1:]] > 0).all()


@pytest.mark.parametrize("size", [3000, 10**12])
def test_an_ensemble_scatters_binomially_about_the_master_equation(build, size):
    chain, start = build(MATRIX), [0.5, 0.5, 0, 0]
    runs = np.array([chain.ensemble(size, 3, start=start, rng=seed) for seed in range(200)])
    exact = chain.evolve(start, range(4))
    assert runs.sum(axis=2) == pytest.approx(1)
    assert not runs[:, exact == 0].any()
    scores = (runs - exact)[:, exact > 0] / np.sqrt(exact * (1 - exact) / size)[exact > 0]
    tails = stats.chi2(200).cdf(np.square(scores).sum(axis=0))
    assert np.minimum(tails, 1 - tails).min() > FALSE_ALARM / 30


def test_an_ensemble_is_the_same_on_any_workers():
    one, three = (MarkovChain(MATRIX).ensemble(2000, 900, rng=1, workers=w) for w in (1, 3))
    assert (one == three).all()
