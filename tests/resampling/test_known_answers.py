import json

import nist
import numpy as np
import pandas as pd
import pytest

import ulam

pytestmark = pytest.mark.filterwarnings("ignore::ulam.UnreliableResultWarning")

STATISTICS = {
    "law": "corr(LSAT, GPA)",
    "spatial": "mean((A - mean(A))^2)",
    "patch": "mean(y)/mean(z)",
    "city": "mean(x)/mean(u)",
    "aircondit": "mean",
}


@pytest.fixture
def folder(reference_data):
    return reference_data / "bootstrap"


def answers(folder, name):
    return json.loads((folder / "answers.json").read_text())[name]


@pytest.mark.parametrize("name", STATISTICS)
def test_textbook_data(folder, name):
    known, data = answers(folder, name)["computed"], (folder / f"{name}.csv", STATISTICS[name])
    jackknife = ulam.jackknife(*data)[0]
    found = jackknife.value, jackknife.bias, jackknife.error
    expected = known["estimate"], known["jackknife_bias"], known["jackknife_se"]
    assert found == pytest.approx(expected, rel=1e-9, abs=1e-12)
    # The answers come from 100,000 resamples, whose error at a far tail is 2% of the deviation.
    error = known["bootstrap_se"]
    for interval in ("percentile", "bca"):
        result = ulam.bootstrap(*data, n_resamples=10**6, interval=interval, rng=1)[0]
        assert result.interval(known["level"]) == pytest.approx(known[interval], abs=0.1 * error)
    assert result.interval_rule.acceleration == pytest.approx(known["acceleration"])
    assert result.error == pytest.approx(error, rel=0.015)
    assert result.bias == pytest.approx(known["bootstrap_bias"], abs=0.015 * error)


@pytest.mark.parametrize("interval", ["basic", "studentized"])
def test_air_conditioning_against_the_book(folder, interval):
    (published,) = answers(folder, "aircondit")["published"]
    result = ulam.bootstrap(folder / "aircondit.csv", interval=interval, n_resamples=10**5, rng=1)
    # The book drew 999 resamples.
    assert result.interval(0.95) == pytest.approx(published[f"{interval}95"], abs=8)


def test_mice(folder):
    known, frame = answers(folder, "mouse")["computed"], pd.read_csv(folder / "mouse.csv")
    groups = tuple(days for _, days in frame.groupby("group", sort=False)["days"])
    means = ulam.jackknife(groups, "mean")
    assert [*means.values, *means.errors] == pytest.approx([*known["means"], *known["se"]])
    for name in ("mean", "median"):
        result = ulam.bootstrap(groups[0], name, n_resamples=10**6, rng=1)[0]
        exact = known[f"exact_bootstrap_se_treatment_{name}"]
        assert result.error == pytest.approx(exact, abs=5 * result.mc_error)


@pytest.mark.parametrize("block", [1, 3, 5])
def test_hormone_series(folder, block):
    def coefficient(table):
        z = table["level"] - table["level"].mean()
        return z[1:] @ z[:-1] / (z[:-1] @ z[:-1])

    known = answers(folder, "lutenhorm")["computed"]
    result = ulam.bootstrap(folder / "lutenhorm.csv", coefficient, block=block, rng=1)
    assert result.value == pytest.approx(known["estimate"])
    # The answer's blocks do not wrap round.
    assert result.replicates.std() == pytest.approx(
        known["moving_block_se_B20000"][str(block)], 0.05
    )


def test_nist_means_and_deviations(reference_data):
    problems = nist.problems(reference_data, "univariate")
    assert len(problems) == 9
    for problem in problems.values():
        data, sd, n = (
            nist.columns(reference_data, problem)["y"],
            problem["certified_sd"],
            problem["n"],
        )
        jackknife = ulam.jackknife(data, ["mean", "std"])
        assert jackknife[0].value == pytest.approx(problem["certified_mean"], rel=1e-14)
        assert jackknife[1].value == pytest.approx(sd, rel=1e-8)
        assert jackknife[0].error == pytest.approx(sd / np.sqrt(n), rel=1e-7)
        mean = ulam.bootstrap(data, rng=1)[0]
        assert mean.error == pytest.approx(sd * np.sqrt(n - 1) / n, abs=5 * mean.mc_error)


def test_identities():
    x = np.random.default_rng(0).exponential(size=10)
    mean = ulam.bootstrap(x, n_resamples=10**6, rng=1)[0]
    assert mean.error == pytest.approx(np.sqrt(0.9 * x.var(ddof=1) / 10), abs=5 * mean.mc_error)
    assert ulam.jackknife(x).pseudo_values.ravel() == pytest.approx(x)
    assert ulam.jackknife(x, np.var)[0].bias_corrected == pytest.approx(x.var(ddof=1))
    # Each resample of seven powers of eight has a sum of its own: C(13, 7) of them.
    sums = ulam.bootstrap(8.0 ** np.arange(7), "sum", n_resamples=10**7, rng=1).replicates
    assert len(np.unique(sums.round())) == 1716
