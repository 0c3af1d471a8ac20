"""How each quantity of a fit depends on each row, to first order."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms, product
from ulam.fitting.solution import Solution

# A row with all the leverage has no residual to learn from.
_FULL_LEVERAGE = 1 - 1e-8
_MANY_DOF = 500


@dataclass(frozen=True, eq=False)
class Influence:
    """Its methods take a quantity's derivatives by the free parameters."""

    solution: Solution

    @functools.cached_property
    def _spare(self) -> Floats:
        return spare_shares(self.solution)

    def on(self, gradient: Floats) -> Floats:
        """The quantity's response to each row's weighted y, of unit length."""
        along = np.nan_to_num(product(gradient, self.solution.optimum.basis))
        return product(along / (norms(along) or 1.0), self.solution.optimum.directions)

    def dof(self, gradient: Floats) -> float:
        """Bell and McCaffrey's: how well the residuals pin down this quantity's sandwich error."""
        directions = self.solution.optimum.directions
        shares = np.square(self.on(gradient)) / self._spare
        spread = float(norms(shares)) ** 2
        if spread * _MANY_DOF > 1:
            spread -= 2 * float(product(np.square(shares), self.solution.leverages))
            spread += float(np.square(product(directions * shares, directions.T)).sum())
        return max(1.0, min(1 / spread if spread > 0 else math.inf, self.solution.dof))

    def stretch(self, scheme: str, is_known: bool, gradient: Floats) -> tuple[float, float]:
        """The degrees of freedom, and a further factor, that widen a bootstrap's percentiles."""
        if scheme == "serial" or (scheme == "parametric" and is_known):
            return math.inf, 1.0
        if scheme in ("parametric", "residual"):
            return self.solution.dof, 1.0
        # Student's t on these degrees of freedom is too short at 68% and too long at 95%. The
        # two constants balance that, by measured coverage under equal and unequal noise.
        dof = self.dof(gradient)
        return min(dof + 1.5, self.solution.dof), 1 + 0.3 / dof


def spare_shares(solution: Solution) -> Floats:
    """1 − leverage for each row; infinite where nothing is left, so that it divides to zero."""
    return np.where(solution.leverages < _FULL_LEVERAGE, 1 - solution.leverages, np.inf)
