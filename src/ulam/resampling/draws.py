"""Random resamples, eight to a group of lanes. Resample r is stream r of the key.

A resample draws with replacement from each of some pools, whose units are numbered end to end. As
counts or as indices, the same key gives the same resamples.
"""

from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.jit import kernel
from ulam.engine.lanes import as_lanes, empty_lanes, lane_numbers
from ulam.engine.streams import INDEX_BATCH, fill_indices, philox, to_normals
from ulam.engine.vector import LANES


class Pools(NamedTuple):
    sizes: Integers
    draws: Integers

    @classmethod
    def of(cls, *sizes: int) -> "Pools":
        """Pools from each of which as many units are drawn as it holds."""
        return cls(np.array(sizes, np.int64), np.array(sizes, np.int64))


def groups_for(resamples: range) -> int:
    return -(-len(resamples) // LANES)


def draw_counts(key: int, resamples: range, pools: Pools) -> Any:
    """How often each unit is drawn, of shape (groups, units, LANES).

    A byte holds a count, since a unit is drawn 256 times with a chance below 10⁻⁵⁰⁰.
    """
    counts = np.zeros((groups_for(resamples), pools.sizes.sum(), LANES), np.uint8)
    _draw(
        key, resamples.start, pools, _batch(), counts, np.empty((len(counts), LANES, 0), np.int64)
    )
    return counts


def draw_indices(key: int, resamples: range, pools: Pools) -> Integers:
    """The units drawn, pool by pool, of shape (resamples, draws)."""
    indices = np.empty((groups_for(resamples), LANES, pools.draws.sum()), np.int64)
    _draw(
        key, resamples.start, pools, _batch(), np.empty((len(indices), 0, LANES), np.uint8), indices
    )
    return indices.reshape(-1, indices.shape[2])[: len(resamples)]


def _batch() -> Any:
    return empty_lanes(INDEX_BATCH, dtype=np.int64)


@kernel
def _draw(key: int, first: int, pools: Pools, batch: Any, counts: Any, indices: Any) -> None:
    """Fills whichever of `counts` and `indices` is not empty."""
    for group in range(len(counts)):
        streams, first_unit, drawn = lane_numbers(first + group * LANES), 0, 0
        for pool in range(len(pools.sizes)):
            size, left = pools.sizes[pool], pools.draws[pool]
            tally = counts[group, first_unit:]
            while left:
                taken = fill_indices(as_lanes(batch), left, size, key, streams, drawn)
                if counts.size:
                    for k in range(taken):
                        for lane in range(LANES):
                            tally[np.uint64(batch[k, lane]), lane] += 1
                else:
                    for lane in range(LANES):
                        out = indices[group, lane, drawn:]
                        for k in range(taken):
                            out[k] = first_unit + batch[k, lane]
                left, drawn = left - taken, drawn + taken
            first_unit += size


def draw_normals(key: int, resamples: range, deviations: Floats) -> Any:
    """Centred normal noise for each row, of shape (groups, rows, LANES)."""
    noise = empty_lanes(groups_for(resamples), len(deviations))
    _fill_normals(key, resamples.start, deviations, noise)
    return noise


@kernel
def _fill_normals(key: int, first: int, deviations: Floats, noise: Any) -> None:
    last = len(deviations) - 1
    for group in range(len(noise)):
        streams, out = lane_numbers(first + group * LANES), as_lanes(noise)[group]
        for pair in range((last >> 1) + 1):
            left, right = philox(key, streams, pair)
            one, other = to_normals(left, right)
            partner = min(2 * pair + 1, last)
            out[partner] = other * deviations[partner]
            out[2 * pair] = one * deviations[2 * pair]
