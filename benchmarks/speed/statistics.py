"""The bootstrap and the jackknife of a statistic, with percentile intervals unless said."""

import numpy as np
import resample.jackknife
from scipy import stats

import ulam
from benchmarks.speed.races import Limit, Race, megabytes, peak_megabytes

LARGE_BOOTSTRAP = """
import numpy as np, ulam
x = np.random.default_rng(0).normal(size=10**6)
ulam.bootstrap(x, np.mean, n_resamples=10_000, interval="bca").interval()
"""


def samples(rows, count=1):
    return tuple(np.random.default_rng(rows).normal(5, 1, (count, rows)))


def ratio(x, y):
    return np.mean(x) / np.mean(y)


def correlation(x, y):
    return np.corrcoef(x, y)[0, 1]


def batched_correlation(x, y, axis):
    u, v = (a - a.mean(axis, keepdims=True) for a in (x, y))
    return np.vecdot(u, v) / np.sqrt(np.vecdot(u, u) * np.vecdot(v, v))


def mean_deviation(x, axis=None):
    return np.mean(np.abs(x - np.mean(x, axis, keepdims=True)), axis)


def trimmed_mean(x):
    return np.sort(x)[len(x) // 10 : -len(x) // 10].mean()


def bootstrap_race(name, data, ours, peer, target=None, *, interval="percentile", vectorized=True):
    rows = len(data[0])
    count = 9999 if vectorized else 1999
    few = max(20, min(count, 10**7 // rows))

    def theirs():
        generator = np.random.Generator(np.random.SFC64(1))
        return stats.bootstrap(
            data,
            peer,
            n_resamples=few,
            batch=max(1, 10**5 // rows),
            vectorized=vectorized,
            paired=len(data) > 1,
            method="percentile",
            rng=generator,
        )

    def run(workers):
        options = {"n_resamples": count, "interval": interval, "paired": True, "workers": workers}
        return ulam.bootstrap(data, ours, rng=1, **options).interval()

    return Race(f"bootstrap, {name}, each resample", run, theirs, target, count, few / count)


def jackknife_race(name, data, function, target=None):
    return Race(
        f"jackknife, {name}",
        lambda workers: ulam.jackknife(data, function, paired=True, workers=workers).error,
        lambda: resample.jackknife.variance(function, *data),
        target,
    )


def rows():
    small, large = samples(1000), samples(10**5)
    yield bootstrap_race("mean, 10³ rows, function", small, np.mean, np.mean, 6)
    yield bootstrap_race("mean, 10³ rows, formula", small, "mean(x)", np.mean, 6)
    yield bootstrap_race(
        "mean, 10³ rows, default interval", small, np.mean, np.mean, interval="auto"
    )
    yield bootstrap_race("mean, 10⁵ rows", large, np.mean, np.mean, 6)
    yield bootstrap_race("mean, 20 rows", samples(20), np.mean, np.mean)
    yield bootstrap_race("median, 10⁵ rows", large, np.median, np.median, 1000)
    yield bootstrap_race(
        "median, 10⁵ rows, default interval", large, np.median, np.median, interval="auto"
    )
    yield bootstrap_race("median, 20 rows", samples(20), np.median, np.median)
    yield bootstrap_race(
        "correlation, 3000 rows", samples(3000, 2), correlation, batched_correlation
    )
    yield bootstrap_race("mean deviation, 500 rows", samples(500), mean_deviation, mean_deviation)
    yield bootstrap_race("SciPy's skew, 500 rows", samples(500), stats.skew, stats.skew)
    for size in (30, 3000):
        name = f"opaque trimmed mean, {size} rows"
        yield bootstrap_race(name, samples(size), trimmed_mean, trimmed_mean, 1, vectorized=False)
    yield jackknife_race("mean, 10⁵ rows", large, np.mean, 1000)
    yield jackknife_race("mean, 20 rows", samples(20), np.mean)
    yield jackknife_race("opaque trimmed mean, 3000 rows", samples(3000), trimmed_mean)
    pair = samples(10**5, 2)
    yield Race(
        "jackknife, ratio, 10⁵ rows",
        lambda workers: ulam.jackknife(pair, ratio, paired=True, workers=workers).error,
        lambda: [
            ratio(*left)
            for _, left in zip(
                range(1000), resample.jackknife.resample(*pair, copy=False), strict=False
            )
        ],
        1000,
        peer_share=0.01,
    )
    yield Limit(
        "memory, BCa from 10⁴ resamples of 10⁶ rows",
        lambda: peak_megabytes(LARGE_BOOTSTRAP),
        500,
        megabytes,
    )
