"""Each source's share of an output's variance, as Shapley effects.

For a linear function these are the terms of the usual uncertainty budget. For any other they
still add up to the whole, since an interaction is split evenly among those that take part.
"""

from collections.abc import Callable

import numpy as np

from ulam.arrays import Floats
from ulam.distributions.recipes import UNIFORMS, Stream, padded
from ulam.propagation.linear import Tangent
from ulam.propagation.sources import fill_all, spans

_FEWEST_WALKS, _MOST_WALKS = 64, 2**16
_WALKS_AN_ORDER = 2048
_MOST_VALUES = 2**20
# Far beyond the draws of any run, so that these are independent of them.
_START = 2**60


def variance_shares(
    evaluate: Callable[[Floats], Floats], tangent: Tangent, units: Floats, key: int, budget: int
) -> Floats:
    """Of shape (sources, outputs), from about `budget` evaluations, after Goda (2021).

    `units` are the outputs' deviations. An output with none has no shares.
    """
    sources = tangent.sources
    if len(sources) == 1:
        return np.where(units > 0, 1.0, 0.0)[None]
    walks = int(np.clip(budget / (2 * len(sources)), _FEWEST_WALKS, _MOST_WALKS))
    widest = max(len(tangent.centre), len(units))
    step = padded(min(walks, _WALKS_AN_ORDER, _MOST_VALUES // widest))
    with np.errstate(all="ignore"):
        batches = [_walk(evaluate, tangent, units, key, k, step) for k in range(0, walks, step)]
        effects, linear, misfit = np.mean(batches, axis=0)
        # The tangent's shares are known, so its errors on the same walks can be taken out.
        ratios = np.array([[source.variance_ratio] for source in sources])
        exact = ratios * (tangent.contributions / units) ** 2
        helps = np.isfinite(exact).all(axis=0) & (misfit.sum(axis=0) < 2 * effects.sum(axis=0))
        effects = np.maximum(effects + np.where(helps, exact - linear, 0.0), 0)
        return np.where(units > 0, effects / effects.sum(axis=0), 0.0)


def _walk(
    evaluate: Callable[[Floats], Floats],
    tangent: Tangent,
    units: Floats,
    key: int,
    start: int,
    walks: int,
) -> Floats:
    """Walks from one draw to another, changing a source at a time in a random order and in its
    reverse. A source's effect is half the rise that it brings in the squared distance walked.

    Gives the mean effects, those of the tangent, and the tangent's squared error in each step.
    """
    sources, places = tangent.sources, spans(tangent.sources)
    here, there = np.empty((2, len(tangent.centre), walks))
    fill_all(sources, key, _START + start, here)
    fill_all(sources, key, 2 * _START + start, there)
    priorities = np.empty(padded(len(sources)))
    UNIFORMS.fill(Stream(key, 0, 3 * _START + start * len(priorities)), priorities)
    order, scale = priorities[: len(sources)].argsort(), 1 / units[:, None]
    origin, moves = evaluate(here), there - here
    means = np.zeros((3, len(sources), len(units)))
    for turns in (order, order[::-1]):
        points, distance, linear = here.copy(), np.zeros_like(origin), np.zeros_like(origin)
        for source in turns:
            place = places[source]
            points[place] = there[place]
            rise = np.einsum("oi,iw->ow", tangent.slopes[:, place] * scale, moves[place])
            reached = (evaluate(points) - origin) * scale
            reached = np.where(np.isfinite(reached), reached, distance)
            step = reached - distance
            terms = (step, reached + distance), (rise, 2 * linear + rise), (step - rise,) * 2
            means[:, source] += [np.einsum("ow,ow->o", *pair) for pair in terms]
            distance, linear = reached, linear + rise
    return means / (4 * walks)
