"""Each source's share of an output's variance, as Shapley effects.

For a linear function these are the terms of the usual uncertainty budget. For any other they
still add up to the whole, since an interaction is split evenly among those that take part.
"""

import functools

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.distributions.columns import values_at
from ulam.distributions.recipes import UNIFORMS, Stream, padded
from ulam.engine.jit import kernel
from ulam.engine.scheduler import Scheduler
from ulam.functions.tiles import TileFunction
from ulam.propagation.linear import Tangent
from ulam.propagation.sources import fill_all, spans

_FEWEST_WALKS, _ENOUGH_WALKS, _MOST_WALKS = 64, 1024, 2**15
_CHEAP_VALUES, _VALUES_A_BATCH = 2**24, 2**15
_SLOW_BATCHES = 16
# Far beyond the draws of any run, so that these are independent of them.
_START = 2**60


def variance_shares(
    function: TileFunction,
    tangent: Tangent,
    units: Floats,
    key: int,
    draws: int,
    scheduler: Scheduler,
) -> Floats:
    """Of shape (sources, outputs), for a fraction of the cost of this many draws.

    `units` are the outputs' deviations. An output with none has no shares.
    """
    sources, size = tangent.sources, len(tangent.centre)
    if len(sources) == 1:
        return np.where(units > 0, 1.0, 0.0)[None]
    steps = len(sources) + 1
    affordable = draws // 4 if function.calls_users_code else _CHEAP_VALUES // size
    wanted = max(draws // (16 * steps), min(_ENOUGH_WALKS, affordable // steps))
    walks = min(max(wanted, _FEWEST_WALKS), _MOST_WALKS)
    batch = padded(min(walks, max(_VALUES_A_BATCH // (size * len(units)), _FEWEST_WALKS)))
    if function.calls_users_code:  # Each call may be slow, so the batches are shared out.
        batch = min(batch, padded(max(walks // _SLOW_BATCHES, _FEWEST_WALKS // 2)))
    else:
        scheduler = Scheduler(1, progress=False)
    job = functools.partial(_walk, function, tangent, units, key, batch)
    starts = range(0, walks, batch)
    means = scheduler.collect(job, starts, label="Variance shares", threads_help=False)
    with np.errstate(all="ignore"):
        effects, linear, misfit = np.mean(means, axis=0)
        # The tangent's shares are known, so its errors on the same walks can be taken out.
        ratios = np.array([[source.variance_ratio] for source in sources])
        exact = ratios * (tangent.contributions / units) ** 2
        helps = np.isfinite(exact).all(axis=0) & (misfit.sum(axis=0) < effects.sum(axis=0))
        effects = np.maximum(effects + np.where(helps, exact - linear, 0.0), 0)
        return np.where(units > 0, effects / effects.sum(axis=0), 0.0)


@np.errstate(all="ignore")
def _walk(
    function: TileFunction, tangent: Tangent, units: Floats, key: int, walks: int, start: int
) -> Floats:
    """Goda's (2021) estimator walks from one draw to another, changing a source at a time in a
    random order. A source's effect is half the rise that it brings in the squared distance walked.

    Gives the mean effects, those of the tangent, and half the tangent's squared error in a step.
    """
    sources, count = tangent.sources, len(tangent.sources)
    here, there = np.empty((2, len(tangent.centre), walks))
    fill_all(sources, key, _START + start, here)
    fill_all(sources, key, 2 * _START + start, there)
    priorities = np.empty(count * walks)
    UNIFORMS.fill(Stream(key, 0, 3 * _START + start * count), priorities)
    turns = priorities.reshape(walks, count).argsort().T.copy()
    owners = np.repeat(np.arange(count), [len(source.names) for source in sources])
    slopes, moves = tangent.slopes / units[:, None], there - here
    rises = np.array(
        [np.einsum("oi,iw->ow", slopes[:, span], moves[span]) for span in spans(sources)]
    )

    path = np.empty((count + 1, len(units), walks))
    path[0] = values_at(function, here, walks)
    for turn, movers in enumerate(turns, 1):
        _move(here, there, owners, movers)
        path[turn] = values_at(function, here, walks)
    sums = np.zeros((3, count, len(units)))
    _add_effects((path - path[0]) / units[:, None], rises, turns, sums)
    return sums[None] / (2 * walks)


@kernel
def _move(here: Floats, there: Floats, owners: Integers, movers: Integers) -> None:
    for row in range(len(here)):
        source, target, owner = there[row], here[row], owners[row]
        for walk in range(len(movers)):
            target[walk] = source[walk] if movers[walk] == owner else target[walk]


@kernel
def _add_effects(path: Floats, rises: Floats, turns: Integers, sums: Floats) -> None:
    for output in range(path.shape[1]):
        for walk in range(path.shape[2]):
            distance, linear = 0.0, 0.0
            for turn in range(len(turns)):
                source, step = turns[turn, walk], path[turn + 1, output, walk] - distance
                step, rise = step if np.isfinite(step) else 0.0, rises[source, output, walk]
                sums[0, source, output] += step * (2 * distance + step)
                sums[1, source, output] += rise * (2 * linear + rise)
                sums[2, source, output] += (step - rise) ** 2
                distance, linear = distance + step, linear + rise
