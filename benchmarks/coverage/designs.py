"""Simulated experiments with known answers, and the exact intervals where there are any."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import signal, special

HUBBLE_X = np.array([12.5, 15.5, 15.4, 16.0, 16.4, 17.0, 18.0, 19.0, 13.8, 11.6])


@dataclass
class Statistic:
    name: str
    draw: Callable
    """From a generator to a tuple of samples."""
    function: Callable
    """Takes `axis=`, so that SciPy can vectorise it."""
    truth: float
    exact: Callable | None = None
    options: dict = field(default_factory=dict)


@dataclass
class Fit:
    """The coverage is that of the second parameter."""

    name: str
    model: Callable
    x: np.ndarray
    truth: tuple
    noise: np.ndarray | float = 1.0
    options: dict = field(default_factory=dict)
    errors: Callable = np.random.Generator.standard_normal

    @property
    def has_exact(self):
        is_normal = self.errors is np.random.Generator.standard_normal
        return self.model is line and np.ndim(self.noise) == 0 and is_normal


def line(x, a, b):
    return a + b * x


def decay(x, a, tau, c):
    return a * np.exp(-x / tau) + c


def saturation(x, top, half):
    return top * x / (half + x)


def parabola(x, a, c, b):
    return a + b * x + c * x**2


def std(x, axis=-1):
    return np.std(x, ddof=1, axis=axis)


def ratio(x, y, axis=-1):
    return np.mean(x, axis=axis) / np.mean(y, axis=axis)


def difference(x, y, axis=-1):
    return np.mean(x, axis=axis) - np.mean(y, axis=axis)


def correlation(x, y, axis=-1):
    u, v = (a - np.mean(a, axis=axis, keepdims=True) for a in (x, y))
    return np.sum(u * v, axis=axis) / np.sqrt(np.sum(u * u, axis=axis) * np.sum(v * v, axis=axis))


def upper_quartile(x, axis=-1):
    return np.quantile(x, 0.75, axis=axis)


def autocorrelation(x, axis=-1):
    centred = x - np.mean(x)
    return np.sum(centred[1:] * centred[:-1]) / np.sum(centred**2)


def student_interval(level, x):
    half = special.stdtrit(len(x) - 1, (1 + level) / 2) * std(x) / math.sqrt(len(x))
    return x.mean() - half, x.mean() + half


def chi2_interval(level, x):
    return std(x) * np.sqrt(
        (len(x) - 1) / special.chdtri(len(x) - 1, [(1 - level) / 2, (1 + level) / 2])
    )


def fisher_interval(level, x, y):
    half = special.ndtri((1 + level) / 2) / math.sqrt(len(x) - 3)
    return np.tanh(np.arctanh(correlation(x, y)) + np.array([-half, half]))


def fieller_interval(level, x, y):
    means = np.array([x.mean(), y.mean()])
    form = np.outer(means, means) - special.stdtrit(len(x) - 1, (1 + level) / 2) ** 2 * np.cov(
        x, y
    ) / len(x)
    return np.sort(np.roots([form[1, 1], -2 * form[0, 1], form[0, 0]]).real)


def median_interval(level, x):
    """Hettmansperger and Sheather's interpolation between two exact intervals."""
    n, ordered = len(x), np.sort(x)
    coverages = 1 - 2 * special.bdtr(np.arange(n // 2 + 1), n, 0.5)
    k = np.count_nonzero(coverages >= level)
    share = (coverages[k - 1] - level) / (coverages[k - 1] - coverages[k])
    weight = (n - k) * share / (k + (n - 2 * k) * share)
    return tuple((1 - weight) * ends[k - 1] + weight * ends[k] for ends in (ordered, ordered[::-1]))


def one(method, *parameters, size):
    return lambda generator: (getattr(generator, method)(*parameters, size=size),)


def normal_pair(n, rho, centre=0.0):
    return lambda g: tuple(g.multivariate_normal([2 * centre, centre], [[1, rho], [rho, 1]], n).T)


def series(n, *coefficients):
    poles = [1, *np.negative(coefficients)]
    return lambda g: (signal.lfilter([1], poles, g.normal(size=n + 500))[500:],)


def clustered(labels):
    return lambda g: (g.normal(size=labels.max() + 1)[labels] + g.normal(size=len(labels)),)


def tuned():
    """The designs on which the default intervals were chosen."""
    paired, blocks = {"paired": True}, {"block": "auto"}
    for n in (10, 30, 200):
        x, normal = np.linspace(0, 1, n), one("normal", size=n)
        yield Fit(f"slope, n = {n}", line, x, (1, 2))
        yield Fit(f"slope, noise rising tenfold, n = {n}", line, x, (1, 2), 1 + 9 * x)
        yield Fit(f"decay time, n = {n}", decay, 10 * x, (5, 2, 1), 0.2)
        yield Statistic(f"mean, n = {n}", normal, np.mean, 0, student_interval)
        yield Statistic(f"median, n = {n}", normal, np.median, 0, median_interval)
        yield Statistic(f"standard deviation, n = {n}", normal, std, 1, chi2_interval)
        yield Statistic(
            f"ratio, n = {n}", normal_pair(n, 0.3, 5), ratio, 2, fieller_interval, paired
        )
        yield Statistic(
            f"correlation, n = {n}", normal_pair(n, 0.6), correlation, 0.6, fisher_interval, paired
        )
    yield Fit("slope, Hubble's x", line, HUBBLE_X, (1, 2))
    for n in (4, 5, 6):
        yield Fit(f"slope, {n} points", line, np.arange(n), (1, 2))
    yield Fit("slope, x = 1, 2, 4 … 512", line, 2.0 ** np.arange(10), (1, 2))
    for n in (10, 30):
        yield Statistic(
            f"lognormal mean, n = {n}", one("lognormal", size=n), np.mean, math.exp(0.5)
        )
    yield Statistic("AR(1) mean, φ = 0.9, n = 200", series(200, 0.9), np.mean, 0, options=blocks)


def untuned():
    """Designs that played no part in the choice."""
    x, labels = np.linspace(-1, 1, 18), np.repeat(np.arange(14), [2, 3, 9, 4, 1, 6, 3] * 2)
    yield Fit("curvature, n = 18", parabola, x, (1, 2, 3), 1.5 + x)
    yield Fit("saturation constant, n = 15", saturation, np.geomspace(0.3, 30, 15), (10, 3), 0.4)
    yield Fit(
        "slope, Laplace noise, n = 16", line, x[:16], (1, 2), errors=np.random.Generator.laplace
    )
    yield Fit("slope, true error bars, n = 8", line, x[:8], (1, 2), 2 + x[:8], {"sigma": 2 + x[:8]})
    yield Statistic(
        "Weibull mean, n = 25", one("weibull", 1.5, size=25), np.mean, math.gamma(5 / 3)
    )
    yield Statistic(
        "logistic upper quartile, n = 40", one("logistic", size=40), upper_quartile, math.log(3)
    )
    yield Statistic(
        "difference of means, n = 8 and 20",
        lambda g: (g.normal(0, 2, 8), g.normal(size=20)),
        difference,
        0,
    )
    yield Statistic(
        "mean of 14 clusters", clustered(labels), np.mean, 0, options={"clusters": labels}
    )
    yield Statistic(
        "AR(2) mean, n = 500", series(500, 0.4, 0.3), np.mean, 0, options={"block": "auto"}
    )


def hard():
    """Known weak spots."""
    x = 2.0 ** np.arange(10)
    yield Fit("slope, x = 1, 2, 4 … 512, noise rising tenfold", line, x, (1, 2), 1 + 9 * x / 512)
    yield Fit("weak decay time, n = 10", decay, np.linspace(0, 10, 10), (5, 2, 1), 1.0)
    yield Statistic("exponential standard deviation, n = 30", one("exponential", size=30), std, 1)
    yield Statistic(
        "AR(1) autocorrelation, φ = 0.6, n = 200",
        series(200, 0.6),
        autocorrelation,
        0.6,
        options={"block": "auto"},
    )


DESIGNS = {design.name: design for design in (*tuned(), *untuned(), *hard())}
