"""What the jackknife makes of the values that are left when each unit is left out."""

import functools
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.linalg import norms, triangular_factor


def scatter_root(rows: Floats) -> Floats:
    """F such that F·Fᵀ is the sum of the rows' outer products."""
    return norms(rows.T)[:, None] if rows.shape[1] == 1 else triangular_factor(rows).T


@dataclass(frozen=True, eq=False)
class LeaveOuts:
    shifts: Floats
    """From the full-data values, of shape (..., units, quantities), stratum by stratum."""
    strata: Integers
    """The number of units in each independent stratum or sample."""

    @classmethod
    def of_sample(cls, done: Integers, shifts: Floats, strata: Integers) -> "LeaveOuts":
        """From a random part of the units, scaled to give the error that all would, on average."""
        counts = np.bincount(strata.cumsum().searchsorted(done, "right"), minlength=len(strata))
        if (counts < np.minimum(strata, 2)).any():
            raise ValueError("A stratum has too few leave-outs to show its spread.")
        scales = (strata - 1) / np.maximum(counts - 1, 1) * np.sqrt(counts / strata)
        return cls(shifts[done.argsort()] * scales.repeat(counts)[:, None], counts)

    def _totals(self, values: Floats) -> Floats:
        if len(self.strata) == 1:
            return values.sum(axis=-2, keepdims=True)
        return np.add.reduceat(values, self.strata.cumsum() - self.strata, axis=-2)

    def _for_each_unit(self, by_stratum: Floats) -> Floats:
        return by_stratum if len(self.strata) == 1 else by_stratum.repeat(self.strata, axis=-2)

    @functools.cached_property
    @np.errstate(invalid="ignore")
    def _means(self) -> Floats:
        return self._totals(self.shifts) / self.strata[:, None]

    @functools.cached_property
    @np.errstate(invalid="ignore")
    def influences(self) -> Floats:
        """Each unit's share of the error: their squares add up to the variance, or to NaN."""
        influences = self._for_each_unit(self._means) - self.shifts
        influences *= self._for_each_unit(np.sqrt(1 - 1 / self.strata)[:, None])
        return influences

    @functools.cached_property
    def errors(self) -> Floats:
        return norms(self.influences, axis=-2)

    @property
    def factor(self) -> Floats:
        return scatter_root(self.influences)

    @property
    def bias(self) -> Floats:
        return ((self.strata[:, None] - 1) * self._means).sum(axis=0)

    @property
    def dof(self) -> Floats:
        """Welch and Satterthwaite's, for each quantity."""
        most = float((self.strata - 1).sum())
        if len(self.strata) == 1:
            return np.full(len(self.errors), most)
        shares = self._totals(np.square(self._in_errors()))
        spread = (np.square(shares) / np.maximum(self.strata - 1, 1)[:, None]).sum(axis=0)
        return 1 / np.maximum(spread, 1 / most)

    @property
    def acceleration(self) -> Floats:
        """Efron's: a sixth of the estimate's skewness."""
        scaled = self._in_errors()
        return np.einsum("uq,uq,uq->q", scaled, scaled, scaled) / 6

    @np.errstate(invalid="ignore")
    def pseudo_values(self, values: Floats) -> Floats:
        pseudo_values = self.shifts * self._for_each_unit((1 - self.strata[:, None]).astype(float))
        pseudo_values += values
        return pseudo_values

    @np.errstate(invalid="ignore")
    def _in_errors(self) -> Floats:
        return self.influences / np.where(self.errors > 0, self.errors, 1.0)
