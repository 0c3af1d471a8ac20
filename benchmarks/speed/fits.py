"""Fits and their resampling. Times include the fit itself, and are for one refit unless said."""

import math

import numpy as np
from scipy.optimize import curve_fit
from scipy.special import jv

import ulam
from benchmarks.speed.races import Limit, Race, megabytes, peak_megabytes, seconds

RESAMPLES = 9999
PAIRS = {"scheme": "pairs", "interval": "percentile"}
TAILS = [0.15865, 0.84135]


def decay(x, a, tau, c):
    return a * np.exp(-x / tau) + c


def opaque_decay(x, a, tau, c):
    return a * math.e ** (-x / float(tau)) + c


def line(x, a, b):
    return a + b * x


def peak(x, height, centre, width, level, slope):
    return height * np.exp(-0.5 * ((x - centre) / width) ** 2) + level + slope * x


def hill(x, top, half, n):
    return top * x**n / (half**n + x**n)


def bessel(x, a, k):
    return a * jv(0, k * x)


def data(model, truth, rows):
    x = np.linspace(0, 10, rows)
    return x, model(x, *truth) + 0.2 * np.random.default_rng(rows).normal(size=rows)


def curve_fit_loop(model, x, y, start, count):
    generator = np.random.Generator(np.random.SFC64(1))
    best = curve_fit(model, x, y, start)[0]
    picks = generator.integers(len(x), size=(count, len(x)))
    replicates = [curve_fit(model, x[i], y[i], best, check_finite=False)[0] for i in picks]
    return np.quantile(replicates, TAILS, axis=0)


def closed_form_lines(x, y, count):
    generator = np.random.Generator(np.random.SFC64(1))
    batch, replicates = max(1, 50_000 // len(x)), []
    for start in range(0, count, batch):
        picks = generator.integers(len(x), size=(min(batch, count - start), len(x)))
        u, v = x[picks], y[picks]
        mean_u, mean_v = u.mean(axis=1), v.mean(axis=1)
        spread = np.einsum("ij,ij->i", u, u) / len(x) - mean_u**2
        slopes = (np.einsum("ij,ij->i", u, v) / len(x) - mean_u * mean_v) / spread
        replicates.append([mean_v - slopes * mean_u, slopes])
    return np.quantile(np.hstack(replicates), TAILS, axis=1)


def bootstrap_race(name, model, truth, rows, *, formula=None, target=None, count=RESAMPLES, **how):
    x, y = data(model, truth, rows)
    start = [0.9 * value for value in truth]

    def ours(workers):
        fit = ulam.fit(formula or model, x, y, p0=start)
        result = fit.bootstrap(count, rng=1, workers=workers, **(how or PAIRS))
        return [estimate.interval() for estimate in result]

    if model is line:
        return Race(name, ours, lambda: closed_form_lines(x, y, count), target, count)
    few = max(5, min(count, 200_000 // rows))
    return Race(
        name, ours, lambda: curve_fit_loop(model, x, y, start, few), target, count, few / count
    )


def small_fit_delay(model, peer, truth):
    x, y = data(peer, truth, 20)
    start = [0.8 * value for value in truth]
    ours = seconds(lambda: ulam.fit(model, x, y, p0=start))
    return ours - seconds(lambda: curve_fit(peer, x, y, start))


def large_fit_race(name, model, truth, *, has_start=True):
    x, y = data(model, truth, 10**6)
    start = [0.8 * value for value in truth] if has_start else None
    return Race(
        f"one fit, {name}, 10⁶ rows",
        lambda workers: ulam.fit(model, x, y, p0=start, workers=workers),
        lambda: curve_fit(model, x, y, start),
    )


def thread_gain():
    fit = ulam.fit(decay, *data(decay, (5, 2, 1), 2000), p0=(5, 2, 1))
    one, two = (
        seconds(lambda w=w: fit.bootstrap(100_000, rng=1, workers=w, **PAIRS)) for w in (1, 2)
    )
    return one / two


LARGE_BOOTSTRAP = """
import numpy as np, ulam
x = np.linspace(0, 10, 10**6)
y = 5 * np.exp(-x / 2) + 1 + np.random.default_rng(0).normal(size=x.size)
fit = ulam.fit("a*exp(-x/tau) + c", x, y, p0=[4, 1, 0])
fit.bootstrap(10_000, scheme="pairs", interval="percentile")
"""


def rows():
    decays, lines = (decay, (5, 2, 1)), (line, (1, 2))
    formula = "a*exp(-x/tau) + c"
    yield bootstrap_race(
        "pairs, decay, 200 rows, formula", *decays, 200, formula=formula, target=50
    )
    yield bootstrap_race("pairs, decay, 200 rows, function", *decays, 200, target=50)
    yield bootstrap_race("pairs, line, 200 rows, formula", *lines, 200, formula="a + b*x", target=4)
    yield bootstrap_race("pairs, line, 200 rows, function", *lines, 200, target=4)
    yield bootstrap_race(
        "default scheme and interval, decay, 200 rows", *decays, 200, scheme="auto"
    )
    yield bootstrap_race("default scheme and interval, line, 200 rows", *lines, 200, scheme="auto")
    yield bootstrap_race("pairs, decay, 20 rows", *decays, 20)
    yield bootstrap_race("pairs, decay, 10⁵ rows", *decays, 10**5, count=999)
    yield bootstrap_race("pairs, line, 20 rows", *lines, 20)
    yield bootstrap_race("pairs, line, 10⁵ rows", *lines, 10**5, count=999)
    yield bootstrap_race("pairs, peak on a slope, 500 rows", peak, (3, 4, 0.7, 1, 0.1), 500)
    yield bootstrap_race("pairs, Hill curve, 60 rows", hill, (5, 3, 2.2), 60)
    yield bootstrap_race("pairs, Bessel function, 200 rows", bessel, (3, 1.1), 200, count=999)
    yield bootstrap_race("pairs, opaque decay, 200 rows", opaque_decay, (5, 2, 1), 200, count=999)
    yield large_fit_race("decay", *decays)
    yield large_fit_race("decay with no start", *decays, has_start=False)
    yield large_fit_race("opaque decay", opaque_decay, (5, 2, 1))
    yield large_fit_race("line", *lines)
    for name, model, peer in (("formula", formula, decays), ("function", decay, decays)):
        yield Limit(
            f"one fit of 20 rows beyond curve_fit, {name}",
            lambda model=model, peer=peer: small_fit_delay(model, *peer),
            2e-3,
        )
    yield Limit("two threads over one, refits", thread_gain, 1.8, "{:.2f}×".format, at_least=True)
    yield Limit(
        "memory, 10⁴ refits of 10⁶ rows", lambda: peak_megabytes(LARGE_BOOTSTRAP), 500, megabytes
    )
