"""Sums over resamples: Σ weight·term, for several terms and a resample in each lane."""

from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.jit import helper, kernel
from ulam.engine.lanes import Lanes, as_lanes, empty_lanes, fma, spread, to_reals

_TILE_ENTRIES = 4096


def weighted_sums(weights: Any, terms: Floats) -> Any:
    """Of shape (groups, terms, LANES), for counts or reals of shape (groups, rows, LANES)."""
    sums = _zeros(len(weights), len(terms))
    _add_terms(weights, terms, sums)
    return sums


def product_sums(counts: Any, columns: Floats) -> Any:
    """The same, for the terms columnᵢ·columnⱼ with j ≤ i in order, which are never held whole."""
    pairs = len(columns) * (len(columns) + 1) // 2
    sums = _zeros(len(counts), pairs)
    _add_products(counts, columns, np.empty((pairs, max(32, _TILE_ENTRIES // pairs))), sums)
    return sums


def by_resample(sums: Any, wanted: int) -> Floats:
    """From shape (groups, terms, LANES) to (terms, the first `wanted` resamples)."""
    return sums.transpose(1, 0, 2).reshape(sums.shape[1], -1)[:, :wanted]


def _zeros(groups: int, terms: int) -> Any:
    sums = empty_lanes(groups, terms)
    sums.fill(0.0)
    return sums


@kernel
def _add_terms(weights: Any, terms: Floats, sums: Any) -> None:
    for group in range(len(weights)):
        _add(as_lanes(weights)[group], terms, as_lanes(sums)[group])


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
def _add(weights: Lanes, terms: Floats, sums: Lanes) -> None:
    # Six running totals at once share each weight, and hide the latency of the multiply-adds.
    in_sixes = len(sums) - len(sums) % 6
    for k in range(0, in_sixes, 6):
        term, total = terms[k:], sums[k:]
        a, b, c, d, e, f = total[0], total[1], total[2], total[3], total[4], total[5]
        for row in range(len(weights)):
            weight = to_reals(weights[row])
            a, b = fma(weight, term[0, row], a), fma(weight, term[1, row], b)
            c, d = fma(weight, term[2, row], c), fma(weight, term[3, row], d)
            e, f = fma(weight, term[4, row], e), fma(weight, term[5, row], f)
        total[0], total[1], total[2], total[3], total[4], total[5] = a, b, c, d, e, f
    for k in range(in_sixes, len(sums)):
        sums[k] += dot(weights, terms[k])


@helper
def dot(weights: Lanes, terms: Lanes) -> Lanes:
    """Σ weight·term in each lane, where the terms are vectors or numbers."""
    a = b = c = d = spread(0.0)
    for quartet in range(len(weights) >> 2):
        row = 4 * quartet
        a = fma(to_reals(weights[row]), terms[row], a)
        b = fma(to_reals(weights[row + 1]), terms[row + 1], b)
        c = fma(to_reals(weights[row + 2]), terms[row + 2], c)
        d = fma(to_reals(weights[row + 3]), terms[row + 3], d)
    for row in range(len(weights) & ~3, len(weights)):
        a = fma(to_reals(weights[row]), terms[row], a)
    return (a + b) + (c + d)
