"""Summaries of samples that merge, so that blocks can be summarised apart."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.linalg import tall_factor, triangular_factor

_TILE = 16384


@stored("running-moments", lasting=False)
@dataclass(frozen=True)
class Moments:
    """The mean and covariance of vectors.

    The mean is kept as an offset from one of the samples, and the scatter as a triangular square
    root, so data shifted by 10⁹ or of size 10⁻²⁰⁰ lose nothing.
    """

    count: int
    origin: Floats
    offset: Floats
    scatter_root: Floats

    @classmethod
    def of(cls, samples: Floats) -> Moments:
        """Summarise samples of shape (count, quantities), a cache-sized tile at a time."""
        tiles = (samples[start : start + _TILE] for start in range(0, len(samples), _TILE))
        return functools.reduce(cls.merge, map(cls._of_tile, tiles))

    @classmethod
    def _of_tile(cls, samples: Floats) -> Moments:
        origin = samples[0].copy()
        shifted = np.subtract(samples, origin, order="F")
        offset = shifted.mean(axis=0)
        shifted -= offset
        return cls(len(samples), origin, offset, tall_factor(lambda: [shifted]))

    def merge(self, later: Moments) -> Moments:
        """Chan, Golub and LeVeque's update, on square roots."""
        count = self.count + later.count
        gap = (later.origin - self.origin) + (later.offset - self.offset)
        between = gap * math.sqrt(self.count * later.count / count)
        root = triangular_factor(np.vstack([self.scatter_root, later.scatter_root, between]))
        return Moments(count, self.origin, self.offset + gap * (later.count / count), root)

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    @property
    def factor(self) -> Floats:
        """F such that F·Fᵀ is the sample covariance, with its divisor of count − 1."""
        return self.scatter_root.T / math.sqrt(self.count - 1)
