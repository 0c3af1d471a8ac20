"""The places, distances and frequencies that the data suggest, and draws made from them alone."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ulam.arrays import Flags, Floats, Integers

_OVERSAMPLING = 8
_MAX_FREQUENCIES = 2**21
_PEAKS = 12


class Pairs(NamedTuple):
    """For each draw, a row where something may happen, and a row as far off as it may reach."""

    rows: Integers
    """Of shape (draws, 2)."""
    x: Floats
    """A predictor at those rows."""
    axis: int

    @property
    def distances(self) -> Floats:
        return np.abs(self.x[:, 1] - self.x[:, 0])


class Axis:
    """A predictor, at the rows that are searched."""

    def __init__(self, whole: Floats, rows: Integers | slice) -> None:
        self.whole, self.x = whole, whole[rows]
        self.order = np.argsort(self.x, kind="stable")
        self.span = float(np.ptp(self.x)) or 1.0

    @functools.cached_property
    def spacing(self) -> float:
        """Between close neighbours: on an even grid, its step."""
        gaps = np.diff(np.sort(self.whole))
        gaps = np.sort(gaps[gaps > 0])
        return float(gaps[len(gaps) // 10]) if len(gaps) else 1.0

    def frequencies(self, residuals: Floats) -> Floats:
        """The angular frequencies of the periodogram's peaks below Nyquist's, highest first."""
        step = max(self.spacing / 2, _OVERSAMPLING * self.span / _MAX_FREQUENCIES)
        series = np.bincount(np.rint((self.x - self.x.min()) / step).astype(int), residuals)
        size = 2 ** int(np.log2(_OVERSAMPLING * len(series)))
        nyquist = int(size * min(step / self.spacing, 1) / 2)
        power = np.abs(np.fft.rfft(series, size)[: nyquist + 1])
        peaks = 1 + np.flatnonzero((power[1:-1] >= power[:-2]) & (power[1:-1] > power[2:]))
        highest = peaks[np.argsort(-power[peaks])[:_PEAKS]] if len(peaks) else np.ones(1)
        return 2 * np.pi * highest / (size * step)


class Scales:
    """Draws that favour what the best fit so far leaves unexplained."""

    def __init__(
        self, axes: Sequence[Axis], y: Floats, residuals: Floats, generator: np.random.Generator
    ) -> None:
        self.axes, self.y, self.generator = axes, y, generator
        self._residuals = np.nan_to_num(residuals / np.abs(residuals).max())
        squares = np.square(self._residuals)
        self._interest = np.cumsum(squares + (squares.mean() / 2 or 1.0))
        self._frequencies: dict[int, Floats] = {}

    def chance(self, probability: float, count: int) -> Flags:
        return self.generator.random(count) < probability

    def factors(self, count: int) -> Floats:
        """Mostly within a factor of 3 of one, and now and then much further."""
        return 10 ** (0.4 * self.generator.standard_t(3, count).clip(-15, 15))

    def signs(self, count: int) -> Floats:
        return np.where(self.chance(0.25, count), -1.0, 1.0)

    def pairs(self, count: int, *, anywhere: bool = False) -> Pairs:
        which = int(self.generator.integers(len(self.axes)))
        axis, size = self.axes[which], len(self.y)
        where, reach, side = self.generator.random((3, count))
        if anywhere:
            first = (where * size).astype(int)
        else:
            first = np.searchsorted(self._interest, where * self._interest[-1])
        rank = np.argsort(axis.order)[first]
        offset = (size**reach).astype(int) * np.where(side < 0.5, 1, -1)
        other = np.where((rank + offset >= 0) & (rank + offset < size), offset, -offset) + rank
        rows = np.column_stack([first, axis.order[other.clip(0, size - 1)]])
        return Pairs(rows, axis.x[rows], which)

    def frequencies(self, axis: int, count: int) -> Floats:
        if axis not in self._frequencies:
            self._frequencies[axis] = self.axes[axis].frequencies(self._residuals)
        peaks = self._frequencies[axis]
        return peaks[(len(peaks) * self.generator.random(count) ** 3).astype(int)]

    def blind(self, count: int) -> Floats:
        """Values for a parameter of unknown role: a place, width, rate, frequency or level."""
        pairs, factors = self.pairs(count), self.signs(count) * self.factors(count)
        distance = pairs.distances
        place = pairs.x[:, 0] + distance * self.generator.normal(0, 0.1, count)
        level, frequency = self.y[pairs.rows[:, 0]], self.frequencies(pairs.axis, count)
        waves = [frequency, frequency / (2 * np.pi), 2 * np.pi / frequency]
        rare = [place, 1 / place, distance**2, distance**-2, level * distance, level / distance]
        kinds = [
            *[place, factors, factors * distance, factors / distance] * 2,
            self._mixed(waves),
            factors * level,
            factors * self._mixed(rare),
            *(10 ** self.generator.uniform(-reach, reach, count) for reach in (8, 35)),
        ]
        return self._mixed(kinds)

    def within(self, draws: Floats, low: float, high: float) -> Floats:
        """The draws, with those that lie outside the bounds moved inside."""
        if np.isfinite(high - low):
            inside = self.generator.uniform(low, high, len(draws))
        else:
            inside = low + np.abs(draws) if np.isfinite(low) else high - np.abs(draws)
        return np.where((draws <= low) | (draws >= high), inside, draws)

    def _mixed(self, kinds: Sequence[Floats]) -> Floats:
        count = len(kinds[0])
        return np.array(kinds)[self.generator.integers(len(kinds), size=count), np.arange(count)]
