"""One call of each tool for the tests of executors and checkpoints, and the bits of a result."""

import functools
import hashlib
import json
import math
import threading

import numpy as np

import ulam

X = np.random.default_rng(1).gamma(3, size=150)
LABELS = np.arange(150) % 5
BOX = [(0, 1)] * 3
INPUTS = {"a": "2 +- 0.1", "b": ulam.Gamma(3, 1), "c": ulam.Uniform(0, 1)}


def trimmed(x):
    return math.fsum(sorted(x)[5:-5]) / (len(x) - 10)


def peak(x):
    return math.exp(-40 * ((x[0] - 0.4) ** 2 + (x[1] - 0.5) ** 2 + (x[2] - 0.6) ** 2))


def model(a, b, c):
    return math.log(a) * b + c


def banana(x):
    return -math.fsum([x[0] ** 2 / 2, (x[1] - x[0] ** 2 / 4) ** 2])


_LOCK = threading.Lock()


def locked(x):
    with _LOCK:
        return peak(x)


def _call(tool, *arguments, **settings):
    seed = {} if tool == "jackknife" else {"rng": 7}
    return functools.partial(getattr(ulam, tool), *arguments, **seed | settings)


def decay(t, a, tau):
    return np.array([a * math.exp(-time / tau) for time in t])


def _of_fit(method, model, noise="normal", **settings):
    def call(**options):
        t = np.linspace(0, 6, 40)
        counts = np.random.default_rng(2).poisson(decay(t, 30, 2))
        fit = ulam.fit(model, t, counts, p0=[30, 2], noise=noise, rng=7)
        return getattr(fit, method)(**settings | options)

    return call


CALLS = {
    "fit, bootstrap": _of_fit("bootstrap", "a*exp(-x/tau)", n_resamples=80_000),
    "fit, Python": _of_fit("compare", decay, "poisson", n_resamples=199),
    "fit, jackknife": _of_fit("jackknife", decay),
    "fit, posterior": _of_fit("posterior", "a*exp(-x/tau)", ess=20_000),
    "fit, coverage": _of_fit("check_coverage", "a + b*x", n_trials=48, n_resamples=49),
    "bootstrap": _call("bootstrap", X, "std", n_resamples=60_000),
    "bootstrap, Python": _call("bootstrap", X, trimmed, n_resamples=999),
    "bootstrap, studentized": _call(
        "bootstrap", X[:30], trimmed, n_resamples=99, interval="studentized"
    ),
    "jackknife, Python": _call("jackknife", (X, X[:40]), lambda a, b: trimmed(a) - trimmed(b)),
    "jackknife, strata": _call("jackknife", X, trimmed, strata=LABELS),
    "integrate": _call("integrate", "exp(-90*((x-.4)^2 + (y-.5)^2 + (z-.6)^2))", BOX, n=4e6),
    "integrate, Python": _call("integrate", peak, BOX, n=20_000),
    "volume": _call("volume", "x^2 + y^2 + z^2 < 1", BOX, method="darts", rtol=7e-4),
    "propagate": _call(
        "propagate",
        ["a*b + c", "a/(1 + b)"],
        INPUTS,
        n=10**6,
        keep=True,
        correlation={("a", "b"): 0.5},
    ),
    "propagate, digits": _call("propagate", "a*b + c", INPUTS, digits=3, n=2e6),
    "propagate, Python": _call("propagate", model, INPUTS, n=18_000),
    "sample": _call("sample", "-x^2/2 - (y - x^2/4)^2", [0.0, 0.0], ess=6000),
    "sample, Python": _call("sample", banana, [0.0, 0.0], ess=300),
    "sample, tempered": _call(
        "sample",
        lambda x: -math.fsum(x * x),
        bounds=[(-9, 9)] * 9,
        draws=40,
        temper=True,
        chains=3,
        method="metropolis",
    ),
}

# One call for each tool, for the slow tests.
TOOLS = [
    "fit, bootstrap",
    "fit, posterior",
    "bootstrap",
    "jackknife, Python",
    "integrate",
    "volume",
    "propagate",
    "sample",
]


def bits(result):
    """A digest of all that a result holds."""
    digest = hashlib.sha256(json.dumps(result.to_dict()).encode())
    for name in ("factor", "replicates", "pseudo_values", "draws"):
        digest.update(np.asarray(getattr(result, name, 0.0)).tobytes())
    return digest.hexdigest()


def bits_of(name):
    return bits(CALLS[name](workers=3))
