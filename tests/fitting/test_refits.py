"""Fast refits reach the optimum that a careful fit does, whoever runs them."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import nist
import numpy as np
import pytest
from checkers import assert_rate, covers
from samples import PAIRS, X, Y, decay, decay_data, line
from scipy import optimize

import ulam
from ulam.engine.seeds import key_of
from ulam.fitting import jackknife
from ulam.resampling.draws import Pools, draw_counts

pytestmark = pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")


def assert_refits_match(formula, table, count=48, **options):
    fit = ulam.fit(formula, table, **options)
    fast = fit.bootstrap(999, rng=1, **PAIRS)
    assert fast.n_dropped == 0
    counts = (
        draw_counts(key_of(1), range(count), Pools.of(fit.n)).transpose(0, 2, 1).reshape(count, -1)
    )
    options["p0"] = fit.values
    for replicate, repeats in zip(fast.replicates, counts, strict=False):
        resample = {name: np.repeat(column, repeats) for name, column in table.items()}
        careful = ulam.fit(formula, resample, **options)
        assert (replicate - careful.values) / careful.errors == pytest.approx(0, abs=2e-3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": "0.1 + 0.05*x"},
        {"compile": False},
        {"bounds": {"tau": (1.7, 2.0)}},
        {"bounds": {"a": (4.9, 5.1), "tau": (1.8, 2.05), "c": (0.9, 1.0)}},
        {"bounds": {"tau": (1.7, 2.0)}, "compile": False},
    ],
    ids=str,
)
@pytest.mark.parametrize("rows", [25, 333])
def test_decay(rows, options):
    x, y = decay_data(rows, 0.2)
    assert_refits_match("y ~ a*exp(-x/tau) + c", {"x": x, "y": y}, p0=[5, 1.9, 1], **options)


@pytest.mark.parametrize("bounds", [None, {"b": (-1.7, -1.6), "c": (0.2, 0.21)}])
def test_a_linear_model(bounds):
    x, y = decay_data(30)
    assert_refits_match("y ~ a + b*x + c*x^2 + d*x^3", {"x": x, "y": y}, bounds=bounds)


def test_a_model_need_not_be_finite_at_rows_left_out():
    x = np.array([1.0, *np.linspace(3, 9, 14)])
    y = 2 * np.sqrt(x - 0.9) + 0.1 * np.random.default_rng(1).normal(size=15)
    assert_refits_match("y ~ a*sqrt(x - b)", {"x": x, "y": y}, p0=[2, 0])


@pytest.mark.parametrize("name", ["Chwirut1", "ENSO", "Eckerle4", "Gauss3", "Kirby2", "Bennett5"])
def test_nist_problems(reference_data, name):
    problem = nist.problems(reference_data, "nonlinear")[name]
    p0 = dict(zip(problem["parameters"], problem["certified_values"], strict=True))
    assert_refits_match(nist.formula(problem), nist.columns(reference_data, problem), 24, p0=p0)


@pytest.mark.parametrize(
    ("model", "start", "bounds"),
    [
        (decay, [5, 2, 1], None),
        (line, [1, 1], None),
        (line, [1, -0.36], {"b": (-0.375, 0)}),
        (line, [1, -0.2], {"b": (-0.3, 0)}),
    ],
)
def test_jackknife_is_the_fit_without_each_row(model, start, bounds):
    x, y = decay_data(20)
    fit = ulam.fit(model, x, y, p0=start, bounds=bounds)
    without = [
        ulam.fit(model, np.delete(x, row), np.delete(y, row), p0=start, bounds=bounds).values
        for row in range(20)
    ]
    expected = 20 * fit.values - 19 * np.array(without)
    assert fit.jackknife().pseudo_values == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("flaw", ["none", "wrong model", "outlier", "lever", "bound"])
def test_one_newton_step_matches_exact_refits_on_a_large_table(monkeypatch, flaw):
    x, y = decay_data(3000, 0.5)
    y += 1.5 * np.sin(x) * (flaw == "wrong model")
    y[7] += 60 * (flaw == "outlier")
    x[0] -= 4 * (flaw == "lever")
    bounds = {"tau": (0, 1.9)} if flaw == "bound" else None
    fit = ulam.fit(decay, x, y, p0=[5, 1.8, 1], bounds=bounds)
    quick = fit.jackknife()
    monkeypatch.setattr(jackknife, "MAX_ROWS_REFITTED", 3000)
    exact = fit.jackknife()
    assert quick.errors == pytest.approx(exact.errors, rel=3e-3)
    shift = (quick.pseudo_values - exact.pseudo_values).mean(axis=0) / exact.errors
    assert shift == pytest.approx(0, abs=0.03)


def test_a_row_that_alone_fixes_a_parameter_has_no_jackknife():
    with pytest.raises(ulam.InputError, match="without index 5"):
        ulam.fit("a + b*(x > 4)", X, Y).jackknife()


def test_the_jackknife_pseudo_values_of_a_mean_are_the_data():
    assert ulam.fit("y ~ mean", {"y": Y}).jackknife().pseudo_values.ravel() == pytest.approx(Y)


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.mark.parametrize(
    ("model", "compile", "count"),
    [("a + b*x", True, 9999), ("a*exp(-x/tau) + c", True, 9999), (decay, False, 200)],
)
def test_the_same_bits_from_any_workers(processes, model, compile, count):
    fit = ulam.fit(model, *decay_data(900), compile=compile)

    def bits(**who):
        results = [fit.bootstrap(count, rng=5, **how, **who) for how in (PAIRS, {})]
        arrays = [r.replicates for r in results] + [r.factor for r in results]
        return [array.tobytes() for array in (*arrays, fit.jackknife(**who).pseudo_values)]

    assert bits(workers=1) == bits(workers=2) == bits(workers=7) == bits(executor=processes)


def test_the_seed_repeats_a_run_and_a_longer_run_starts_with_it():
    fit = ulam.fit(decay, *decay_data())
    first = fit.bootstrap(1000)
    assert (fit.bootstrap(5000, rng=first.seed).replicates[:1000] == first.replicates).all()
    assert fit.bootstrap(1000).seed != first.seed
    assert ulam.fit(line, X, Y, rng=3).compare().seed == 3


def test_mc_error_is_the_spread_of_the_error_between_seeds():
    fit = ulam.fit(line, *decay_data())
    runs = [fit.bootstrap(500, rng=seed)["b"] for seed in range(300)]
    spread = np.std([run.error for run in runs])
    assert np.mean([run.mc_error for run in runs]) == pytest.approx(spread, rel=0.2)


@pytest.mark.parametrize("sigma", [None, 0.1])
def test_covariance_intervals_cover(sigma):
    fits = [ulam.fit(decay, *decay_data(8, seed=s), p0=[5, 2, 1], sigma=sigma) for s in range(1500)]
    for level in (0.6827, 0.95):
        assert_rate([covers(fit["tau"], 2, level) for fit in fits], level)


@pytest.mark.slow
def test_a_million_rows():
    x, y = decay_data(10**6)
    comparison = ulam.fit(decay, x, y, p0=[4, 1, 0]).compare(rng=1)
    values, covariance = optimize.curve_fit(decay, x, y, [4, 1, 0])
    assert comparison.values == pytest.approx(values, rel=1e-7)
    assert comparison.methods["pairs"].n_resamples == 999
    for result in comparison.methods.values():
        assert result.errors == pytest.approx(np.sqrt(np.diag(covariance)), rel=0.11)
