"""R-hat and effective sample sizes, after Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).

Each function takes the draws of one quantity, of shape (chains, draws).
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from ulam.arrays import Floats
from ulam.engine.jit import kernel
from ulam.engine.lanes import VectorType, as_lanes, empty_lanes, fma, spread
from ulam.engine.scheduler import Scheduler
from ulam.engine.vector import LANES, REALS
from ulam.statistics.ranks import Ranking

_LAGS_AT_ONCE, _DIRECT_LAGS = 8, 512
_WORTH_A_THREAD = 20_000


class Diagnosis(NamedTuple):
    rhat: float
    ess: float
    """Of the ranks: the bulk effective sample size."""
    ess_tail: float
    ess_mean: float
    ordered: Floats
    """The draws, sorted."""

    @property
    def is_constant(self) -> bool:
        return math.isnan(self.ess)

    @property
    def least_ess(self) -> float:
        return min(self.ess, self.ess_tail)


def diagnose(draws: Floats) -> Diagnosis:
    """The figures are NaN for draws that never move."""
    halves = split_chains(draws)
    ranking = Ranking.of(halves.ravel())
    ordered = ranking.ordered if halves.size == draws.size else np.sort(draws, axis=None)
    if ranking.ordered[0] == ranking.ordered[-1]:
        return Diagnosis(math.nan, math.nan, math.nan, math.nan, ordered)
    low, median, high = (_quantile(ordered, share) for share in (0.05, 0.5, 0.95))
    folded = _Centred(ranking.folded(median).scores().reshape(halves.shape)).rhat()
    scores = _Centred(ranking.scores().reshape(halves.shape))
    rhat, bulk = float(np.fmax(scores.rhat(), folded)), scores.effective_size()
    tails = [_Centred(halves, below=end).effective_size() for end in (low, high)]
    # An indicator of a discrete quantity's tail can be constant, and then says nothing.
    tail = min((size for size in tails if size == size), default=bulk)
    of_mean = _Centred(halves, unit=ordered[-1] - ordered[0]).effective_size()
    return Diagnosis(rhat, bulk, tail, of_mean, ordered)


def diagnose_each(series: Floats, workers: int | None = None) -> list[Diagnosis]:
    """For draws of shape (quantities, chains, draws)."""
    threads, helps = Scheduler(workers, progress=False), series[0].size > _WORTH_A_THREAD
    return list(threads.run(diagnose, list(series), label="", threads_help=helps))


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
    half, is_odd = divmod(draws.shape[1], 2)
    even = np.delete(draws, half, axis=1) if is_odd else draws
    return np.ascontiguousarray(even).reshape(-1, half)


def effective_size(chains: Floats) -> float:
    """NaN for chains that never move."""
    return _Centred(chains, unit=np.ptp(chains) or 1.0).effective_size()


class _Centred:
    """Chains less their own means, in a `unit`; or, if `below` is given, whether they are so."""

    def __init__(self, chains: Floats, *, unit: float = 1.0, below: float = math.nan) -> None:
        self.count, self.length = chains.shape
        # Zeros after each chain, so that a lag may read past its end.
        vectors = (self.length + _LAGS_AT_ONCE) // LANES + 2
        self._rows = empty_lanes(self.count, vectors).reshape(self.count, -1)
        scale = 1 / max(float(unit), 1e-300)
        self.within, self.between = _centre(chains, scale, below, self._rows, empty_lanes(1))
        """The mean of the chains' variances, and the variance of their means."""

    def rhat(self) -> float:
        if self.within > 1e-25:
            return math.sqrt((self.length - 1) / self.length + self.between / self.within)
        return math.inf if self.between > 1e-25 else math.nan

    def effective_size(self) -> float:
        """By Geyer's initial monotone sequence, on autocorrelations pooled over the chains."""
        within, length, size = self.within, self.length, self.count * self.length
        overall = within * (length - 1) / length + self.between
        if not overall > 0:
            return math.nan
        correlations = (1 - (within - total / size) / overall for total in self._lagged_products())
        total, least, even, pair = 0.0, math.inf, 1.0, 1.0 + next(correlations)
        for _ in range((length - 3) // 2):
            if pair <= 0:
                break
            least = min(least, pair)
            total, even = total + least, next(correlations)
            pair = even + next(correlations)
        time = 2 * total - 1 + (even if even > 0 or pair >= 0 else 0.0)
        return size / max(time, 1 / math.log10(size))

    def _lagged_products(self) -> Iterator[float]:
        """From lag 1: a few at a time, since good chains need few; then all the rest at once."""
        totals = empty_lanes(_LAGS_AT_ONCE)
        for lag in range(1, _DIRECT_LAGS, _LAGS_AT_ONCE):
            _multiply_at_lags(self._rows, self.length, lag, totals)
            yield from totals.sum(axis=1).tolist()
        size = 1 << (2 * self.length - 1).bit_length()
        power = np.square(np.abs(np.fft.rfft(self._rows[:, : self.length], size))).sum(axis=0)
        yield from map(float, np.fft.irfft(power, size)[_DIRECT_LAGS + 1 : self.length])


@intrinsic
def _vector_at(_: Any, row: Any, start: Any) -> Any:
    """row[start : start + LANES], from any start in a contiguous array."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        data = context.make_array(row)(context, builder, arguments[0]).data
        first = builder.gep(data, [arguments[1]])
        return builder.load(builder.bitcast(first, REALS.as_pointer()), align=8)

    return (VectorType("float64")(row, start), lower) if row.layout == "C" else None


@kernel
def _centre(
    chains: Floats, scale: float, below: float, rows: Floats, room: Any
) -> tuple[float, float]:
    count, length = chains.shape
    origin, sums = chains[0, 0], as_lanes(room)
    squares, grand_mean, scatter = spread(0.0), 0.0, 0.0
    for chain in range(count):
        values, row = chains[chain], rows[chain]
        for k in range(length):
            row[k] = (values[k] - origin) * scale if below != below else values[k] <= below
        for k in range(length, len(row)):
            row[k] = 0.0
        total = spread(0.0)
        for k in range(0, length, LANES):
            total += _vector_at(row, k)
        sums[0] = total
        mean = room[0].sum() / length
        for k in range(length):
            row[k] -= mean
        for k in range(0, length, LANES):
            squares = fma(_vector_at(row, k), _vector_at(row, k), squares)
        gap = mean - grand_mean  # Welford's update.
        grand_mean += gap / (chain + 1)
        scatter += gap * (mean - grand_mean)
    sums[0] = squares
    return room[0].sum() / (count * (length - 1)), scatter / max(count - 1, 1)


@kernel
def _multiply_at_lags(rows: Floats, length: int, first: int, totals: Any) -> None:
    """Sum the products of entries `first` apart, and then at each of the next lags."""
    sums = as_lanes(totals)
    for lag in range(0, _LAGS_AT_ONCE, 4):
        a = b = c = d = spread(0.0)
        for chain in range(len(rows)):
            row = rows[chain]
            for k in range(0, length - first, LANES):
                here, there = _vector_at(row, k), k + first + lag
                a, b = (
                    fma(here, _vector_at(row, there), a),
                    fma(here, _vector_at(row, there + 1), b),
                )
                c = fma(here, _vector_at(row, there + 2), c)
                d = fma(here, _vector_at(row, there + 3), d)
        sums[lag], sums[lag + 1], sums[lag + 2], sums[lag + 3] = a, b, c, d


def _quantile(ordered: Floats, share: float) -> float:
    below, part = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below) : int(below) + 2].tolist()
    return low + part * (high - low)
