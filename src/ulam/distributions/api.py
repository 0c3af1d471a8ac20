"""`ulam.draw` and `ulam.box_muller`."""

import functools
import itertools
import math
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ulam.arrays import Floats
from ulam.distributions.base import Distribution, real_array
from ulam.distributions.continuous import LogNormal, Normal
from ulam.distributions.custom import FromQuantiles
from ulam.distributions.multivariate import Multivariate, MultivariateNormal
from ulam.distributions.reading import Drawable, as_distribution
from ulam.distributions.recipes import BATCH, UNIFORMS, Stream, padded
from ulam.engine.memory import require_memory
from ulam.engine.scheduler import Scheduler
from ulam.engine.seeds import Rng, choose_seed, key_of
from ulam.errors import InputError, require_choice, require_count

METHODS = ("auto", "inverse", "box-muller")

_MOST_AXES = 32
_TILE, _SHORTEST_TILE = 2**16, 2**10
# Threads that write to the same huge page wait for each other while the system clears it.
_LARGEST_BLOCK = 2**19


def draw(
    distribution: Any,
    size: int | tuple[int, ...],
    *,
    method: str = "auto",
    rng: Rng = None,
    workers: int | None = None,
    progress: bool | None = None,
) -> NDArray[Any]:
    """Draw random variates. A longer draw with the same seed starts with the shorter one.

    Parameters
    ----------
    distribution
        One of Ulam's, a frozen SciPy distribution, or text such as ``"normal(1, 2)"``.
    size
        How many, or the array's shape. A multivariate distribution adds a last axis.
    method
        ``"auto"`` is the fastest. ``"inverse"`` applies the quantile function to the uniform
        variates of the same seed. ``"box-muller"`` is for the normal and its relatives.
    rng
        A seed, a NumPy generator, or None for a fresh seed.
    workers, progress
        The number of threads, which never changes the variates; and whether to show a bar.

    Returns
    -------
    numpy.ndarray
        Of floats, or of integers for counts.

    Examples
    --------
    >>> draw("normal(1, 2)", 1000, rng=1).shape
    (1000,)
    """
    from ulam.engine.lanes import empty_lanes
    from ulam.engine.vector import LANES

    law, scheduler = as_distribution(distribution), Scheduler(workers, progress)
    _check_method(method, law)
    shape = _shape(size)
    columns = law.mean.shape if isinstance(law, Multivariate) else ()
    count, width = math.prod(shape), math.prod(columns)
    require_memory("The draws", count * width, "Draw fewer, or propagate, which keeps none.")
    length = padded(count)
    out = empty_lanes(length * width // LANES, dtype=np.int64 if law.is_whole else np.float64)
    out = out.reshape(length, *columns)

    tile = max(_TILE // width // BATCH * BATCH, _SHORTEST_TILE)
    block = tile * min(max(length // (8 * tile), 1), _LARGEST_BLOCK // _TILE)
    blocks = [range(start, min(start + block, length), tile) for start in range(0, length, block)]
    job = functools.partial(_fill, law, method, key_of(choose_seed(rng)), out)
    deque(scheduler.run(job, blocks, label="Drawing", threads_help=not law.calls_users_code), 0)
    return out[:count].reshape(shape + columns)


def _shape(size: Any) -> tuple[int, ...]:
    is_list = np.iterable(size) and not isinstance(size, str)
    sides = list(itertools.islice(size, _MOST_AXES + 1)) if is_list else [np.asarray(size).item()]
    if len(sides) > _MOST_AXES:
        raise InputError(f"size is the array's shape, and may have up to {_MOST_AXES} entries.")
    shape = tuple(require_count("size", side) for side in sides)
    if 0 in shape:  # NumPy counts the other sides even so.
        require_count("size", math.prod(filter(None, shape)), 1, 2**40)
    return shape


def _check_method(method: str, law: Drawable) -> None:
    require_choice("method", method, METHODS)
    is_normal = isinstance(law, Normal | LogNormal | MultivariateNormal)
    if method == "box-muller" and not (is_normal or repr(law).startswith("norm(")):
        raise InputError(f"Box–Muller makes normal variates, not {law}. Use method 'inverse'.")
    if method == "inverse" and not isinstance(law, Distribution):
        raise InputError("The inverse transform is for one variable. Use method 'auto'.")


def _fill(law: Drawable, method: str, key: int, out: NDArray[Any], block: range) -> None:
    needs_copy = law.is_whole or out.ndim > 1
    for start in block:
        part = out[start : min(start + block.step, block.stop)]
        tile, stream = np.empty(part.shape[::-1]) if needs_copy else part, Stream(key, 0, start)
        if method == "inverse" and not isinstance(law, FromQuantiles | Multivariate):
            UNIFORMS.fill(stream, tile)
            tile[:] = law.ppf(tile)
        else:
            law.fill(stream, tile)
        if needs_copy:
            part[...] = tile.T


def box_muller(u: ArrayLike, v: ArrayLike) -> tuple[Floats, Floats]:
    """Two independent standard normals from two independent uniforms.

    They are √(−2·ln(1 − u)) times cos(2πv) and sin(2πv).

    Parameters
    ----------
    u, v
        Numbers or arrays, with 0 ≤ u < 1 and 0 ≤ v ≤ 1.

    Examples
    --------
    >>> [round(float(z), 4) for z in box_muller(0.5, 0.125)]
    [0.8326, 0.8326]
    """
    radial, angular = real_array(u, "u"), real_array(v, "v")
    for name, values, is_over in (("u", radial, radial >= 1), ("v", angular, angular > 1)):
        if (is_outside := (values < 0) | is_over).any():
            raise InputError(
                f"Box–Muller takes uniforms on [0, 1), but {name} holds {values[is_outside][0]:g}. "
                "Map uniforms on (−R, R) there by (U + R)/(2R)."
            )
    if radial.shape != angular.shape and radial.ndim and angular.ndim:
        raise InputError(f"u and v must have one shape, not {radial.shape} and {angular.shape}.")
    radius, angle = np.sqrt(-2 * np.log1p(-radial)), 2 * np.pi * angular
    return radius * np.cos(angle), radius * np.sin(angle)
