"""Distributions that the user defines, by a quantile function or by a density."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ulam.arrays import Floats
from ulam.distributions.base import BOUND, Numerical
from ulam.distributions.cells import Cells
from ulam.distributions.densities import CheckedDensity
from ulam.distributions.inversion import first_true
from ulam.distributions.recipes import UNIFORMS, Stream
from ulam.errors import InputError, listed

if TYPE_CHECKING:
    from ulam.functions.function import Function

# The least uniform variate, and the distance of the greatest from 1.
_EDGE = 2.0**-53


def _of_one_variable(
    given: Any, name: str, role: str, probes: Floats, *, vectorized: bool
) -> tuple[Function, Callable[[Any], Any]]:
    """With a graph if it has one that holds at the probes; and the form that was traced."""
    from ulam.functions.formula import Formula
    from ulam.functions.interpreter import GUARD_REASON, GraphMismatch
    from ulam.functions.points import function_of_point

    names = (Formula(given).unknowns(()) if isinstance(given, str) else []) or [name]
    if names[1:]:
        raise InputError(f"{role.capitalize()} must have one variable, not {listed(names)}.")
    with np.errstate(all="ignore"):
        function, call = function_of_point(
            given, names, probes[[len(probes) // 2]], role, vectorized=vectorized, takes_scalar=True
        )
    if function.rows != 1:
        raise InputError(f"{role.capitalize()} must return one number, not {function.rows}.")
    function = function.traced(call)
    try:
        if function.program is not None and function.program.guard is not None:
            raise GraphMismatch(GUARD_REASON)
        function.verify(probes[:, None])
    except GraphMismatch as mismatch:
        return function.untraced(str(mismatch)), call
    return function, call


def _name_of(given: Any) -> str:
    return repr(given) if isinstance(given, str) else getattr(given, "__name__", "function")


class FromQuantiles(Numerical):
    """The inverse transform: a quantile function applied to uniform variates.

    Parameters
    ----------
    inverse_cdf
        A function or a formula of one probability, which never decreases.
    vectorized
        The function takes an array. That matters only if it cannot be traced.

    Examples
    --------
    >>> round(FromQuantiles("-log(1 - u)/2").mean, 9)
    0.5
    """

    def __init__(
        self, inverse_cdf: str | Callable[[Any], Any], *, vectorized: bool = False
    ) -> None:
        self._arguments = (_name_of(inverse_cdf),)
        tail = np.geomspace(_EDGE, 0.01, 16, endpoint=False)
        grid = np.concatenate([tail, np.linspace(0.01, 0.99, 197), 1 - tail[::-1]])
        self._function, _ = _of_one_variable(
            inverse_cdf, "u", "the quantile function", grid[::19], vectorized=vectorized
        )
        self.calls_users_code = self._function.program is None
        values = self._checked(grid, self._function.values(grid[:, None])[:, 0])
        falls = np.diff(values) < -1e-9 * (abs(values[1:]) + abs(values[:-1]))
        if falls.any():
            k = falls.argmax()
            raise InputError(
                f"A quantile function never decreases, but this one goes from {values[k]:.6g} at "
                f"{grid[k]:.6g} to {values[k + 1]:.6g} at {grid[k + 1]:.6g}. If it inverts the "
                "upper tail, write 1 - u for u."
            )
        low, high = self._function.values(np.array([[0.0], [1.0]]), exploring=True)[:, 0].tolist()
        self.support = (
            low if low <= values[0] else -math.inf,
            high if high >= values[-1] else math.inf,
        )

    def _checked(self, u: Floats, values: Floats) -> Floats:
        if not np.isfinite(values).all():
            k = np.isfinite(values).argmin()
            raise InputError(
                f"The quantile function gives {values[k]} at {float(u[k])!r}. It must be finite "
                "everywhere between 0 and 1."
            )
        return values

    def ppf(self, probability: ArrayLike) -> Any:
        p = np.asarray(probability, float)
        inner = self._function.values(np.clip(p, _EDGE, 1 - _EDGE).reshape(-1, 1)).reshape(p.shape)
        return np.select([p == 0, p == 1, (p > 0) & (p < 1)], [*self.support, inner], np.nan)[()]

    def isf(self, probability: ArrayLike) -> Any:
        p = np.asarray(probability, float)
        return self.ppf(1 - np.where(p > 0, np.maximum(p, _EDGE), p))

    def cdf(self, x: ArrayLike) -> Any:
        at = np.asarray(x, float)
        ends = np.zeros(at.size), np.ones(at.size)
        return first_true(lambda u: self.ppf(u) > at.ravel(), *ends).reshape(at.shape)[()]

    def sf(self, x: ArrayLike) -> Any:
        return 1 - self.cdf(x)

    def pdf(self, x: ArrayLike) -> Any:
        u = self.cdf(x)
        step = 1e-5 * np.minimum(u, 1 - u)
        with np.errstate(all="ignore"):
            density = 2 * step / (self.ppf(u + step) - self.ppf(u - step))
        return np.where((u > _EDGE) & (u < 1), density, 0.0)[()]

    def fill(self, stream: Stream, out: Floats) -> None:
        from ulam.distributions.columns import values_at
        from ulam.functions.tiles import TileFunction

        UNIFORMS.fill(stream, out)
        function = TileFunction.of(self._function, repays_compiling=True)
        out[:] = self._checked(out, values_at(function, out[None], len(out))[0])


class FromDensity(Numerical):
    """The distribution whose density is in proportion to a function.

    The function is tabulated once, here. It may have many peaks, gaps, jumps and singular ends.

    Parameters
    ----------
    pdf
        A function or a formula of one number. It need not be normalised.
    support
        (low, high). Either end may be infinite.
    vectorized
        The function takes an array. That matters only if it cannot be traced.

    Examples
    --------
    >>> round(FromDensity("x^2", (0, 3)).mean, 9)
    2.25
    """

    def __init__(
        self,
        pdf: str | Callable[[Any], Any],
        support: tuple[float, float] = (-math.inf, math.inf),
        *,
        vectorized: bool = False,
    ) -> None:
        self._arguments = (_name_of(pdf),)
        if np.shape(np.array(support, object)) != (2,):
            raise InputError(f"FromDensity's range must be (low, high), not {support!r}.")
        self._set_support(
            self._take("low", support[0], BOUND), self._take("high", support[1], BOUND)
        )
        low = self.low if self.low > -math.inf else min(self.high, 1) - 2 - abs(min(self.high, 0))
        high = self.high if self.high < math.inf else max(low, -1) + 2 + max(low, 0)
        probes = low + (high - low) * np.linspace(0.03, 0.99, 12)
        self._function, self._call = _of_one_variable(
            pdf, "x", "the density", probes, vectorized=vectorized
        )
        self._cells = Cells(CheckedDensity(self._function), *self.support)

    def logpdf(self, x: Any) -> Any:
        if self._function.program is None:
            if hasattr(x, "recorder"):
                x.recorder.refuse(f"{self} does not compile: {self._function.obstacle}")
            return super().logpdf(x)
        # The function itself, not its table, so that a prior compiles and has exact gradients.
        if hasattr(x, "recorder"):
            height = self._call([x])
        else:
            x = np.asarray(x, float)
            height = self._function.values(x.reshape(-1, 1)).reshape(x.shape)
        with np.errstate(all="ignore"):
            is_possible = (x >= self.low) & (x <= self.high) & (height > 0) & (height < math.inf)
            found = np.where(is_possible, np.log(height) - math.log(self._cells.total), -math.inf)
        return found[()] if isinstance(found, np.ndarray) else found

    def pdf(self, x: ArrayLike) -> Any:
        return self._cells.density(np.asarray(x, float))

    def cdf(self, x: ArrayLike) -> Any:
        return self._cells.tail(np.asarray(x, float), 1)

    def sf(self, x: ArrayLike) -> Any:
        return self._cells.tail(np.asarray(x, float), -1)

    def _bracket(self, p: Floats, way: int) -> tuple[Floats, Floats]:
        is_end, inner = (p <= 0) | (p >= 1), self._cells.bracket(p, way)
        return np.where(is_end, self.low, inner[0]), np.where(is_end, self.high, inner[1])

    @functools.cached_property
    def _quadrature(self) -> tuple[Floats, Floats]:
        return self._cells.nodes.ravel(), self._cells.weights.ravel()
