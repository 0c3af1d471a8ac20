"""A density as polynomials on cells, which are halved until they follow it."""

import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
from numpy.polynomial import chebyshev

from ulam.arrays import Floats
from ulam.engine.linalg import inverse
from ulam.errors import InputError

_FIRST_CELLS, _MOST_CELLS, _MOST_HALVINGS = 1024, 200_000, 900
_SMALLEST, _FARTHEST, _GROWTH = 1e-36, 1e36, 1.08
_NEWTON_STEPS = 4
_TOLERANCE, _UNRESOLVED = 1e-13, 1e-4

# Nodes all but on the edges leave no room for a jump to hide, and miss a singular end.
_NODES = -np.cos(np.pi * np.arange(9) / 8) * (1 - 1e-9)
_TO_SERIES = inverse(chebyshev.chebvander(_NODES, len(_NODES) - 1))
_WEIGHTS = chebyshev.chebval(1, chebyshev.chebint(_TO_SERIES, lbnd=-1))


class Cells:
    """The normalised density. `density` maps an array of x to values that are not negative."""

    def __init__(self, density: Callable[[Floats], Floats], low: float, high: float) -> None:
        with np.errstate(all="ignore"):
            starts, stops, values = _refined(density, _first_edges(low, high))
        order = np.argsort(starts)
        self.starts, self.stops = starts[order], stops[order]
        self.halves = (self.stops - self.starts) / 2
        parts = values[order] * _WEIGHTS * self.halves[:, None]
        self.total = total = float(parts.sum())
        self.weights = parts / total
        self.series = np.einsum("tn,cn->tc", _TO_SERIES, values[order] / total)
        masses = self.weights.sum(axis=1)
        for end, is_far in (
            (low, self.stops < -_FARTHEST / 10),
            (high, self.starts > _FARTHEST / 10),
        ):
            if math.isinf(end) and masses[is_far].sum() > _UNRESOLVED:
                _refuse(f"it falls too slowly towards {end}")
        self._before = {1: masses.cumsum() - masses, -1: masses[::-1].cumsum()[::-1] - masses}
        self._areas = {
            way: way * self.halves * chebyshev.chebint(self.series, lbnd=-way) for way in (1, -1)
        }

    @property
    def nodes(self) -> Floats:
        return _nodes(self.starts, self.stops)

    def density(self, x: Floats) -> Any:
        is_outside = (x < self.starts[0]) | (x > self.stops[-1])
        return np.where(is_outside, 0.0, np.maximum(self._evaluate(self.series, x)[1], 0))[()]

    def tail(self, x: Floats, way: int) -> Any:
        """The mass below x if `way` is 1, and above it if −1."""
        cell, within = self._evaluate(self._areas[way], x)
        return np.clip(self._before[way][cell] + within, 0, 1)[()]

    def bracket(self, mass: Floats, way: int) -> tuple[Floats, Floats]:
        """Where `tail` reaches this mass: twice if Newton's method finds it, or its cell's ends."""
        last = len(self.starts) - 1
        rank = np.clip(self._before[way][::way].searchsorted(mass) - 1, 0, last)
        cell = rank if way == 1 else last - rank
        areas, heights = self._areas[way][:, cell], self.series[:, cell] * (way * self.halves[cell])
        within, t = mass - self._before[way][cell], np.zeros(len(mass))
        with np.errstate(all="ignore"):
            for _ in range(_NEWTON_STEPS):
                miss = chebyshev.chebval(t, areas, tensor=False) - within
                step = miss / chebyshev.chebval(t, heights, tensor=False)
                t -= step
        is_found = (abs(step) < 1e-9) & (abs(t) < 1 - 1e-6)
        x = self.starts[cell] + self.halves[cell] * (t + 1)
        return np.where(is_found, x, self.starts[cell]), np.where(is_found, x, self.stops[cell])

    def _evaluate(self, series: Floats, x: Floats) -> tuple[Any, Any]:
        x = np.clip(x, self.starts[0], self.stops[-1])
        cell = np.minimum(self.stops.searchsorted(x), len(self.stops) - 1)
        t = (x - self.starts[cell]) / self.halves[cell] - 1
        return cell, chebyshev.chebval(t, series[:, cell], tensor=False)


def _first_edges(low: float, high: float) -> Floats:
    """Even steps, and steps in proportion to the distance from 0 and from a lone finite end."""
    ladder = np.geomspace(_SMALLEST, _FARTHEST, int(math.log(_FARTHEST / _SMALLEST, _GROWTH)))
    ends = [end for end in (low, high) if math.isfinite(end)]
    if len(ends) == 2:
        even = np.linspace(low, high, _FIRST_CELLS + 1)
        # A range such as (0, 10⁹) stands for infinity, and its density may be near an end or 0.
        origins, ladder = [0.0, *ends], (high - low) * np.geomspace(1e-12, 0.01, 40)
    else:
        even, origins = np.array(ends), [0.0, *ends]
    rungs = [
        origin + way * ladder[ladder > 1e-9 * abs(origin)] for origin in origins for way in (1, -1)
    ]
    edges = np.unique(np.concatenate([even, origins, *rungs]))
    edges = edges[(edges >= low) & (edges <= high)]
    is_apart = np.diff(edges, append=math.inf) > 16 * np.spacing(abs(edges))
    return edges[is_apart]


def _nodes(starts: Floats, stops: Floats) -> Floats:
    inside = np.nextafter(starts, stops)[:, None], np.nextafter(stops, starts)[:, None]
    return np.clip(starts[:, None] + (stops - starts)[:, None] * (1 + _NODES) / 2, *inside)


def _refined(density: Callable[[Floats], Floats], edges: Floats) -> list[Floats]:
    """The cells' starts and stops, and the density at their nodes."""
    starts, stops = edges[:-1], edges[1:]
    finished, settled, doubt, worst, count = [], 0.0, 0.0, 0.0, 0
    for halvings in range(_MOST_HALVINGS + 1):
        values = density(_nodes(starts, stops).ravel()).reshape(len(starts), len(_NODES))
        halves = (stops - starts) / 2
        masses = np.einsum("cn,n->c", values, _WEIGHTS) * halves
        errors = abs(np.einsum("tn,cn->ct", _TO_SERIES[-2:], values)).sum(axis=1) * halves
        # A node next to a singularity inflates its cell, which must not set the scale for others.
        is_rough = errors > 1e-3 * masses
        is_open = errors > _TOLERANCE * (settled + masses[~is_rough].sum())
        # The faint foot of a narrow peak counts for nothing until it is looked at closely.
        is_open |= is_rough & (halvings < 5)
        count += len(starts)
        is_stuck = is_open & (
            (halves < 8 * np.spacing(np.maximum(abs(starts), abs(stops))))
            | (halvings == _MOST_HALVINGS or count > _MOST_CELLS)
        )
        if is_stuck.any():
            doubt, worst = doubt + errors[is_stuck].sum(), starts[np.argmax(errors * is_stuck)]
        is_open &= ~is_stuck
        finished.append((starts[~is_open], stops[~is_open], values[~is_open]))
        settled += masses[~is_open].sum()
        if not is_open.any():
            break
        middles = (starts + halves)[is_open]
        starts, stops = np.append(starts[is_open], middles), np.append(middles, stops[is_open])
    if settled == 0:
        raise InputError(
            "The density is 0 wherever it was looked at. Narrow the range to where its mass is, "
            "or rescale it if it underflows."
        )
    if not (math.isfinite(settled) and doubt <= _UNRESOLVED * settled):
        _refuse(f"it is too singular or too rough near {worst:.6g}")
    return [np.concatenate(parts) for parts in zip(*finished, strict=True)]


def _refuse(cause: str) -> NoReturn:
    raise InputError(f"The density has no integral that can be found: {cause}. Narrow the range.")
