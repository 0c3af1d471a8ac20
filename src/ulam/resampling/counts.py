"""Draws resamples as counts: how often each row appears in each."""

from typing import Any

import numpy as np

from ulam.engine.jit import kernel
from ulam.engine.lanes import as_lanes, empty_lanes, lane_numbers
from ulam.engine.streams import fill_indices, indices_per_word
from ulam.engine.vector import LANES

_WORDS_PER_BATCH = 48


def draw_counts(key: int, resamples: range, rows: int) -> Any:
    """Counts of shape (groups, rows, LANES), where resample r is stream r of the key.

    A byte holds a count, since a row is drawn 256 times with a chance below 10⁻⁵⁰⁰.
    """
    counts = np.zeros((-(-len(resamples) // LANES), rows, LANES), np.uint8)
    per_word = indices_per_word(rows)
    batch = empty_lanes(_WORDS_PER_BATCH * per_word, dtype=np.int64)
    _tally(key, resamples.start, per_word, batch, counts)
    return counts


@kernel
def _tally(key: int, first: int, per_word: int, batch: Any, counts: Any) -> None:
    rows = counts.shape[1]
    for group in range(len(counts)):
        streams, tally = lane_numbers(first + group * LANES), counts[group]
        for drawn in range(0, rows, len(batch)):
            wanted = min(len(batch), rows - drawn)
            fill_indices(as_lanes(batch), wanted, rows, per_word, key, streams, drawn)
            for k in range(wanted):
                for lane in range(LANES):
                    tally[np.uint64(batch[k, lane]), lane] += 1
