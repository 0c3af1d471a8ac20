"""R-hat and effective sample sizes, after Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).

Each function takes the draws of one quantity, of shape (chains, draws).
"""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ulam.arrays import Floats

_DIRECT_LAGS = 24


class Diagnosis(NamedTuple):
    rhat: float
    ess: float
    """Of the ranks: the bulk effective sample size."""
    ess_tail: float
    ess_mean: float


def diagnose(draws: Floats) -> Diagnosis:
    """All are NaN for draws that never move."""
    halves = split_chains(draws)
    scores, ordered = _normal_scores(halves)
    if ordered[0] == ordered[-1]:
        return Diagnosis(*[math.nan] * 4)
    whole = ordered if halves.size == draws.size else np.sort(draws, axis=None)
    low, median, high = np.interp(
        np.array([0.05, 0.5, 0.95]) * (len(whole) - 1), _counting(len(whole)), whole
    )
    folded = _rhat(_normal_scores(np.abs(halves - median))[0])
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


def split_chains(draws: Floats) -> Floats:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def effective_size(chains: Floats) -> float:
    """By Geyer's initial monotone sequence, on autocorrelations pooled over the chains."""
    count, length = chains.shape
    means = chains.mean(axis=1)
    covariances = _autocovariances(chains - means[:, None])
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


def _autocovariances(centred: Floats) -> Iterator[float]:
    """Lag by lag, since good chains need few; then all the rest at once."""
    length = centred.shape[1]
    for lag in range(min(_DIRECT_LAGS, length)):
        yield (
            float(np.einsum("cd,cd->", centred[:, lag:], centred[:, : length - lag])) / centred.size
        )
    size = 1 << (2 * length - 1).bit_length()
    power = np.square(np.abs(np.fft.rfft(centred, size))).sum(axis=0)
    yield from (np.fft.irfft(power, size)[_DIRECT_LAGS:length] / centred.size).tolist()


def _rhat(chains: Floats) -> float:
    length, means = chains.shape[1], chains.mean(axis=1)
    centred = chains - means[:, None]
    within = float(np.einsum("cd,cd->", centred, centred)) / (len(chains) * (length - 1))
    between = float(means.var(ddof=1))
    return (
        math.sqrt((length - 1) / length + between / within)
        if within > 1e-25
        else math.inf
        if between > 1e-25
        else math.nan
    )


def _normal_scores(values: Floats) -> tuple[Floats, Floats]:
    """Each value's rank as a normal deviate, with ties sharing theirs; and the values in order."""
    order = np.argsort(values, axis=None)
    ordered = values.ravel()[order]
    edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    scores = np.empty(values.size)
    scores[order] = _score_table(values.size)[edges[1:] + edges[:-1] - 1].repeat(np.diff(edges))
    return scores.reshape(values.shape), ordered


@functools.lru_cache(maxsize=1)
def _score_table(count: int) -> Floats:
    """Blom's scores for ranks 1, 1½, 2 and so on."""
    from scipy.special import ndtri

    lower = ndtri((1 + np.arange(count) / 2 - 3 / 8) / (count + 1 / 4))
    return np.concatenate([lower, -lower[-2::-1]])


@functools.lru_cache(maxsize=1)
def _counting(count: int) -> Floats:
    return np.arange(count, dtype=float)
