"""Coverage (%) of a fit's second parameter under each kind of noise, at 68.27% and at 95%."""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy import signal

import ulam
from benchmarks.coverage.designs import decay, line
from benchmarks.coverage.trials import LEVELS, RESAMPLES

METHODS = ["covariance", "profile", "pairs", "bootstrap"]


def plain_decay(x, a, tau):
    return a * np.exp(-x / tau)


def peak(x, height, width, centre, floor):
    return floor + height * np.exp(-0.5 * ((x - centre) / width) ** 2)


def counts(model, x, truth):
    return model, truth, lambda g: (x, g.poisson(model(x, *truth)), {"noise": "poisson"})


def both_axes(model, x, truth, sigma, x_sigma):
    def draw(g):
        y = g.normal(model(x, *truth), sigma)
        return g.normal(x, x_sigma), y, {"sigma": sigma, "x_sigma": x_sigma}

    return model, truth, draw


def with_matrix(model, x, truth, matrix):
    root = np.linalg.cholesky(matrix)
    return (
        model,
        truth,
        lambda g: (x, model(x, *truth) + root @ g.normal(size=len(x)), {"covariance": matrix}),
    )


def with_sigma(model, x, truth, sigma):
    return model, truth, lambda g: (x, g.normal(model(x, *truth), sigma), {"sigma": sigma})


def drifting(model, x, truth, size, average=(1,), keep=0.0, white=0.0):
    def draw(g):
        slow = signal.lfilter(average, [1, -keep], g.normal(size=len(x) + 500))[500:]
        return x, model(x, *truth) + size * (slow + white * g.normal(size=len(x))), {}

    return model, truth, draw


def even(n):
    return np.linspace(0, 10, n)


DESIGNS = {
    "counts of 0 to 5: decay time, n = 40": counts(plain_decay, even(40), (5, 3)),
    "counts: decay time over a background, n = 60": counts(decay, even(60), (40, 2, 1.5)),
    "counts: width of a peak on almost nothing, n = 80": counts(peak, even(80), (8, 0.8, 5, 0.1)),
    "counts: slope, n = 10": counts(line, even(10), (3, 1)),
    "errors in x: slope, n = 10": both_axes(line, even(10), (1, 2), 0.5, 0.5),
    "errors in x, a third of its spread: slope, n = 50": both_axes(
        line, even(50), (1, 2), 1.0, 1.0
    ),
    "errors in x: decay time, n = 30": both_axes(decay, even(30), (5, 2, 1), 0.1, 0.15),
    "errors in x: width of a peak, n = 30": both_axes(peak, even(30), (5, 1, 5, 1), 0.2, 0.15),
    "covariance matrix: decay time, n = 30": with_matrix(
        decay, even(30), (5, 2, 1), 0.04 * 0.7 ** np.abs(np.subtract.outer(range(30), range(30)))
    ),
    "error bars: weak decay time, n = 15": with_sigma(decay, even(15), (5, 2, 1), 0.6),
    "AR(1) noise, φ = 0.5: slope, n = 100": drifting(line, even(100), (1, 2), 1, keep=0.5),
    "AR(1) noise, φ = 0.9: slope, n = 300": drifting(line, even(300), (1, 2), 1, keep=0.9),
    "AR(1) under white noise: decay time, n = 1000": drifting(
        decay, even(1000), (5, 2, 1), 0.03, keep=0.9, white=3
    ),
    "running mean of 5: slope, n = 200": drifting(line, even(200), (1, 2), 1, average=[0.2] * 5),
}


def trial(name, seed):
    """Whether there was a problem; and whether each method held the truth, at each level."""
    model, truth, draw = DESIGNS[name]
    x, y, options = draw(np.random.default_rng([seed, *name.encode()]))
    hits = np.full((1 + len(METHODS), len(LEVELS)), np.nan)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            fit = ulam.fit(model, x, y, p0=truth, rng=seed, workers=1, **options)
        except ulam.InputError:
            return True, np.zeros_like(hits)
        comparison = fit.compare(n_resamples=RESAMPLES)
        results = dict(comparison.methods)
        results["profile"] = results.get("profile") or fit.profile()
    for row, result in zip(hits, [comparison, *map(results.get, METHODS)], strict=True):
        if result is not None:
            row[:] = [low <= truth[1] <= high for low, high in map(result[1].interval, LEVELS)]
    return bool(comparison.problems), hits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only designs whose names start so")
    parser.add_argument("--sets", type=int, default=1000, help="data sets for each design")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    print(f"| Design | Recommended | {' | '.join(map(str.capitalize, METHODS))} | Problems (%) |")
    print("|---" * (len(METHODS) + 3) + "|")
    with ProcessPoolExecutor(options.workers) as pool:
        for name in DESIGNS:
            if not options.words or name.startswith(tuple(options.words)):
                trials = pool.map(partial(trial, name), range(options.sets), chunksize=50)
                alarms, hits = (
                    100 * np.mean(column, axis=0) for column in zip(*trials, strict=True)
                )
                best, *cells = ("" if np.isnan(a) else f"{a:.1f} / {b:.1f}" for a, b in hits)
                print(f"| {name} | **{best}** | {' | '.join(cells)} | {alarms:.1f} |", flush=True)


if __name__ == "__main__":
    main()
