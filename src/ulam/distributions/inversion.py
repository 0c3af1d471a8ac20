"""Quantile functions: found from a distribution function, and tabulated for speed."""

import functools
import math
from collections.abc import Callable

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import inverse

_CELLS_A_UNIT, _REACH, _TERMS = 16, 8, 6
_ERROR_IN_CHANCE, _ERROR_IN_SCORE = 1e-10, 1e-6
_CUTS, _NEGLIGIBLE = 16, 1e-7
_NODES = np.cos(np.pi * np.arange(_TERMS) / (_TERMS - 1)) / 2
_CHECKS = np.array([-0.29, 0.29, 0.0])
_TO_POLYNOMIAL = inverse(np.vander(_NODES))
_SIGN = np.int64(-(2**63))


def first_true(is_past: Callable[[Floats], np.ndarray], low: Floats, high: Floats) -> Floats:
    """The least float in [low, high] at which `is_past` holds, entry by entry.

    Bisecting the floats' ranks takes 64 steps at any scale, infinite ends included.
    """

    def flip(bits: np.ndarray) -> np.ndarray:
        """Between a float's bits and its rank among floats, either way."""
        return np.where(bits < 0, _SIGN - bits, bits)

    below, above = (flip(np.array(end, float).view(np.int64)) for end in (low, high))
    with np.errstate(all="ignore"):
        while (below < above).any():
            middle = (below >> 1) + (above >> 1) + (below & above & 1)
            past = is_past(flip(middle).view(float))
            below, above = np.where(past, below, middle + 1), np.where(past, middle, above)
    return flip(above).view(float)


class ScoreTable:
    """The quantile at Φ(z) as a piecewise polynomial in z, which is smooth far into the tails.

    A cell that misses the true function, at a kink or a jump, is cut into finer ones. What those
    miss too goes to the function itself.
    """

    def __init__(self, exact: Callable[[Floats], Floats], *, is_discrete: bool) -> None:
        self.exact, self.is_discrete = exact, is_discrete
        self.middles = (
            np.arange(-_REACH * _CELLS_A_UNIT, _REACH * _CELLS_A_UNIT + 1) / _CELLS_A_UNIT
        )
        self.table = self._polynomials(self.middles, 1 / _CELLS_A_UNIT)
        self.table[[0, -1]] = np.nan

    def apply(self, scores: Floats) -> None:
        """In place, on whole vectors."""
        from ulam.distributions.kernels import in_lanes, interpolate

        missed = np.empty(len(scores), np.int64)
        table = self.table.ravel()
        if count := interpolate(table, _TERMS, float(_CELLS_A_UNIT), in_lanes(scores), missed):
            with np.errstate(all="ignore"):
                mend = self.exact if self.is_discrete else self._from_finer_cells
                scores[missed[:count]] = mend(scores[missed[:count]])

    def _polynomials(self, middles: Floats, width: float) -> Floats:
        """Each cell's coefficients, from the highest power down; NaN if they miss."""
        scores = middles[:, None] + width * np.append(_NODES, _CHECKS)
        with np.errstate(all="ignore"):
            values = self.exact(scores.ravel()).reshape(scores.shape)
            origins = values[:, -1]
            rises = values - origins[:, None]
            table = np.einsum("tn,cn->ct", _TO_POLYNOMIAL, rises[:, :_TERMS])
            found = np.einsum("nt,ct->cn", np.vander(_CHECKS, _TERMS), table)
            slopes = (values[:, 0] - values[:, _TERMS - 1]) / width
            allowed = slopes * np.minimum(_ERROR_IN_CHANCE / _density(middles), _ERROR_IN_SCORE)
            errors = abs(found - rises[:, _TERMS:]).max(axis=1)
            is_close = errors <= allowed + 4 * np.spacing(abs(origins))
            table[:, -1] += origins
        return np.where((slopes == 0 if self.is_discrete else is_close)[:, None], table, np.nan)

    @functools.cached_property
    def _finer_cells(self) -> Floats:
        """Rows of middle, width and coefficients, in order."""
        middles, table, width = self.middles, self.table, 1 / _CELLS_A_UNIT
        rows = [np.full((1, 2 + _TERMS), np.nan)]
        while True:
            middles = middles[np.isnan(table[:, 0]) & (_density(middles) * width > _NEGLIGIBLE)]
            if not 0 < len(middles) <= len(self.middles):
                cells = np.vstack(rows)
                return cells[np.argsort(cells[:, 0])]
            width /= _CUTS
            middles = (middles[:, None] + width * (np.arange(_CUTS) - (_CUTS - 1) / 2)).ravel()
            table = self._polynomials(middles, width)
            cells = np.column_stack([middles, np.full(len(middles), width), table])
            rows.append(cells[~np.isnan(table[:, 0])])

    def _from_finer_cells(self, scores: Floats) -> Floats:
        cells = self._finer_cells
        middles, widths, *terms = cells[(cells[:, 0] + cells[:, 1] / 2).searchsorted(scores)].T
        offsets = (scores - middles) / widths
        values = functools.reduce(lambda total, term: total * offsets + term, terms)
        if (is_missed := ~(abs(offsets) <= 0.5)).any():
            values[is_missed] = self.exact(scores[is_missed])
        return values


def _density(scores: Floats) -> Floats:
    return np.exp(-scores * scores / 2) / math.sqrt(2 * math.pi)
