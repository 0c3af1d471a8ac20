"""Shapes a map's bins to the points that were drawn under it."""

import math

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.integration.kernel import BINS
from ulam.integration.sampler import Points

EVEN = np.linspace(0, 1, BINS + 1)

# Fewer points than this cannot shape a map. Rather than trust them, temper the integrand.
_ENOUGH_POINTS, _ENOUGH_AN_AXIS = 100, 8
_MOST_HALVINGS = 10
_TINY = 1e-300
# The share of each axis's bins that ignores the integrand, in case it has parts yet unseen.
_RESERVE = 0.01
_VALLEY = 3.0
_GRADE = 4.0
_GRADES = _GRADE ** np.arange(1, 26)
_SMOOTHING = np.array([1.0, 2.0, 3.0, 2.0, 1.0]) / 9
_NEIGHBOURS = np.pad(np.arange(BINS), 2, "symmetric")[np.arange(BINS)[:, None] + np.arange(5)]


def valleys(edges: Floats) -> dict[float, float]:
    """The widest bin's middle between each two peaks, and the log of its width over theirs."""
    widths = np.diff(edges)
    sides = np.minimum.accumulate(widths), np.minimum.accumulate(widths[::-1])[::-1]
    depths = widths / np.maximum(*sides)
    deep = np.flatnonzero(depths > _VALLEY)
    runs = np.split(deep, np.flatnonzero(np.diff(deep) > 1) + 1) if len(deep) else []
    bottoms = [int(run[widths[run].argmax()]) for run in runs]
    return {edges[k] + widths[k] / 2: math.log(depths[k]) for k in bottoms}


def importance_of(points: Points) -> Floats:
    """The integrand's size, up to 1, with each component counting alike."""
    peaks = points.sizes.max(axis=0)
    sizes = points.sizes[:, peaks > 0] / peaks[peaks > 0]
    totals = np.einsum("p,pc->c", points.jacobians / points.jacobians.max(), sizes)
    importance = (sizes / totals).sum(axis=1)
    return importance / importance.max()


def weights_of(points: Points) -> tuple[Floats, float, bool]:
    """Each point's weight, their effective number, and whether they had to be tempered.

    Tempering keeps every peak in play, where the one luckiest point would take the whole map.
    """
    importance, jacobians = importance_of(points), points.jacobians / points.jacobians.max()
    enough = max(_ENOUGH_POINTS, _ENOUGH_AN_AXIS * points.bins.shape[1])
    wanted, weights = min(enough, len(jacobians) / 3), importance * jacobians
    if (effective := _effective(weights)) >= wanted:
        return weights, effective, effective < _ENOUGH_POINTS
    # Step on from the power of the integrand that the map now follows. In many dimensions, a
    # lower power would give weights as wild as a higher one.
    logs = np.log(np.maximum(importance, _TINY))
    centred = logs - logs.mean()
    slope = np.mean(centred * np.log(np.maximum(jacobians, _TINY))) / (centred.var() + _TINY)
    followed = min(max(-slope, 0.0), 1.0)
    base, step = np.exp(followed * logs) * jacobians, np.exp((1 - followed) * logs)
    for _ in range(_MOST_HALVINGS):
        weights = base * np.sqrt(step, out=step)
        if (effective := _effective(weights)) >= wanted:
            break
    return weights, effective, True


def _effective(weights: Floats) -> float:
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / np.einsum("p,p", scaled, scaled))


def refined(edges: Floats, bins: Integers, weights: Floats) -> Floats:
    """Move the edges so that each bin holds as much of the integrand's root-mean-square."""
    weights = weights / weights.max()
    squares = np.square(weights)
    is_ample = _effective(weights) > 4 * BINS and _effective(squares) > _ENOUGH_AN_AXIS * len(edges)
    moments = squares if is_ample else weights
    totals = np.array([np.bincount(column, moments, BINS) for column in bins.T])
    masses = np.einsum("abk,k->ab", totals[:, _NEIGHBOURS], _SMOOTHING)
    masses = np.sqrt(masses) if is_ample else masses
    excess = masses / masses.mean(axis=1, keepdims=True) - 1
    # James-Stein: an axis moves only as far as its pattern stands out from noise. In many
    # dimensions, noise on each axis would multiply.
    counted = _effective(moments)
    stratified = BINS / len(weights) if counted > len(weights) / 2 else 0.0
    noise = (BINS / counted - stratified) * np.square(_SMOOTHING).sum() / (4 if is_ample else 1)
    trust = np.clip(1 - noise / (np.square(excess).mean(axis=1, keepdims=True) + _TINY), 0.0, 0.95)
    masses = (1 - _RESERVE) * (1 + trust * excess) / BINS + _RESERVE * np.diff(edges)
    totals = np.zeros(edges.shape)
    masses.cumsum(axis=1, out=totals[:, 1:])
    moved = np.array([np.interp(EVEN * t[-1], t, e) for t, e in zip(totals, edges, strict=True)])
    before, after = (widths := np.diff(moved))[:, :-1], widths[:, 1:]
    is_abrupt = np.maximum(before, after) > 2 * _GRADE * np.minimum(before, after)
    for axis in np.flatnonzero(is_abrupt.any(axis=1)):
        moved[axis] = graded(moved[axis])
    return moved


def graded(edges: Floats) -> Floats:
    """Lead into each wide bin by steps. Otherwise a peak's tail lies in a sliver of it, unseen."""
    before, after = (widths := np.diff(edges))[:-1, None], widths[1:, None]
    offsets = np.minimum(before, after) * _GRADES
    knots = edges[1:-1, None] + np.where(before < after, offsets, -offsets)
    finer = np.unique(np.concatenate([edges, knots[offsets < np.maximum(before, after) / 2]]))
    return np.interp(EVEN * (len(finer) - 1), np.arange(len(finer)), finer)
