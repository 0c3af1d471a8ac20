"""Sums over resamples: Σ count·term, for several terms and a resample in each lane."""

from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.jit import helper, kernel
from ulam.engine.lanes import Lanes, as_lanes, empty_lanes, fma, to_reals

# Six running totals at once share each count, and hide the latency of the multiply-adds.
_AT_ONCE = 6
_TILE_ENTRIES = 4096


def product_sums(counts: Any, columns: Floats) -> Any:
    """Σ count·columnᵢ·columnⱼ for j ≤ i in order, of shape (groups, at least pairs, LANES)."""
    pairs = _padded(len(columns) * (len(columns) + 1) // 2)
    sums = empty_lanes(len(counts), pairs)
    sums.fill(0.0)
    _add_products(counts, columns, np.zeros((pairs, max(32, _TILE_ENTRIES // pairs))), sums)
    return sums


def _padded(terms: int) -> int:
    return -(-terms // _AT_ONCE) * _AT_ONCE


@kernel
def _add_products(counts: Any, columns: Floats, products: Floats, sums: Any) -> None:
    for first in range(0, columns.shape[1], products.shape[1]):
        tile, pair = slice(first, first + products.shape[1]), 0
        for i in range(len(columns)):
            for j in range(i + 1):
                left, right, product = columns[i, tile], columns[j, tile], products[pair]
                for row in range(len(left)):
                    product[row] = left[row] * right[row]
                pair += 1
        for group in range(len(counts)):
            _add(as_lanes(counts)[group, tile], products, as_lanes(sums)[group])


@helper
def _add(counts: Lanes, terms: Floats, sums: Lanes) -> None:
    for k in range(0, len(sums), _AT_ONCE):
        term, total = terms[k:], sums[k:]
        a, b, c, d, e, f = total[0], total[1], total[2], total[3], total[4], total[5]
        for row in range(len(counts)):
            count = to_reals(counts[row])
            a, b = fma(count, term[0, row], a), fma(count, term[1, row], b)
            c, d = fma(count, term[2, row], c), fma(count, term[3, row], d)
            e, f = fma(count, term[4, row], e), fma(count, term[5, row], f)
        total[0], total[1], total[2], total[3], total[4], total[5] = a, b, c, d, e, f
