"""Darts, and the time to a given relative error.

A peer is told the number of points that it needs, found beforehand, so its search costs it nothing.
Past `MOST_PEER_POINTS` its time is scaled up by the rate at which its error was falling.
"""

import functools
import math
import statistics
from dataclasses import dataclass

import gvar
import numpy as np
import vegas
from scipy import integrate, stats

import ulam
from benchmarks import genz
from benchmarks.speed.races import Limit, Race, megabytes, peak_megabytes, seconds

MOST_PEER_POINTS = 2**22
SQUARE = {"x": (-1, 1), "y": (-1, 1)}
MANY_DARTS = """
import ulam
ulam.volume("x^2 + y^2 < 1", {"x": (-1, 1), "y": (-1, 1)}, n=10**10, method="darts")
"""


def numpy_darts(count):
    generator, hits = np.random.Generator(np.random.SFC64(1)), 0
    for start in range(0, count, 2**14):
        x, y = generator.uniform(-1, 1, (2, min(2**14, count - start)))
        hits += np.count_nonzero(x * x + y * y < 1)
    return 4 * hits / count


def by_vegas(case, dimensions, points):
    """A fifth of the points adapt, and are discarded."""
    gvar.ranseed(1)
    integrator, function = (
        vegas.Integrator([[0, 1]] * dimensions),
        vegas.lbatchintegrand(case.function),
    )
    integrator(function, nitn=5, neval=points // 25)
    result = integrator(function, nitn=4, neval=points // 5)
    return result.sdev


def by_qmc_quad(case, dimensions, points):
    ends, sobol = (np.zeros(dimensions), np.ones(dimensions)), stats.qmc.Sobol(dimensions, rng=1)
    return integrate.qmc_quad(
        lambda x: case.function(x.T), *ends, n_points=points // 8, qrng=sobol
    ).standard_error


@functools.cache
def peer_error(peer, name, dimensions, points):
    case = case_of(name, dimensions)
    return peer(case, dimensions, points) / abs(case.exact)


def peer_points(peer, name, dimensions, rtol):
    """The points to time it at, and the multiple of them that reaches the error."""
    points = 2**12
    while (
        error := peer_error(peer, name, dimensions, points)
    ) > rtol and points < MOST_PEER_POINTS:
        points *= 2
    rate = (
        0.5
        if points < 2**16
        else math.log(peer_error(peer, name, dimensions, points // 16) / error, 16)
    )
    return points, max(1.0, (error / rtol) ** (1 / max(rate, 0.5)))


@functools.cache
def case_of(name, dimensions):
    if name != "diagonal peaks":
        return genz.case(name, dimensions, np.random.default_rng(dimensions))
    scale = (100 / math.pi) ** (dimensions / 2)

    def peaks(x):
        return scale * sum(np.exp(-100 * np.sum((x - c) ** 2, axis=-1)) for c in (1 / 3, 2 / 3))

    return genz.Case(peaks, "", 2 * ((math.erf(10 / 3) + math.erf(20 / 3)) / 2) ** dimensions)


@dataclass
class ToError:
    name: str
    peer: object
    families: list
    rtol: float
    target: float | None
    form: str = "function"
    dimensions: tuple = (4, 7, 10)

    def measure(self):
        ratios = np.array([self._ratios(f, d) for f in self.families for d in self.dimensions])
        both, alone = map(statistics.geometric_mean, ratios.T)
        found = (
            f"{both:.3g}× ({alone:.3g}× on one thread); cases {ratios[:, 0].min():.2g}× to "
            f"{ratios[:, 0].max():.2g}×"
        )
        return found, f"{self.target}×", both >= self.target

    def _ratios(self, family, dimensions):
        case, limits = case_of(family, dimensions), [(0, 1)] * dimensions
        points, multiple = peer_points(self.peer, family, dimensions, self.rtol)
        theirs = _peer_seconds(self.peer, family, dimensions, points) * multiple
        options = {"rtol": self.rtol, "n": 10**12, "rng": 1}
        if self.form == "untraced":
            f, options = (
                lambda x: case.function(x.T),
                options | {"vectorized": True, "compile": False},
            )
        else:
            f = getattr(case, self.form)
        return [
            theirs
            / seconds(
                lambda w=w: ulam.integrate(f, limits, workers=w, **options),
                quick=True,
            )
            for w in (None, 1)
        ]


@functools.cache
def _peer_seconds(peer, family, dimensions, points):
    return seconds(lambda: peer(case_of(family, dimensions), dimensions, points), quick=True)


def opaque_evaluations():
    """Ours over vegas's, to 10⁻³: the geometric mean over all six families in five dimensions."""
    ratios = []
    for family in genz.DIFFICULTY:
        ours = ulam.integrate(case_of(family, 5).function, [(0, 1)] * 5, compile=False, rng=1)
        ratios.append(ours.n / math.prod(peer_points(by_vegas, family, 5, 1e-3)))
    return statistics.geometric_mean(ratios)


def darts_race(name, condition, count, target=None):
    return Race(
        f"darts, {name}, each",
        lambda workers: ulam.volume(condition, SQUARE, n=count, method="darts", workers=workers),
        lambda: numpy_darts(min(count, 10**7)),
        target,
        count,
        min(1, 10**7 / count),
    )


def rows():
    yield darts_race("10⁸, formula", "x^2 + y^2 < 1", 10**8, 6)
    yield darts_race("10⁸, function", lambda x: x @ x < 1, 10**8, 6)
    yield Limit(
        "darts, 1000, beyond NumPy",
        lambda: (
            seconds(lambda: ulam.volume("x^2 + y^2 < 1", SQUARE, n=1000, method="darts"))
            - seconds(lambda: numpy_darts(1000))
        ),
        2e-3,
    )
    for form in ("function", "formula"):
        for rtol, target in ((1e-3, 10), (1e-4, 100), (1e-5, 300)):
            yield ToError(
                f"integral, smooth, to {rtol:.0e}, {form}, against vegas",
                by_vegas,
                genz.SMOOTH,
                rtol,
                target,
                form,
            )
    yield ToError(
        "integral, smooth, to 1e-03, untraced batches, against vegas",
        by_vegas,
        genz.SMOOTH,
        1e-3,
        1,
        "untraced",
    )
    yield ToError("integral, smooth, to 1e-04, against qmc_quad", by_qmc_quad, genz.SMOOTH, 1e-4, 5)
    yield ToError(
        "integral, discontinuous, to 1e-03, against vegas", by_vegas, ["discontinuous"], 1e-3, 5
    )
    yield ToError(
        "integral, diagonal peaks, to 1e-03, against vegas",
        by_vegas,
        ["diagonal peaks"],
        1e-3,
        5,
        dimensions=(4, 6),
    )
    yield Limit(
        "integral, opaque: evaluations over vegas's", opaque_evaluations, 1, "{:.2f}×".format
    )
    yield Limit("memory, 10¹⁰ darts", lambda: peak_megabytes(MANY_DARTS), 500, megabytes)
