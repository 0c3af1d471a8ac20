"""The textbook methods, and their worked answers."""

import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from checkers import assert_rate, covers
from scipy import stats

import ulam
from ulam.integration.sobol import direction_numbers

SQUARE = {"x": (-1, 1), "y": (-1, 1)}
CIRCLE = "x^2 + y^2 < 1"


def darts(n, rng, condition=CIRCLE, **options):
    return ulam.volume(condition, SQUARE, n=n, method="darts", rng=rng, **options)


def test_772_hits_of_1000():
    result = next(r for r in (darts(1000, seed) for seed in range(2000)) if r.hits == 772)
    assert (result.value, round(result.error, 3), result.n) == (3.088, 0.053, 1000)
    exact = stats.binomtest(772, 1000).proportion_ci(0.95)
    assert result.interval(0.95) == pytest.approx(4 * np.array(exact))
    assert np.count_nonzero(result.darts.inside) == 772
    assert (result.darts.inside == (np.square(result.darts.points).sum(axis=1) < 1)).all()


def test_the_darts_that_a_precision_needs():
    result = darts(10**7, 1)
    assert result.error / result.value * 100 == pytest.approx(0.0165, abs=1e-4)
    assert result.points_needed(rtol=1e-3) == pytest.approx(273_240, rel=4e-3)
    assert result.points_needed(rtol=1e-3, level=0.95) == pytest.approx(1_049_639, rel=4e-3)


def test_darts_cover():
    results = [darts(1000, seed) for seed in range(1500)]
    assert np.std([r.value for r in results]) / math.pi == pytest.approx(0.0165, rel=0.09)
    assert_rate([covers(r, math.pi, 0.95) for r in results], 0.95, 0.96)


@pytest.mark.parametrize("method", ["auto", "darts", "plain", "sobol", "vegas"])
def test_the_balls_octant(method):
    result = ulam.volume(lambda x: x @ x < 1, [(0, 1)] * 3, method=method, rng=1)
    assert result.value == pytest.approx(math.pi / 6, abs=5 * result.error)
    assert result.error <= 1e-3 * result.value


@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize(
    "reach", ["sqrt(1 - x^2 - y^2)", lambda x, y: math.sqrt(1 - x * x - y * y)]
)
def test_the_ball_by_nested_limits(reach, compile):
    limits = {"z": (0, reach), "y": ("-sqrt(1 - x^2)", "sqrt(1 - x^2)"), "x": (-1, 1)}
    result = ulam.integrate("2", limits, compile=compile, rng=1)
    assert result.value == pytest.approx(4 * math.pi / 3, abs=5 * result.error)


@pytest.mark.parametrize("n", [2, 13, 1000, 40_001])
def test_plain_is_the_textbook_formula_on_the_points_evaluated(n):
    seen = []

    def f(x):
        seen.append(1e9 + x[0] * x[1])
        return seen[-1]

    result = ulam.integrate(f, [(0, 2), (0, 4)], n=n, method="plain", compile=False, rng=1)
    values = np.array(seen[-n:])
    assert len(seen) - n <= 2
    assert result.value == pytest.approx(8 * values.mean(), rel=1e-15)
    assert result.error == pytest.approx(8 * stats.sem(values - 1e9), rel=1e-9)


@pytest.mark.parametrize("dimensions", [2, 20])
def test_the_plain_error_falls_as_the_root_of_n(dimensions):
    for n in (10**3, 10**5, 10**7):
        result = ulam.integrate(np.sum, [(0, 1)] * dimensions, n=n, method="plain", rng=n)
        assert result.error == pytest.approx(math.sqrt(dimensions / 12 / n), rel=4 / math.sqrt(n))
        assert result.value == pytest.approx(dimensions / 2, abs=5 * result.error)


def test_direction_numbers_are_scipys():
    numbers = direction_numbers(300).view(np.uint64)
    points = stats.qmc.Sobol(300, scramble=False).random(2**14)
    # In Gray-code order, point 2^(k+1) − 1 is direction number k.
    assert (points[2 ** np.arange(1, 15) - 1] == numbers[:, :14].T / 2.0**64).all()


def test_scrambled_points_keep_their_strata():
    batches = []

    def f(x):
        batches.append(x.copy())
        return x[0]

    ulam.integrate(f, [(0, 1)] * 5, n=2**12, method="sobol", vectorized=True, compile=False)
    replicates = batches[-1].reshape(5, 256, 8)
    assert (np.sort((replicates * 256).astype(int), axis=1) == np.arange(256)[:, None]).all()
    assert len(np.unique(replicates)) == replicates.size


@pytest.mark.parametrize("method", ["auto", "plain", "sobol", "vegas"])
@pytest.mark.parametrize("n", [1024, 5000, 100_000, 3_000_000])
def test_a_budget_is_kept_and_mostly_used(method, n):
    result = ulam.integrate("exp(-3*(x + y + z))", [(0, 1)] * 3, n=n, method=method, rng=n)
    assert 0.6 * n <= result.n <= n
    assert result.value == pytest.approx((-math.expm1(-3) / 3) ** 3, abs=6 * result.error)


def test_every_evaluation_is_counted():
    sizes = []

    def f(x):
        sizes.append(x.shape[1])
        return np.exp(-30 * np.sum((x - 0.4) ** 2, axis=0))

    result = ulam.integrate(f, [(0, 1)] * 4, vectorized=True, compile=False, rng=1)
    assert result.sampling == "vegas-sobol"
    assert 0 <= sum(sizes) - result.n < 10


@pytest.mark.parametrize("method", ["auto", "plain", "vegas"])
def test_the_same_bits_from_any_workers(method):
    def bits(**who):
        result = ulam.integrate(
            "exp(-9*(x + y + z)^2)", [(0, 1)] * 3, n=3 * 10**6, method=method, rng=3, **who
        )
        return result.value, result.error, result.n

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert bits(workers=1) == bits(workers=2) == bits(workers=7) == bits(executor=pool)


def test_every_tier_sees_the_same_points():
    hits = {
        darts(60_000, 1, c, compile=on).hits
        for c in (CIRCLE, lambda x: x @ x < 1)
        for on in (True, False)
    }
    assert len(hits) == 1


@pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")
@pytest.mark.parametrize("condition", [CIRCLE, "x > 2"])
def test_plots(condition):
    from matplotlib import pyplot

    figure = darts(1000, 1, condition).plot()
    assert sum(len(dots.get_offsets()) for dots in figure.axes[2].collections) == 1000
    assert figure.axes[0].lines[0].get_xdata()[-1] == 1000
    pyplot.close(figure)


def test_the_heading_names_the_integrand():
    assert ulam.integrate("x*y", SQUARE, atol=1).heading == ["Integral of x*y, over x and y."]
    assert ulam.integrate(np.sin, (0, 1)).heading == ["Integral of sin, over x."]
    assert ulam.volume(lambda x: x[0] < 0, SQUARE).heading == ["Volume over x and y."]


def test_only_a_function_of_one_point_is_called_slow():
    def f(x):
        return np.asarray(x, float)[0]

    assert "slow" in ulam.integrate(f, [(0, 1)]).notes[0]
    assert ulam.integrate(f, [(0, 1)], vectorized=True).notes == []


def test_a_graph_too_large_to_compile_runs_through_numpy():
    result = ulam.integrate(lambda x: sum(np.exp(-k * x) for k in range(1, 801)), (0, 1), rng=1)
    assert "too many to compile" in result.notes[0]
    exact = sum(-math.expm1(-k) / k for k in range(1, 801))
    assert result.value == pytest.approx(exact, abs=5 * result.error)
