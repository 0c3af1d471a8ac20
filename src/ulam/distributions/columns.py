"""A user's function at many points, held as one contiguous row for each variable."""

from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.distributions.kernels import in_lanes
from ulam.engine.jit import helper, kernel
from ulam.engine.lanes import Lanes, as_lanes, empty_lanes
from ulam.engine.vector import LANES
from ulam.functions.interpreter import evaluate
from ulam.functions.tiles import Pointer, TileFunction, call_tile

_GROUPS_A_TILE = 16
# NumPy keeps every node's values, so long programs get short tiles.
_NUMPY_VALUES = 2**21


def values_at(function: TileFunction, points: Floats, count: int) -> Floats:
    """Of shape (values, count), at the first `count` columns. The rows hold whole vectors."""
    source = function.source
    if function.is_compiled:
        out = np.empty((function.rows, points.shape[1]))
        tiles = (empty_lanes(_GROUPS_A_TILE, size) for size in (len(points), function.rows))
        with function.pointer() as (pointer, failure):
            if not _evaluate(pointer, in_lanes(points), in_lanes(out), *tiles):
                raise failure.error
        return out[:, :count]
    points = points[:, :count]
    if callable(source):
        return np.ascontiguousarray(source(points.T)[0].T)
    out = np.empty((function.rows, count))
    step = max(_NUMPY_VALUES // sum(node.length or 1 for node in source.nodes), LANES)
    for start in range(0, count, step):
        out[:, start : start + step] = evaluate(source, points[:, start : start + step].T)[0].T
    return out


@kernel
def _evaluate(pointer: Pointer, points: Any, out: Any, inputs: Any, outputs: Any) -> bool:
    tile, values = as_lanes(inputs), as_lanes(outputs)
    for start in range(0, points.shape[1], len(tile)):
        groups = min(len(tile), points.shape[1] - start)
        for variable in range(len(points)):
            source = as_lanes(points)[variable, start:]
            for group in range(groups):
                tile[group, variable] = source[group]
        if not call_tile(pointer, tile, values, groups * LANES, (0, len(out))):
            return False
        store_rows(values, groups, as_lanes(out), start)
    return True


@helper
def store_rows(values: Lanes, groups: int, out: Lanes, start: int) -> None:
    """From a tile's values, held by group, to each row of `out` from `start` on."""
    for row in range(len(out)):
        target = out[row, start:]
        for group in range(groups):
            target[group] = values[group, row]
