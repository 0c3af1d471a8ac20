"""The ways to resample a fit. Each changes the rows' counts or their residuals, and never x."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms, product
from ulam.engine.vector import LANES
from ulam.fitting.solution import Solution
from ulam.resampling.draws import Pools, draw_counts, draw_indices, draw_normals, groups_for

SCHEMES = ("auto", "pairs", "residual", "wild", "parametric")

# A row with all the leverage has no residual to learn from.
_FULL_LEVERAGE = 1 - 1e-8
_MANY_DOF = 500


class Resamples(NamedTuple):
    """One of the two, of shape (groups, rows, LANES)."""

    counts: Any = None
    residuals: Any = None


@dataclass(frozen=True, eq=False)
class Scheme:
    name: str
    noise: Floats
    """Weighted: the residuals to draw from, or each row's standard deviation."""
    rows: int

    @classmethod
    def of(cls, name: str, solution: Solution) -> Scheme:
        rows, spare = len(solution.optimum.residuals), _spare_shares(solution)
        # Fitting shrinks each residual by √(1 − leverage).
        restored = solution.optimum.residuals / np.sqrt(spare)
        if name == "residual":
            noise = restored[np.isfinite(spare)]
            noise = noise - noise.mean() if noise.size else np.zeros(1)
        elif name == "parametric":
            has_sigma = solution.model.observations.sigma is not None
            noise = np.full(rows, 1.0 if has_sigma else solution.scatter)
        else:
            noise = np.where(np.isfinite(spare), np.abs(restored), solution.scatter)
        return cls(name, noise, rows)

    def draw(self, key: int, resamples: range, unit: float) -> Resamples:
        """Residuals come in multiples of `unit`."""
        if self.name == "pairs":
            return Resamples(counts=draw_counts(key, resamples, Pools.of(self.rows)))
        if self.name != "residual":
            return Resamples(residuals=draw_normals(key, resamples, self.noise / unit))
        whole = range(resamples.start, resamples.start + LANES * groups_for(resamples))
        picks = draw_indices(key, whole, Pools(np.array([len(self.noise)]), np.array([self.rows])))
        by_lane = picks.reshape(-1, LANES, self.rows).swapaxes(1, 2)
        return Resamples(residuals=np.ascontiguousarray((self.noise / unit)[by_lane]))


@dataclass(frozen=True, eq=False)
class Influence:
    """How each quantity of a fit depends on each row, to first order."""

    solution: Solution
    gradients: Floats
    """Each quantity's derivatives along the whitened basis."""

    @functools.cached_property
    def _spare(self) -> Floats:
        return _spare_shares(self.solution)

    def _of(self, k: int) -> Floats:
        """The quantity's response to each row's weighted y, of unit length."""
        gradient = self.gradients[k]
        return product(gradient / (norms(gradient) or 1.0), self.solution.optimum.directions)

    def dof(self, k: int) -> float:
        """Bell and McCaffrey's: how well the residuals pin down this quantity's sandwich error."""
        directions, shares = self.solution.optimum.directions, np.square(self._of(k)) / self._spare
        spread = float(norms(shares)) ** 2
        if spread * _MANY_DOF > 1:
            spread -= 2 * float(product(np.square(shares), np.square(directions).sum(axis=0)))
            spread += float(np.square(product(directions * shares, directions.T)).sum())
        return max(1.0, min(1 / spread if spread > 0 else math.inf, self.solution.dof))

    def skew(self, k: int) -> float:
        return float(np.sum(self._of(k) ** 3))


def _spare_shares(solution: Solution) -> Floats:
    """1 − leverage for each row; infinite where nothing is left, so that it divides to zero."""
    leverages = np.einsum("pr,pr->r", *[solution.optimum.directions] * 2)
    return np.where(leverages < _FULL_LEVERAGE, 1 - leverages, np.inf)
