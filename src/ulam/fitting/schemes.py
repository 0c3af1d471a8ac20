"""The ways to resample a fit: new counts of the rows, new residuals, or newly simulated data."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.lanes import empty_lanes
from ulam.engine.linalg import norms
from ulam.engine.vector import LANES
from ulam.errors import InputError
from ulam.fitting.counts import LEAST_VARIANCE, Counts
from ulam.fitting.fitted import Fitted
from ulam.fitting.influence import spare_shares
from ulam.fitting.x_errors import XErrors, truth_of
from ulam.resampling.draws import Pools, draw_counts, draw_indices, draw_normals, groups_for

if TYPE_CHECKING:
    from ulam.fitting.drift import Drift

SCHEMES = ("auto", "pairs", "residual", "wild", "parametric", "serial")


class Resamples(NamedTuple):
    """One of the three, with a group of lanes along the first axis and lanes along the last."""

    counts: Any = None
    residuals: Any = None
    inputs: Any = None
    """Room for the free parameters, and then each array of simulated data."""


@dataclass(frozen=True, eq=False)
class Scheme:
    rows: int
    typical: float
    """The size of a weighted residual, which is the unit of those that it draws."""

    def draw(self, key: int, resamples: range) -> Resamples:
        raise NotImplementedError

    def skewness(self) -> Floats | float:
        """Of each row's noise."""
        return 0.0


class Pairs(Scheme):
    def draw(self, key: int, resamples: range) -> Resamples:
        return Resamples(counts=draw_counts(key, resamples, Pools.of(self.rows)))


@dataclass(frozen=True, eq=False)
class DrawnResiduals(Scheme):
    pool: Floats

    def draw(self, key: int, resamples: range) -> Resamples:
        whole = range(resamples.start, resamples.start + LANES * groups_for(resamples))
        picks = draw_indices(key, whole, Pools(np.array([len(self.pool)]), np.array([self.rows])))
        by_lane = picks.reshape(-1, LANES, self.rows).swapaxes(1, 2)
        return Resamples(residuals=np.ascontiguousarray((self.pool / self.typical)[by_lane]))

    def skewness(self) -> float:
        return float(np.mean((self.pool / self.typical) ** 3))


@dataclass(frozen=True, eq=False)
class NormalResiduals(Scheme):
    deviations: Floats

    def draw(self, key: int, resamples: range) -> Resamples:
        return Resamples(residuals=draw_normals(key, resamples, self.deviations / self.typical))


@dataclass(frozen=True, eq=False)
class DriftingResiduals(Scheme):
    drift: Drift

    def draw(self, key: int, resamples: range) -> Resamples:
        white = draw_normals(key, resamples, np.full(len(self.drift.bands), 1 / self.typical))
        coloured = self.drift.coloured(white, resamples.start)
        return Resamples(residuals=np.ascontiguousarray(coloured[:, : self.rows]))


@dataclass(frozen=True, eq=False)
class SimulatedCounts(Scheme):
    parameters: int
    means: Floats

    def draw(self, key: int, resamples: range) -> Resamples:
        inputs = empty_lanes(groups_for(resamples), self.parameters + self.rows)
        for group, first in zip(inputs, resamples[::LANES], strict=True):
            # A stream for each group, so that the blocks' sizes change nothing.
            generator = np.random.Generator(np.random.Philox(key=(key % 2**64) << 64 | first))
            group[self.parameters :] = generator.poisson(self.means[:, None], (self.rows, LANES))
        return Resamples(inputs=inputs)

    def skewness(self) -> Floats:
        return np.maximum(self.means, LEAST_VARIANCE) ** -0.5


@dataclass(frozen=True, eq=False)
class SimulatedPoints(Scheme):
    centres: Floats
    deviations: Floats

    def draw(self, key: int, resamples: range) -> Resamples:
        inputs = draw_normals(key, resamples, self.deviations)
        inputs += self.centres[:, None]
        return Resamples(inputs=inputs)


def scheme_for(name: str, fitted: Fitted, key: int) -> Scheme:
    noise, solution, rows = fitted.experiment.noise, fitted.solution, len(fitted.experiment.y)
    if name in noise.refusals:
        raise InputError(f"There is no {name} bootstrap, as {noise.refusals[name]}.")
    if not solution.dof and name != "parametric":
        raise InputError(f"There is no {name} bootstrap, as the fit leaves no degrees of freedom.")
    if name == "parametric":
        return simulation(fitted, np.full(rows, 1.0 if noise.is_known else solution.scatter))
    # Fitting shrinks each residual by √(1 − leverage).
    spare = spare_shares(solution)
    restored = solution.optimum.residuals / np.sqrt(spare)
    sizes = np.where(np.isfinite(spare), np.abs(restored), solution.scatter)
    if name == "residual":
        pool = restored[np.isfinite(spare)]
        pool = pool - pool.mean() if pool.size else np.zeros(1)
        return DrawnResiduals(rows, _typical(fitted, pool), pool)
    if name == "serial":
        from ulam.fitting.drift import MAX_PARAMETERS, Drift

        if len(fitted.point) > MAX_PARAMETERS or solution.dof < 8 or not solution.scatter:
            raise InputError(
                "There is no serial bootstrap without some scatter, 8 degrees of freedom, and at "
                f"most {MAX_PARAMETERS} parameters."
            )
        return DriftingResiduals(rows, _typical(fitted, sizes), Drift.of(solution.optimum, key))
    return Pairs(rows, _typical(fitted, sizes)) if name == "pairs" else simulation(fitted, sizes)


def simulation(fitted: Fitted, sizes: Floats) -> Scheme:
    """The fitted model with the experiment's own kind of noise, times a size for each row."""
    noise, rows, parameters = fitted.experiment.noise, len(sizes), len(fitted.point)
    typical = _typical(fitted, sizes)
    if isinstance(noise, Counts):
        return SimulatedCounts(rows, 1.0, parameters, np.maximum(fitted.values, 0))
    if isinstance(noise, XErrors):
        room, bars = np.zeros(parameters), [noise.sigma, *noise.x_sigma.values()]
        deviations = np.concatenate([room, *(sizes * sigma for sigma in bars)])
        return SimulatedPoints(rows, typical, np.concatenate([room, *truth_of(fitted)]), deviations)
    return NormalResiduals(rows, typical, sizes)


def _typical(fitted: Fitted, sizes: Floats) -> float:
    return fitted.solution.unit(float(norms(sizes)) / math.sqrt(len(sizes)))
