"""Ranks as normal scores, of values and of their distances from a centre, from one sort."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.jit import kernel

_EXACT_SCORES, _SCORES_A_KNOT = 2048, 32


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
        _fold(*self, centre, np.empty(4, np.int64), *folded)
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
def _fold(
    order: Any, ordered: Floats, centre: float, lows: Any, new_order: Any, distances: Floats
) -> None:
    """The k + 1 values nearest the centre are neighbours, and the furthest is at one end.

    Each step waits on the last, so several stretches of k go side by side.
    """
    stride = -(-len(order) // len(lows))
    for stretch in range(len(lows)):
        count = max(len(order) - stretch * stride, 0)
        low, high = 0, len(order) - count
        while count and low < high:
            middle = (low + high) // 2
            is_later = centre - ordered[middle] > ordered[middle + count] - centre
            low, high = (middle + 1, high) if is_later else (low, middle)
        lows[stretch] = low
    for step in range(stride):
        for stretch in range(len(lows)):
            k = len(order) - 1 - stretch * stride - step
            if k >= 0:
                start, span = np.uint64(lows[stretch]), np.uint64(k)
                below, above = centre - ordered[start], ordered[start + span] - centre
                is_low = np.uint64(below > above)
                new_order[span] = order[start + span - is_low * span]
                distances[span], lows[stretch] = max(below, above), start + is_low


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

    def exactly(places: Any) -> Floats:
        return ndtri((1 + places / 2 - 3 / 8) / (count + 1 / 4))

    table, exact = np.empty(2 * count - 1), min(count, _EXACT_SCORES)
    table[:exact] = exactly(np.arange(exact))
    knots = exactly(np.arange(exact, count, _SCORES_A_KNOT))
    _expand(knots, 0.5 / (count + 1 / 4), table[exact:])
    np.negative(table[: count - 1], out=table[: count - 1 : -1])
    return table


@kernel
def _expand(knots: Floats, spacing: float, scores: Floats) -> None:
    """Taylor's series of the normal quantile, which is good to 10⁻⁹ beyond the exact scores."""
    for knot, z in enumerate(knots):
        step = spacing * math.sqrt(2 * math.pi) * math.exp(z * z / 2)
        second, third, fourth = z / 2, (1 + 2 * z * z) / 6, z * (7 + 6 * z * z) / 24
        row = scores[knot * _SCORES_A_KNOT : (knot + 1) * _SCORES_A_KNOT]
        for k in range(len(row)):
            d = k * step
            row[k] = z + d * (1 + d * (second + d * (third + d * fourth)))
