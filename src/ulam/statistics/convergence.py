"""R-hat and effective sample sizes, after Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).

Each function takes the draws of one quantity, of shape (chains, draws).
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.jit import kernel
from ulam.engine.lanes import as_lanes, empty_lanes, fma, spread
from ulam.engine.vector import LANES

_DIRECT_LAGS, _TILE = 32, 256


class Diagnosis(NamedTuple):
    rhat: float
    ess: float
    """Of the ranks: the bulk effective sample size."""
    ess_tail: float
    ess_mean: float


def diagnose(draws: Floats) -> Diagnosis:
    """All are NaN for draws that never move."""
    halves = split_chains(draws)
    order, ordered = _sorted(halves.ravel())
    if ordered[0] == ordered[-1]:
        return Diagnosis(*[math.nan] * 4)
    whole = ordered if halves.size == draws.size else np.sort(draws, axis=None)
    low, median, high = (_quantile(whole, share) for share in (0.05, 0.5, 0.95))
    table, scores = _score_table(halves.size), np.empty(halves.shape)
    by_distance = np.empty_like(order), np.empty_like(ordered)
    _fold(order, ordered, median, *by_distance)
    _score(*by_distance, table, scores.ravel())
    folded = _rhat(scores)
    _score(order, ordered, table, scores.ravel())
    tails = [effective_size((halves <= end).astype(float)) for end in (low, high)]
    # An indicator of a discrete quantity's tail can be constant, and then says nothing.
    bulk = effective_size(scores)
    tail = min((size for size in tails if size == size), default=bulk)
    scaled = (halves - median) / (ordered[-1] - ordered[0])
    return Diagnosis(float(np.fmax(_rhat(scores), folded)), bulk, tail, effective_size(scaled))


def rhat_limit(chains: int, ess: float, quantities: int) -> float:
    """What converged chains exceed in under one run in a thousand. It grows as they shorten."""
    from scipy.special import chdtri

    dof = 2 * chains - 1
    return max(1.01, math.sqrt(1 + chdtri(dof, 1e-4 / quantities) / dof * 2 * chains / ess))


def folded_size(draws: Floats) -> float:
    """The effective size of distances from the median, were the chains to agree on their mean."""
    folded = split_chains(np.abs(draws - np.median(draws)))
    return effective_size(folded - folded.mean(axis=1, keepdims=True))


def split_chains(draws: Floats) -> Floats:
    half = draws.shape[1] // 2
    return np.ascontiguousarray(np.concatenate([draws[:, :half], draws[:, -half:]]))


def effective_size(chains: Floats) -> float:
    """By Geyer's initial monotone sequence, on autocorrelations pooled over the chains."""
    count, length = chains.shape
    means = chains.mean(axis=1)
    covariances = _autocovariances(chains, means)
    within = next(covariances) * length / (length - 1)
    overall = within * (length - 1) / length + (means.var(ddof=1) if count > 1 else 0.0)
    if not overall > 0:
        return math.nan
    correlations = (1 - (within - covariance) / overall for covariance in covariances)
    total, least, even, pair = 0.0, math.inf, 1.0, 1.0 + next(correlations)
    for _ in range((length - 3) // 2):
        if pair <= 0:
            break
        least = min(least, pair)
        total, even = total + least, next(correlations)
        pair = even + next(correlations)
    time = 2 * total - 1 + (even if even > 0 or pair >= 0 else 0.0)
    return count * length / max(time, 1 / math.log10(count * length))


def _autocovariances(chains: Floats, means: Floats) -> Iterator[float]:
    """The first lags directly, since good chains need no more; then all the rest at once."""
    length, totals = chains.shape[1], empty_lanes(_DIRECT_LAGS)
    totals.fill(0.0)
    _add_lagged_products(chains, means, empty_lanes(_TILE + _DIRECT_LAGS), totals)
    yield from (totals[:length].sum(axis=1) / chains.size).tolist()
    centred = chains - means[:, None]
    size = 1 << (2 * length - 1).bit_length()
    power = np.square(np.abs(np.fft.rfft(centred, size))).sum(axis=0)
    yield from (np.fft.irfft(power, size)[_DIRECT_LAGS:length] / centred.size).tolist()


@kernel
def _add_lagged_products(chains: Floats, means: Floats, room: Any, totals: Any) -> None:
    """With a chain in each lane, a tile at a time."""
    count, length = chains.shape
    tile, sums = as_lanes(room), as_lanes(totals)
    for first in range(0, count, LANES):
        for start in range(0, length, _TILE):
            for k in range(len(tile)):
                tile[k] = spread(0.0)
            for lane in range(min(LANES, count - first)):
                row, mean = chains[first + lane, start : start + len(tile)], means[first + lane]
                for k in range(len(row)):
                    room[k, lane] = row[k] - mean
            for lag in range(0, _DIRECT_LAGS, 4):
                a, b, c, d = sums[lag], sums[lag + 1], sums[lag + 2], sums[lag + 3]
                w, x, y = tile[lag], tile[lag + 1], tile[lag + 2]
                for k in range(min(_TILE, length - start)):
                    here, z = tile[k], tile[k + lag + 3]
                    a, b, c, d = fma(here, w, a), fma(here, x, b), fma(here, y, c), fma(here, z, d)
                    w, x, y = x, y, z
                sums[lag], sums[lag + 1], sums[lag + 2], sums[lag + 3] = a, b, c, d


def _rhat(chains: Floats) -> float:
    length, means = chains.shape[1], chains.mean(axis=1)
    centred = chains - means[:, None]
    within = float(np.einsum("cd,cd->", centred, centred)) / (len(chains) * (length - 1))
    between = float(means.var(ddof=1))
    if within > 1e-25:
        return math.sqrt((length - 1) / length + between / within)
    return math.inf if between > 1e-25 else math.nan


def _quantile(ordered: Floats, share: float) -> float:
    below, part = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below) : int(below) + 2].tolist()
    return low + part * (high - low)


def _sorted(values: Floats) -> tuple[Any, Floats]:
    """As argsort, but faster: a plain sort of keys whose last bits are each value's place."""
    mask, order = (1 << len(values).bit_length()) - 1, np.empty(len(values), np.int64)
    ordered = np.empty_like(values)
    _pack(values.view(np.int64), mask, order)
    order.sort()
    if not _unpack(values, mask, order, ordered):
        order = np.argsort(values)
        ordered = values[order]
    return order, ordered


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
    low, high = 0, len(order) - 1
    for k in range(len(order) - 1, -1, -1):
        below, above = centre - ordered[low], ordered[high] - centre
        is_low = int(below > above)
        new_order[k], distances[k] = order[high + is_low * (low - high)], max(below, above)
        low, high = low + is_low, high + is_low - 1


@kernel
def _score(order: Any, ordered: Floats, table: Floats, scores: Floats) -> None:
    """Each value's rank as a normal deviate, with ties sharing theirs."""
    # A pass each way finds both ends of a tie, with no branch to mispredict.
    first, last = 0, len(order) - 1
    for k in range(len(order)):
        first = first if ordered[k] == ordered[max(k - 1, 0)] else k
        scores[order[k]] = first
    for k in range(len(order) - 1, -1, -1):
        last = last if ordered[k] == ordered[min(k + 1, len(order) - 1)] else k
        scores[order[k]] = table[int(scores[order[k]]) + last]


@functools.lru_cache(maxsize=1)
def _score_table(count: int) -> Floats:
    """Blom's scores for ranks 1, 1½, 2 and so on."""
    from scipy.special import ndtri

    lower = ndtri((1 + np.arange(count) / 2 - 3 / 8) / (count + 1 / 4))
    return np.concatenate([lower, -lower[-2::-1]])
