"""A user's density, with the accidents of rounding mended and its real faults refused."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ulam.arrays import Flags, Floats
from ulam.errors import InputError

if TYPE_CHECKING:
    from ulam.functions.function import Function

# Beside the peak: a value that has died away; and a value, or a mass, that is only rounding.
_DIED_AWAY, _ROUNDING = 1e-100, 1e-12


class CheckedDensity:
    """Its first call spans the range, in order, and gives the outline that faults are judged by."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.places, self.heights = np.empty(0), np.empty(0)

    def __call__(self, x: Floats) -> Floats:
        values = self.function.values(x[:, None], exploring=True)[:, 0]
        if not len(self.places):
            self.places, self.heights = x[np.isfinite(values)], abs(values[np.isfinite(values)])
        bad = np.flatnonzero(~((values >= 0) & (values < math.inf)))
        if len(bad) and len(self.places) > 1:
            is_harmless = self._is_harmless(x[bad], values[bad])
            values[bad[is_harmless]], bad = 0, bad[~is_harmless]
        if len(bad):
            point = x[bad[[len(bad) // 2]]]
            value = self.function.real_values(point[None])[0, 0]  # Or its own exception.
            raise InputError(
                f"The density is {value:.6g} at {self.function.describe(point)}, but must be "
                "finite and not negative. Check the function, or narrow the range."
            )
        return values

    def _is_harmless(self, x: Floats, values: Floats) -> Flags:
        """Planck's x³/(eˣ − 1) divides by 0 below 10⁻¹⁶, and overflows long after it has faded."""
        places, heights = self.places, self.heights
        peak, usual = heights.max(), np.quantile(heights, 0.99)
        after = np.clip(places.searchsorted(x), 1, len(places) - 1)
        gap = np.minimum(abs(x - places[after - 1]), abs(x - places[after]))
        is_brief = gap * peak < _ROUNDING * np.trapezoid(heights, places)
        has_faded = np.interp(x, places, heights) < _DIED_AWAY * peak
        return np.where(np.isfinite(values), values > -_ROUNDING * usual, is_brief | has_faded)
