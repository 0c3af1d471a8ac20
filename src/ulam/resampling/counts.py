"""Draws resamples as counts: how often each row appears in each."""

from typing import Any

import numpy as np

from ulam.engine.jit import kernel
from ulam.engine.lanes import as_lanes, empty_lanes, lane_numbers
from ulam.engine.streams import indices_per_word, philox, take_index
from ulam.engine.vector import LANES

_WORDS_PER_BATCH = 32


def draw_counts(key: int, resamples: range, rows: int) -> Any:
    """Counts of shape (groups, rows, LANES), where resample r is stream r of the key.

    A byte holds a count, since a row is drawn 256 times with a chance below 10⁻⁵⁰⁰.
    """
    counts = np.zeros((-(-len(resamples) // LANES), rows, LANES), np.uint8)
    per_word = indices_per_word(rows)
    cells = empty_lanes(_WORDS_PER_BATCH * per_word, dtype=np.int64)
    _tally(key, resamples.start, per_word, cells, cells.ravel(), counts.reshape(len(counts), -1))
    return counts


@kernel
def _tally(key: int, first: int, per_word: int, cells: Any, flat_cells: Any, counts: Any) -> None:
    rows = counts.shape[1] // LANES
    batch, lanes = as_lanes(cells), lane_numbers(0)
    for group in range(len(counts)):
        streams, tally, position = lane_numbers(first + group * LANES), counts[group], 0
        for drawn in range(0, rows, len(batch)):
            wanted = min(len(batch), rows - drawn)
            for slot in range(0, wanted, 2 * per_word):
                left, right = philox(key, streams, position)
                position += 1
                for k in range(slot, slot + 2 * per_word, 2):
                    row, left = take_index(left, rows)
                    batch[k] = row * LANES + lanes
                    row, right = take_index(right, rows)
                    batch[k + 1] = row * LANES + lanes
            for k in range(wanted * LANES):
                tally[np.uint64(flat_cells[k])] += 1
