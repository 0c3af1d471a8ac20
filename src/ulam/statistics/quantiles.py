"""Quantiles of any number of samples, in bounded memory, from summaries that merge.

A first batch places knots, and every batch then counts its samples below each knot and on it. So
the distribution function is exact at the knots, ties included, and the knots are close enough
that interpolating between them costs less than the sampling error of 10⁹ samples. The most
extreme samples are kept as they are.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.codec import stored
from ulam.engine.jit import kernel
from ulam.statistics.diagnostics import distinct

_KEPT = 512
_EVEN_KNOTS, _TAIL_KNOTS, _OUTER_KNOTS = 1024, 192, 96
_TAIL, _FULLEST_BIN = 1 / 64, 0.005
_STRIDE = 32
_SHORTEST_TRIALS = 1001


@stored("quantile-knots", lasting=False)
class Knots(NamedTuple):
    places: Floats
    even_from: int | None = None
    """The first of those equally spaced. Samples among them are counted without being sorted."""

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, ordered: Floats) -> Knots:
        """Closer and closer towards the ends of a first batch, and some way beyond them."""
        last = len(ordered) - 1
        ranks = np.geomspace(1, 1 + last * _TAIL, _TAIL_KNOTS) - 1
        tails = []
        for side in (ordered, ordered[::-1]):
            below, above = side[ranks.astype(int)], side[np.ceil(ranks).astype(int)]
            inner = below + (above - below) * (ranks % 1)
            outer = inner[0] + (inner[0] - inner[-1]) * np.geomspace(0.01, 1000, _OUTER_KNOTS)
            tails.append(np.append(outer[np.isfinite(outer)], inner))
        low, high = tails[0][-1], tails[1][-1]
        middle = np.linspace(low, high, _EVEN_KNOTS + 1)
        fullest = np.diff(ordered.searchsorted(middle)).max()
        has_ties = np.count_nonzero(ordered[1:] == ordered[:-1]) > 2
        if has_ties or fullest > _FULLEST_BIN * last or not np.diff(middle).min() > 1e-300:
            middle = ordered[np.linspace(0, last, _EVEN_KNOTS).astype(int)]
            return cls(distinct(np.concatenate([*tails, middle])))
        places = distinct(np.concatenate([*tails, middle]))
        return cls(places, int(places.searchsorted(low)))


@kernel
def _bin(samples: Floats, low: float, high: float, bins: Integers, others: Floats) -> int:
    """Count the samples from `low` to `high` in equal bins. List and count the others."""
    per_unit, last, count = len(bins) / (high - low), len(bins) - 1, 0
    for k in range(len(samples)):
        x = samples[k]
        if (x > low) & (x < high):
            bins[np.uint64(min(int((x - low) * per_unit), last))] += 1
        else:
            others[count], count = x, count + 1
    return count


@kernel
def _count(ordered: Floats, knots: Floats, counts: Integers) -> None:
    start, size = 0, len(ordered)
    for k, knot in enumerate(knots):
        while start + _STRIDE < size and ordered[start + _STRIDE] < knot:
            start += _STRIDE
        window, below = ordered[start : start + _STRIDE], start
        for j in range(len(window)):
            below += window[j] < knot
        up_to = below
        while up_to < size and ordered[up_to] == knot:
            up_to += 1
        counts[k, 0], counts[k, 1] = below, up_to


@stored("quantile-tally", lasting=False)
@dataclass(frozen=True, eq=False)
class Tally:
    """What one batch, or several together, say about the quantiles."""

    size: int
    knots: Floats
    counts: Integers
    """How many samples lie below each knot, and how many up to it."""
    least: Floats
    greatest: Floats

    @classmethod
    def of(cls, samples: Floats, knots: Knots) -> Tally:
        places, first = knots
        if first is not None:
            even = slice(first, first + _EVEN_KNOTS + 1)
            bins, others = np.zeros(_EVEN_KNOTS, np.int64), np.empty(len(samples))
            rest = others[: _bin(samples, places[even.start], places[even.stop - 1], bins, others)]
            rest.sort()
            tally = cls.of_ordered(rest, places)
            if _KEPT <= tally.counts[even.start, 1] <= len(rest) - _KEPT:
                tally.counts[even][1:] += bins.cumsum()[:, None]
                tally.counts[even.stop :] += len(samples) - len(rest)
                return dataclasses.replace(tally, size=len(samples))
        return cls.of_ordered(np.sort(samples), places)

    @classmethod
    def of_ordered(cls, ordered: Floats, places: Floats) -> Tally:
        counts = np.empty((len(places), 2), np.int64)
        _count(ordered, places, counts)
        return cls(len(ordered), places, counts, ordered[:_KEPT].copy(), ordered[-_KEPT:].copy())

    def merge(self, other: Tally) -> Tally:
        # Timsort joins two ordered runs in linear time.
        least = np.sort(np.append(self.least, other.least), kind="stable")[:_KEPT]
        greatest = np.sort(np.append(self.greatest, other.greatest), kind="stable")[-_KEPT:]
        size, counts = self.size + other.size, self.counts + other.counts
        return Tally(size, self.knots, counts, least, greatest)

    def quantiles(self) -> Quantiles:
        kept = len(self.least)
        below, up_to = self.counts.T
        # A knot that no sample hit lies between two ranks.
        ranks = np.where((up_to > below)[:, None], self.counts - [0, 1], self.counts - 0.5)
        inner = np.clip(ranks.ravel(), kept - 1, self.size - kept)
        is_inner = (self.knots >= self.least[-1]) & (self.knots <= self.greatest[0])
        top = np.arange(self.size - kept, self.size)
        return Quantiles(
            np.concatenate([np.arange(kept), inner[is_inner.repeat(2)], top[top >= kept]]),
            np.concatenate(
                [self.least, self.knots[is_inner].repeat(2), self.greatest[top >= kept]]
            ),
        )


@stored("quantiles")
@dataclass(frozen=True, eq=False)
class Quantiles:
    """Some order statistics of a sample. Called with a level, it gives the central interval."""

    ranks: Floats
    """From 0, and holding the first and the last."""
    values: Floats

    @classmethod
    def of(cls, ordered: Floats) -> Quantiles:
        return cls(np.arange(len(ordered), dtype=float), ordered)

    @functools.cached_property
    def size(self) -> int:
        return int(self.ranks[-1]) + 1

    def at(self, probability: Any) -> Any:
        """The (n + 1)·p-th sample, which a further one falls below with chance p."""
        return np.interp((self.size + 1) * probability - 1, self.ranks, self.values)

    def __call__(self, level: float) -> tuple[float, float]:
        return self.at((1 - level) / 2), self.at((1 + level) / 2)

    def standard_error(self, probability: float) -> float:
        """Of a quantile, from the samples two binomial deviations to either side of it."""
        step = 2 * math.sqrt(probability * (1 - probability) / self.size)
        return float(self.at(probability + step) - self.at(probability - step)) / 4

    def shortest(self, level: float) -> tuple[float, float]:
        """The narrowest interval that holds this share of the samples."""
        starts = np.linspace(0, 1 - level, _SHORTEST_TRIALS)
        widths = self.at(starts + level) - self.at(starts)
        best = int(widths.argmin())
        # The minimum is flat, so noise moves it a long way. A cubic through its surroundings
        # finds it several times better, unless they are not smooth.
        reach = int(min(best, len(starts) - 1 - best) * min(2 * self.size**-0.14, 0.8))
        if reach > 4 and widths[best] > 0:
            near = widths[best - reach : best + reach + 1]
            offsets = np.linspace(-1, 1, len(near))
            smooth = np.polyval(np.polyfit(offsets, near / widths[best] - 1, 3), offsets).argmin()
            if near[smooth] <= widths[best] * (1 + 2 / math.sqrt(self.size)):
                best += int(smooth) - reach
        return float(self.at(starts[best])), float(self.at(starts[best] + level))
