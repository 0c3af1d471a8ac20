"""The uncertainty of a chain that is known through counts of its transitions.

Given the counts, the rows are independent Dirichlet variables. The prior adds one transition to
each row, spread evenly (Berger, Bernardo & Sun 2015). Half a count in every cell, the usual
choice, would swamp the data of a chain with many states and few possible moves.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.scheduler import Scheduler, split
from ulam.markov.dense_elimination import stationary_laws
from ulam.statistics.intervals import Percentile

_CELLS_PER_BLOCK = 2**16
# A gamma variate of small shape can underflow to 0, which would cut the chain in two.
_LEAST_CHANCE = 1e-30


@stored("jeffreys-interval")
@dataclass(frozen=True)
class Proportion:
    """Jeffreys' interval for a binomial chance, taken to the end at a count of none or all."""

    count: float
    total: float

    def __call__(self, level: float) -> tuple[float, float]:
        tail, rest = (1 - level) / 2, self.total - self.count
        low, high = betaincinv(self.count + 0.5, rest + 0.5, [tail, 1 - tail])
        return low if self.count else 0.0, high if rest else 1.0


@stored("widened-interval")
@dataclass(frozen=True, eq=False)
class Around:
    """The central range of the draws, widened if need be to hold the best value."""

    draws: Percentile
    value: float

    def __call__(self, level: float) -> tuple[float, float]:
        low, high = self.draws(level)
        return min(low, self.value), max(high, self.value)


def transition_errors(counts: Floats) -> Floats:
    shapes = counts + 1 / len(counts)
    totals = shapes.sum(axis=1, keepdims=True)
    return np.sqrt(shapes * (totals - shapes) / (totals + 1)) / totals


def draw(counts: Floats, total: int, seed: int, scheduler: Scheduler, with_matrix: bool) -> Floats:
    """A row for each draw: its stationary law, and then its matrix if that is wanted."""
    shapes = counts + 1 / len(counts)

    def job(block: range) -> Floats:
        generator = np.random.Generator(np.random.Philox([seed, block.start]))
        stack = generator.standard_gamma(shapes, (len(block), *shapes.shape)) + _LEAST_CHANCE
        stack /= stack.sum(axis=2, keepdims=True)
        laws = stationary_laws(stack)
        return np.hstack([laws, stack.reshape(len(block), -1)]) if with_matrix else laws

    blocks = split(total, max(1, _CELLS_PER_BLOCK // counts.size))
    return np.concatenate(list(scheduler.run(job, blocks, label="Drawing matrices")))
