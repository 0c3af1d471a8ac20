"""Five posteriors of posteriordb, written as ordinary NumPy and run with defaults."""

import json

import numpy as np
import pytest

import ulam

FREE, POSITIVE = (None, None), (0, None)


def normal(y, mean, sigma):
    return np.sum(-0.5 * ((y - mean) / sigma) ** 2 - np.log(sigma))


def eight_schools(data):
    def log_density(p):
        z, mu, tau = p[:8], p[8], p[9]
        prior = normal(z, 0, 1) + normal(mu, 0, 5) - np.log1p((tau / 5) ** 2)
        return prior + normal(data["y"], mu + tau * z, data["sigma"])

    thetas = {f"theta[{j + 1}]": lambda p, j=j: p[8] + p[9] * p[j] for j in range(8)}
    return log_density, [*(f"z{j}" for j in range(8)), "mu", "tau"], thetas


def kidiq(data):
    def log_density(p):
        a, b, sigma = p
        return normal(data["kid_score"], a + b * data["mom_iq"], sigma) - np.log1p(
            (sigma / 2.5) ** 2
        )

    return log_density, ["beta[1]", "beta[2]", "sigma"], None


def earnings(data):
    def log_density(p):
        return normal(np.log(data["earn"]), p[0] + p[1] * data["height"], p[2])

    return log_density, ["beta[1]", "beta[2]", "sigma"], None


def autoregression(data):
    y = data["y"]

    def log_density(p):
        mean = p[0] + sum(p[k] * y[5 - k : -k] for k in range(1, 6))
        return normal(y[5:], mean, p[6]) + normal(p[:6], 0, 10) - np.log1p((p[6] / 2.5) ** 2)

    return log_density, ["alpha", *(f"beta[{k}]" for k in range(1, 6)), "sigma"], None


def regression(data):
    def log_density(p):
        return normal(data["y"], data["X"] @ p[:5], p[5]) + normal(p, 0, 10)

    return log_density, [*(f"beta[{k}]" for k in range(1, 6)), "sigma"], None


MODELS = {
    "eight_schools-eight_schools_noncentered": eight_schools,
    "kidiq-kidscore_momiq": kidiq,
    "earnings-logearn_height": earnings,
    "arK-arK": autoregression,
    "sblrc-blr": regression,
}


def error_of_deviation(draws, ess):
    squares = np.square(draws - draws.mean())
    return squares.std() / (2 * draws.std() * np.sqrt(ess))


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(s, marks=pytest.mark.slow) for s in range(2, 8))]
)
@pytest.mark.parametrize("compile", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_means_and_deviations(reference_data, name, compile, seed):
    folder = reference_data / "posteriors"
    reference = json.loads((folder / "reference.json").read_text())["posteriors"][name]
    data = {
        key: np.array(value, float)
        for key, value in json.loads((folder / reference["data"]).read_text()).items()
    }
    log_density, names, observe = MODELS[name](data)
    bounds = [FREE] * (len(names) - 1) + [POSITIVE]
    run = ulam.sample(
        log_density,
        np.ones(len(names)),
        bounds=bounds,
        names=names,
        observe=observe,
        compile=compile,
        rng=seed,
    )
    assert not run.notes
    for quantity, known in reference["parameters"].items():
        found, draws = run[quantity], run.series[quantity]
        both = np.hypot(found.mc_error, known["sd"] / np.sqrt(reference["draws"]))
        assert found.value == pytest.approx(known["mean"], abs=4 * both)
        ess = min(run.ess[run.names.index(quantity)], run.ess_tail[run.names.index(quantity)])
        both = np.hypot(*(error_of_deviation(draws, n) for n in (ess, reference["draws"])))
        assert found.error == pytest.approx(known["sd"], abs=4 * both)
