"""A first Gaussian picture of the density, by Newton's method on differences of one deviation.

Differences that wide need no gradient, and see through kinks and noise. Each step is taken in the
basis whitened by the last, so scales of 10⁻⁶ beside 10⁶ and correlations near 1 do no harm.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import inverse, norms, product, svd, triangular_factor

MAX_DENSE = 100
"""Beyond so many parameters, correlations cost more to learn than they save."""

_MAX_STEPS, _MAX_RESCALINGS = 60, 40
_STRIDES = np.array([4.0, 2.0, 1.0, 0.5, 0.2, 0.05, 0.01])[:, None]


class Gaussian(NamedTuple):
    centre: Floats
    root: Floats
    """Lower triangular, with root·rootᵀ the covariance; or its diagonal alone, if not dense."""
    height: float = 0.0

    @property
    def log_volume(self) -> float:
        return float(
            np.log(np.abs(self.root if self.root.ndim == 1 else self.root.diagonal())).sum()
        )

    @property
    def log_mass(self) -> float:
        return self.height + self.log_volume

    @property
    def matrix(self) -> Floats:
        """The root as kernels take it: a single column, if it is diagonal."""
        return self.root.reshape(len(self.root), -1)

    @property
    def deviations(self) -> Floats:
        return np.abs(self.root) if self.root.ndim == 1 else norms(self.root)

    def place(self, whitened: Floats) -> Floats:
        return self.centre + (
            whitened * self.root if self.root.ndim == 1 else product(whitened, self.root.T)
        )

    def whiten(self, points: Floats) -> Floats:
        offsets = (points - self.centre) / self.deviations
        if self.root.ndim == 1:
            return offsets
        return product(offsets, inverse(self.root / self.deviations[:, None]).T)


def lower_root(axes: Floats) -> Floats:
    """The triangular matrix with the same product axes·axesᵀ."""
    return np.ascontiguousarray(triangular_factor(axes.T).T)


def laplace(log_density: Callable[[Floats], Floats], start: Floats, height: float) -> Gaussian:
    """The Gaussian of most mass on the way uphill. The very top may be a funnel's narrow neck."""
    size, point = len(start), start
    axes = np.diag(np.where(start, np.abs(start), 1.0) / 10)
    candidates = []
    for _ in range(_MAX_STEPS):
        # Far from the top, a curvature of 1 would be lost in rounding.
        unit = max(1.0, 1e-9 * abs(height))
        axes, slopes, curvature = _differences(log_density, point, height, axes, unit)
        strengths = np.abs(curvature.diagonal()) / unit
        if size <= MAX_DENSE:
            directions, strengths, _ = svd(curvature / unit)
            axes, slopes = product(directions.T, axes), product(slopes, directions)
        rescale = 1 / np.sqrt(np.clip(strengths, 1e-4, 1e4))
        axes *= rescale[:, None]
        root = lower_root(axes.T) if size <= MAX_DENSE else np.abs(axes.diagonal())
        latest = Gaussian(point, root / math.sqrt(unit), height)
        step = product(slopes * rescale / unit, axes)
        heights = log_density(point + _STRIDES * step)
        gain, is_settled = heights.max() - height, bool(((rescale > 0.4) & (rescale < 2.5)).all())
        if is_settled and gain < 1 + size / 2:
            candidates.append(latest)
        if gain < 0.05 and is_settled:
            break
        if gain > 0:
            point, height = point + _STRIDES[heights.argmax()] * step, float(heights.max())
    return max(candidates, key=lambda gaussian: gaussian.log_mass, default=latest)


def _differences(
    log_density: Callable[[Floats], Floats], point: Floats, height: float, axes: Floats, unit: float
) -> tuple[Floats, Floats, Floats]:
    """Axes (as rows) rescaled until the density bends along each; and its slopes and curvature."""
    size, axes = len(point), axes.copy()
    up, down, has_wall = np.empty(size), np.empty(size), np.zeros(size, bool)
    open_ = np.arange(size)
    for _ in range(_MAX_RESCALINGS):
        up[open_], down[open_] = np.split(
            log_density(point + np.vstack([axes[open_], -axes[open_]])), 2
        )
        bends = np.abs(2 * height - up - down) / unit
        has_wall |= np.isinf(bends)
        open_ = np.flatnonzero((bends > 30) | ((bends < 0.03) & ~has_wall & (norms(axes) < 1e60)))
        if not open_.size:
            break
        factors = np.clip(1 / np.sqrt(bends[open_] + 1e-300), 1e-3, 30)
        axes[open_] *= np.where(np.isinf(bends[open_]), 0.2, factors)[:, None]
    up, down = (np.where(np.isfinite(side), side, height) for side in (up, down))
    bends = 2 * height - up - down
    curvature = np.diag(np.where(has_wall | (bends == 0), np.maximum(np.abs(bends), unit), bends))
    if 1 < size <= MAX_DENSE:
        i, j = np.triu_indices(size, 1)
        both = log_density(point + np.vstack([axes[i] + axes[j], -axes[i] - axes[j]]))
        cross = (2 * height - np.add(*np.split(both, 2)) - bends[i] - bends[j]) / 2
        curvature[i, j] = curvature[j, i] = np.where(np.isfinite(cross), cross, 0.0)
    return axes, (up - down) / 2, curvature
