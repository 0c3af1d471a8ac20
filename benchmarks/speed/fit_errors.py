"""Fits with other kinds of noise, and their other kinds of error. Times include the fit."""

import functools
import time

import numpy as np
from iminuit import Minuit
from iminuit.cost import LeastSquares, poisson_chi2
from odrpack import odr_fit
from scipy.optimize import curve_fit

import ulam
from benchmarks.speed.fits import RESAMPLES, data, decay
from benchmarks.speed.races import Limit, Race, megabytes, peak_megabytes

TRUTH, START = (5, 2, 1), (4.5, 1.8, 0.9)
PEER_REFITS = 50

LARGE_COMPARISON = """
import numpy as np, ulam
x = np.linspace(0, 10, {rows})
y = 5 * np.exp(-x / 2) + 1 + np.random.default_rng(0).normal(size=x.size)
ulam.fit("a*exp(-x/tau) + c", x, y).compare()
"""


def likelihood(x, counts):
    return Minuit(lambda a, tau, c: poisson_chi2(counts, decay(x, a, tau, c)), *START).migrad()


def distances(x, y):
    return odr_fit(lambda x, p: decay(x, *p), x, y, np.array(START), weight_x=100.0, weight_y=25.0)


def profile_race(rows):
    x, y = data(decay, TRUTH, rows)
    return Race(
        f"profile, decay, {rows:,} rows, against MINOS",
        lambda workers: ulam.fit(decay, x, y, sigma=0.2, p0=START).profile(workers=workers),
        lambda: _minos(Minuit(LeastSquares(x, y, 0.2, decay), *START).migrad()),
    )


def _minos(minuit):
    return minuit.minos(cl=0.6827), minuit.minos(cl=0.95)


def noise_races(rows):
    generator, (x, y) = np.random.default_rng(rows), data(decay, TRUTH, rows)
    counts, moved = generator.poisson(decay(x, *TRUTH)), generator.normal(x, 0.1)
    yield Race(
        f"one fit, counts, {rows:,} rows, against iminuit",
        lambda workers: ulam.fit(decay, x, counts, noise="poisson", p0=START),
        lambda: likelihood(x, counts).hesse(),
    )
    yield Race(
        f"one fit, errors in x, {rows:,} rows, against ODRPACK",
        lambda workers: ulam.fit(decay, moved, y, sigma=0.2, x_sigma=0.1, p0=START),
        lambda: distances(moved, y),
    )


def refit_races(rows):
    generator, (x, y) = np.random.default_rng(rows), data(decay, TRUTH, rows)
    means, moved = decay(x, *TRUTH), generator.normal(x, 0.1)
    counts, matrix = generator.poisson(means), 0.04 * np.eye(rows) + 0.01
    root = np.linalg.cholesky(matrix)

    def race(name, x, y, noise, refit):
        def ours(workers):
            fit = ulam.fit(decay, x, y, p0=START, workers=workers, **noise)
            return fit.bootstrap(RESAMPLES, rng=1, scheme="parametric")

        def peer():
            return [refit() for _ in range(PEER_REFITS)]

        title = f"bootstrap, {name}, {rows} rows, each refit"
        return Race(title, ours, peer, None, RESAMPLES, PEER_REFITS / RESAMPLES)

    yield race(
        "counts", x, counts, {"noise": "poisson"}, lambda: likelihood(x, generator.poisson(means))
    )
    yield race(
        "errors in x",
        moved,
        y,
        {"sigma": 0.2, "x_sigma": 0.1},
        lambda: distances(generator.normal(x, 0.1), generator.normal(means, 0.2)),
    )
    yield race(
        "a covariance matrix",
        x,
        y,
        {"covariance": matrix},
        lambda: curve_fit(decay, x, means + root @ generator.normal(size=rows), TRUTH, matrix),
    )


def whole_process(script):
    start, peak = time.perf_counter(), peak_megabytes(script)
    return time.perf_counter() - start, peak


def rows():
    for count in (50, 100_000):
        yield profile_race(count)
        yield from noise_races(count)
    yield from refit_races(100)
    for count, name in ((10**5, "10⁵"), (10**6, "10⁶")):
        run = functools.cache(functools.partial(whole_process, LARGE_COMPARISON.format(rows=count)))
        title = f"a fit of {name} rows with no start, and its default errors"
        yield Limit(f"time, {title}", lambda run=run: run()[0], 60)
        yield Limit(f"memory, {title}", lambda run=run: run()[1], 1000, megabytes)
