"""What is resampled: rows, clusters of rows, or blocks of a series, in independent strata."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.errors import InputError
from ulam.statistics.diagnostics import lag_one_correlation


class Groups(NamedTuple):
    """Sets of draws, to be left out in turn."""

    labels: Integers | None
    """Each draw's group; None if each is its own."""
    strata: Integers
    """The number of groups in each stratum."""


@dataclass(frozen=True, eq=False)
class Units:
    """The rows of all samples are numbered end to end. Unit u is rows[starts[u]:][:lengths[u]]."""

    noun: str
    pool_sizes: Integers
    pool_draws: Integers
    strata: Integers
    """The number of draws in each independent stratum or sample."""
    rows: Integers | None = None
    """None if they are in order."""
    starts: Integers | None = None
    """None if each unit is one row."""
    lengths: Integers | None = None

    @classmethod
    def of_rows(cls, sizes: Sequence[int]) -> Units:
        return cls("rows", *[np.array(sizes, np.int64)] * 3)

    @classmethod
    def of_labels(cls, strata: Integers, clusters: Integers | None) -> Units:
        """For one sample, with labels that count from zero."""
        if clusters is None:
            counts = np.bincount(strata)
            return cls("rows", counts, counts, counts, np.argsort(strata, kind="stable"))
        rows = np.lexsort((clusters, strata))
        is_first = np.diff(clusters[rows], prepend=-1) | np.diff(strata[rows], prepend=-1)
        starts = np.flatnonzero(is_first)
        if len(starts) > clusters.max() + 1:
            raise InputError("A cluster lies in several strata. Give each cluster its own label.")
        counts, lengths = np.bincount(strata[rows[starts]]), np.diff(starts, append=len(rows))
        return cls("clusters", counts, counts, counts, rows, starts, lengths)

    @classmethod
    def of_circular_blocks(cls, sizes: Sequence[int], length: int) -> Units:
        """A block starts at any row and wraps round. The last is cut short to keep the size."""
        rows, starts, lengths, pools = [], [], [], []
        for first, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
            for block, draws in ((length, size // length), (size % length, 1)):
                if block:
                    starts.append(2 * first + np.arange(size))
                    lengths.append(np.full(size, block))
                    pools.append((size, draws))
            rows.append(first + np.arange(2 * size) % size)
        strata = -(-np.array(sizes) // length)
        pool_sizes, pool_draws = np.array(pools, np.int64).T.copy()
        joined = map(np.concatenate, (rows, starts, lengths))
        return cls("blocks", pool_sizes, pool_draws, strata, *joined)

    @classmethod
    def of_adjacent_blocks(cls, sizes: Sequence[int], length: int) -> Units:
        """Blocks that tile each series, of near-equal lengths no shorter than `length`."""
        counts = np.array(sizes, np.int64) // length
        parts = zip(np.cumsum(sizes) - sizes, sizes, counts, strict=True)
        starts = np.concatenate([first + np.arange(k) * size // k for first, size, k in parts])
        lengths = np.diff(starts, append=sum(sizes))
        return cls("blocks", counts, counts, counts, None, starts, lengths)

    @property
    def count(self) -> int:
        return int(self.pool_sizes.sum())

    @property
    def are_plain_rows(self) -> bool:
        return self.rows is None and self.starts is None

    @property
    def keep_size(self) -> bool:
        """Whether every resample has as many rows as the data."""
        return self.noun != "clusters"

    def totals(self, terms: Floats) -> Floats:
        """Each unit's total of each term, from terms of shape (terms, rows)."""
        arranged = terms if self.rows is None else terms[:, self.rows]
        if self.starts is None or self.lengths is None:
            return np.ascontiguousarray(arranged)
        if self.pool_draws.sum() == self.count:
            return np.ascontiguousarray(np.add.reduceat(arranged, self.starts, axis=1))
        running = np.cumsum(np.pad(arranged, [(0, 0), (1, 0)]), axis=1)
        return np.ascontiguousarray(
            running[:, self.starts + self.lengths] - running[:, self.starts]
        )

    def rows_of(self, drawn: Integers) -> Integers:
        """The rows of these units, of shape (resamples, rows), if each resample has as many."""
        places = drawn
        if self.starts is not None and self.lengths is not None:
            lengths = self.lengths[drawn].ravel()
            firsts = self.starts[drawn].ravel() - (lengths.cumsum() - lengths)
            places = (firsts.repeat(lengths) + np.arange(lengths.sum())).reshape(len(drawn), -1)
        if self.rows is None:
            return places
        if self.starts is None and places.shape[1] == len(self.rows):
            # Each stratum keeps its positions, for a statistic that knows them.
            places = places[:, self.positions]
        return self.rows[places]

    @functools.cached_property
    def positions(self) -> Integers:
        """The units in order of their first rows."""
        if self.rows is None:
            return np.arange(self.count)
        return np.argsort(self.rows if self.starts is None else self.rows[self.starts])

    def groups(self, most: int | None) -> Groups:
        """About `most` groups, shared among the strata, each a random set of draws."""
        total = int(self.strata.sum())
        if most is None or total <= most:
            return Groups(None, self.strata)
        counts = np.minimum(np.maximum(self.strata * most // total, 2), self.strata)
        # Every k-th row of sorted data would be alike. A fixed stream needs no seed.
        shuffle = np.random.Generator(np.random.Philox(0)).permutation
        parts = zip(counts.cumsum() - counts, self.strata, counts, strict=True)
        return Groups(np.concatenate([first + shuffle(n) % k for first, n, k in parts]), counts)


def natural_block_length(columns: Sequence[Floats]) -> int:
    """The block that an interval needs, if the most correlated column is a first-order process.

    This is longer than the block that best estimates the variance, whose bias costs coverage.
    """
    correlations = [(len(c), min(abs(lag_one_correlation(c)), 1 - 1e-9)) for c in columns]
    return max([1, *(math.ceil(math.sqrt(3 * n * r / (1 - r * r))) for n, r in correlations)])


def block_length(block: int | str, shortest: int, columns: Sequence[Floats]) -> int:
    if isinstance(block, str) and block == "auto":
        if not columns:
            raise InputError(
                "block='auto' needs to see the series. Read its column by name, or give a length."
            )
        return min(natural_block_length(columns), max(shortest // 3, 1))
    if not isinstance(block, numbers.Integral) or not 1 <= int(block) <= shortest // 2:
        raise InputError(
            f"block must be 'auto' or a whole number from 1 to {shortest // 2}, so that the series "
            f"holds two blocks, not {block!r}."
        )
    return int(block)
