"""The diagnostics, against ArviZ's and against chains whose faults are known."""

import warnings

import numpy as np
import pytest
from scipy import signal, stats

import ulam
from ulam.mcmc.result import convergence_problems
from ulam.statistics.convergence import diagnose
from ulam.statistics.ranks import Ranking


@pytest.fixture(scope="module")
def arviz():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pytest.importorskip("arviz")


def autoregressive(memory, chains=4, draws=1000, seed=1):
    noise = np.random.default_rng(seed).normal(size=(chains, draws + 500))
    return signal.lfilter([1], [1, -memory], noise)[:, 500:]


DRAWS = {
    "independent": autoregressive(0),
    "slow": autoregressive(0.97),
    "drifting": autoregressive(0.999, 2, 5000),
    "antithetic": autoregressive(-0.6),
    "odd length": autoregressive(0.5, draws=333),
    "short": autoregressive(0.5, 16, 20),
    "skewed": np.exp(2 * autoregressive(0.5)),
    "tied": np.round(autoregressive(0.8)),
    "shifted": autoregressive(0.5) + np.arange(4)[:, None],
    "scaled": autoregressive(0.5) * np.arange(1, 5)[:, None],
}


@pytest.mark.parametrize("name", DRAWS)
def test_diagnostics_agree_with_arviz(arviz, name):
    methods = {"bulk": None, "tail": (0.05, 0.95), "mean": None}  # ArviZ 1 must be told the tails.
    sizes = [arviz.ess(DRAWS[name], method=method, prob=prob) for method, prob in methods.items()]
    found = diagnose(DRAWS[name])
    assert found.rhat == pytest.approx(float(arviz.rhat(DRAWS[name])), rel=1e-4)
    assert found[1:4] == pytest.approx(np.array(sizes), rel=1e-6)


@pytest.mark.parametrize("shift", [-1e6, 1e10, 1e12])
def test_draws_that_differ_only_in_their_last_bits(shift):
    shifted = DRAWS["slow"] + shift
    assert diagnose(shifted)[:4] == pytest.approx(diagnose(shifted - shift)[:4], rel=1e-6)


@pytest.mark.parametrize("count", [2, 7, 2048, 2049, 2081, 50_001])
def test_rank_scores_agree_with_scipy(count):
    values = np.round(np.random.default_rng(count).standard_t(3, count), 3)
    ranking = Ranking.of(values)
    for found, ranked in ((ranking, values), (ranking.folded(0.25), abs(values - 0.25))):
        expected = stats.norm.ppf((stats.rankdata(ranked) - 3 / 8) / (count + 1 / 4))
        assert np.abs(found.scores() - expected).max() < 1e-9


def test_arviz_reads_a_run(arviz):
    run = ulam.sample("-x^2/2 - y^2", [0, 0], observe={"r": "x + y"}, rng=1)
    data = run.to_arviz()
    assert np.array_equal(data.posterior["y"], run.draws[..., 1])
    errors = arviz.mcse(data)
    for name in ("x", "y", "r"):
        assert run[name].mc_error == pytest.approx(float(errors[name]), rel=1e-3)


def codes(draws):
    return [p.code for p in convergence_problems(["x"], draws[None], [diagnose(draws)], 0, "")]


def test_faulty_chains_are_problems():
    assert codes(DRAWS["shifted"]) == codes(DRAWS["scaled"]) == ["chains-disagree"]
    assert codes(autoregressive(0, 2, 20)) == ["few-effective-draws"]
    assert codes(np.arange(4.0)[:, None] * np.ones(100)) == ["chains-disagree"]


def test_many_short_chains_raise_no_false_alarm():
    runs = [autoregressive(0.5, 32, 190, seed) for seed in range(50)]
    assert np.median([diagnose(draws).rhat for draws in runs]) > 1.01
    assert sum(bool(codes(draws)) for draws in runs) <= 1
