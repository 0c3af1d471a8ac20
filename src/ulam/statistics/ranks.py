"""Ranks as normal scores, of values and of their distances from a centre, from one sort."""

import functools
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.jit import kernel


class Ranking(NamedTuple):
    order: Any
    ordered: Floats

    @classmethod
    def of(cls, values: Floats) -> "Ranking":
        """As argsort, but faster: a plain sort of keys whose last bits are each value's place."""
        mask, order = (1 << len(values).bit_length()) - 1, np.empty(len(values), np.int64)
        ordered = np.empty_like(values)
        _pack(values.view(np.int64), mask, order)
        order.sort()
        if not _unpack(values, mask, order, ordered):
            order = np.argsort(values)
            ordered = values[order]
        return cls(order, ordered)

    def folded(self, centre: float) -> "Ranking":
        """That of the distances from the centre."""
        folded = Ranking(np.empty_like(self.order), np.empty_like(self.ordered))
        _fold(*self, centre, *folded)
        return folded

    def scores(self) -> Floats:
        """Each value's rank as a normal deviate, with ties sharing theirs."""
        count = len(self.order)
        scores = np.empty(count)
        _score(*self, _score_table(count), np.empty(count, np.int32), scores)
        return scores


@kernel
def _pack(bits: Any, mask: int, keys: Any) -> None:
    for k in range(len(bits)):
        # As integers, negative floats run backwards.
        keys[k] = (bits[k] ^ (bits[k] >> 63 & 0x7FFF_FFFF_FFFF_FFFF)) & ~mask | k


@kernel
def _unpack(values: Floats, mask: int, order: Any, ordered: Floats) -> bool:
    """Settle by insertion what only the lost bits tell apart; False if that is too much."""
    moves = 0
    for k in range(len(values)):
        origin, place = order[k] & mask, k
        while place and ordered[place - 1] > values[origin]:
            order[place], ordered[place] = order[place - 1], ordered[place - 1]
            place, moves = place - 1, moves + 1
        order[place], ordered[place] = origin, values[origin]
        if moves > 4 * len(values):
            return False
    return True


@kernel
def _fold(order: Any, ordered: Floats, centre: float, new_order: Any, distances: Floats) -> None:
    """Order by distance from the centre, by merging inwards from both ends."""
    low, high, one = np.uint64(0), np.uint64(len(order) - 1), np.uint64(1)
    for k in range(len(order) - 1, -1, -1):
        below, above = centre - ordered[low], ordered[high] - centre
        is_low = np.uint64(below > above)
        new_order[k], distances[k] = order[high - is_low * (high - low)], max(below, above)
        low, high = low + is_low, high + is_low - one


@kernel
def _score(order: Any, ordered: Floats, table: Floats, firsts: Any, scores: Floats) -> None:
    # A pass each way finds both ends of a tie, with no branch to mispredict.
    first, previous = 0, ordered[0]
    for k in range(len(order)):
        first, previous = first if ordered[k] == previous else k, ordered[k]
        firsts[k] = first
    last = len(order) - 1
    for k in range(len(order) - 1, -1, -1):
        here = np.uint64(k)  # Unsigned, so that no index is checked for a sign.
        last, previous = last if ordered[here] == previous else k, ordered[here]
        scores[np.uint64(order[here])] = table[np.uint64(firsts[here] + last)]


@functools.lru_cache(maxsize=1)
def _score_table(count: int) -> Floats:
    """Blom's scores for ranks 1, 1½, 2 and so on."""
    from scipy.special import ndtri

    lower = ndtri((1 + np.arange(count) / 2 - 3 / 8) / (count + 1 / 4))
    return np.concatenate([lower, -lower[-2::-1]])
