"""Draws independent inputs and evaluates a compiled function in one kernel, tile by tile.

The draws are those of `Source.fill`, but they never leave the cache, and need no GIL.
"""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ulam.arrays import Floats, Integers
from ulam.distributions.columns import store_rows
from ulam.distributions.generator import compiled
from ulam.distributions.recipes import Recipe, padded
from ulam.engine.jit import kernel
from ulam.engine.lanes import as_lanes, empty_lanes
from ulam.engine.vector import INDEX, LANES
from ulam.functions.tiles import Pointer, TileFunction, call_tile

_GROUPS_A_TILE = 64


def fused_values(
    function: TileFunction, recipes: Mapping[int, Recipe], key: int, draws: range
) -> Floats:
    """Of shape (outputs, draws). `recipes` holds each input's, by the number of its stream."""
    fills = np.array(
        [(_address(recipe), key, n, recipe.numbers.ctypes.data) for n, recipe in recipes.items()]
    )
    out = empty_lanes(function.rows, padded(len(draws)) // LANES)
    tiles = (empty_lanes(_GROUPS_A_TILE, size) for size in (len(fills), function.rows))
    with function.pointer() as (pointer, failure):
        if not _evaluate(pointer, fills, draws.start, out, empty_lanes(_GROUPS_A_TILE), *tiles):
            raise failure.error
    return out.reshape(function.rows, -1)[:, : len(draws)]


def _address(recipe: Recipe) -> int | None:
    fill: Any = compiled(recipe.variate, recipe.arity)
    return ctypes.c_void_p.from_buffer(fill).value


@intrinsic
def _call_fill(_: Any, address: Any, arguments: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        words = [builder.extract_value(values[1], k) for k in range(len(arguments))]
        kind = ir.FunctionType(ir.VoidType(), [INDEX] * len(words))
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), words)

    return types.void(address, arguments), lower


@kernel
def _evaluate(
    pointer: Pointer, fills: Integers, first: int, out: Any, drawn: Any, inputs: Any, outputs: Any
) -> bool:
    tile, values, variates = as_lanes(inputs), as_lanes(outputs), as_lanes(drawn)
    for start in range(0, out.shape[1], len(tile)):
        groups = min(len(tile), out.shape[1] - start)
        place, count = first + start * LANES, groups * LANES
        for k in range(len(fills)):
            address, key, stream, numbers = fills[k, 0], fills[k, 1], fills[k, 2], fills[k, 3]
            _call_fill(address, (key, stream, place, count, numbers, np.int64(drawn.ctypes.data)))
            for group in range(groups):
                tile[group, k] = variates[group]
        if not call_tile(pointer, tile, values, count, (0, len(out))):
            return False
        store_rows(values, groups, as_lanes(out), start)
    return True
