"""Far out on an infinite range, a formula such as exp(x)/(1 + exp(x))² overflows into NaN.

That counts as zero, but only beyond where the integrand is seen to have died away.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ulam.arrays import Floats

Margins: TypeAlias = Mapping[tuple[int, int], float]
"""For faces of the cube, how near a point must be for the integrand to count as dead."""

_GAPS = np.geomspace(0.5, 2.0**-40, 118)
_NEGLIGIBLE = 1e-12
_MOST_FACES = 8


def wider_margins(
    values_at: Callable[[Floats], Floats],
    faces: list[tuple[int, int]],
    culprit: Floats,
    starts: Floats,
) -> Margins:
    """For the faces nearest a point that is not finite. Lines run to them from the `starts`."""
    gaps = {(axis, side): abs(side - culprit[axis]) for axis, side in faces}
    nearest = sorted(faces, key=gaps.__getitem__)[:_MOST_FACES]
    return {face: m for face in nearest if gaps[face] < (m := _margin(values_at, face, starts))}


def _margin(values_at: Callable[[Floats], Floats], face: tuple[int, int], starts: Floats) -> float:
    """Zero unless, along every line, the values that are not zero fade before they end."""
    axis, side = face
    lines = np.repeat(starts[:, None], len(_GAPS), axis=1)
    lines[..., axis] = np.abs(side - _GAPS)
    values = values_at(lines.reshape(-1, starts.shape[1])).reshape(len(starts), len(_GAPS), -1)
    masses = np.where(np.isfinite(values), np.abs(values), 0.0) * _GAPS[:, None]
    matters = masses > _NEGLIGIBLE * masses.max(axis=(0, 1))
    steps = np.arange(len(_GAPS))[:, None]
    last_to_matter, last_seen = (
        np.where(flags, steps, -1).max(axis=1) for flags in (matters, masses > 0)
    )
    if not matters.any() or (last_to_matter == last_seen)[last_seen >= 0].any():
        return 0.0
    return float(_GAPS[last_to_matter.max() + 1])


def zeroed(values: Any, unit: Any, margins: Margins) -> Any:
    """For a traced point, or for a batch of shape (axes, n) with values (components, n)."""
    if not margins:
        return values
    is_dead: Any = False
    for (axis, side), margin in margins.items():
        is_dead = is_dead | (abs(side - unit[axis]) < margin)
    return np.where(is_dead & ~np.isfinite(values), 0.0, values)


def nan_on_overflow(call: Callable[[Any], Any], point: Any) -> Any:
    """Where NumPy gives infinity, Python's own arithmetic raises."""
    try:
        return call(point)
    except ArithmeticError:
        return np.nan
