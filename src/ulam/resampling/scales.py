"""The scale on which a statistic is near normal, found from how it answers to changes of its data.

Asking the function itself serves traced and opaque statistics alike, however they are spelled.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.functions.graph import Node
from ulam.functions.interpreter import evaluate
from ulam.resampling.expansion import Expansion
from ulam.resampling.statistic import Statistic

_PROBE_ROWS = 40
_MAX_COLUMNS = 4


def natural_scales(statistic: Statistic, expansion: Expansion | None) -> list[str]:
    """For each output: "log" for a spread or their ratio, "arctanh" for a correlation, or ""."""
    found = _probe(statistic.on_other_data, statistic.data_columns)
    nodes = [] if expansion is None else expansion.program.nodes
    inner = [] if expansion is None else sorted(expansion.inner_columns)
    if expansion is not None and any(nodes[k].op != "input" for k in inner):
        # A spread of log(x) is a spread too: ask again, of what it makes of its columns.
        call = functools.partial(_evaluate_from, expansion, inner)
        found = _probe(call, [expansion.full[k] for k in inner]) | found
    return [found.get(k, "") for k in range(len(statistic.values))]


def _evaluate_from(expansion: Expansion, inner: list[int], columns: Sequence[Floats]) -> Floats:
    sizes = tuple(len(_thinned(range(size))) for size in expansion.statistic.sizes)
    program = expansion.statistic.program(sizes)
    nodes = [Node("literal", attribute=np.nan) if n.op == "input" else n for n in program.nodes]
    offset = 0
    for k, column in zip(inner, columns, strict=True):
        nodes[k], offset = Node("input", (), len(column), offset), offset + len(column)
    return evaluate(dataclasses.replace(program, nodes=nodes), np.concatenate(columns)[None])[0, 0]


def _thinned(column: Any) -> Any:
    return column[:: -(-len(column) // _PROBE_ROWS)]


def _probe(on: Callable[[Sequence[Floats]], Floats], whole: Sequence[Floats]) -> dict[int, str]:
    if not 0 < len(whole) <= _MAX_COLUMNS:
        return {}
    columns = list(map(_thinned, whole))

    def ratios(change: Callable[[Floats], Floats]) -> Floats:
        """How the outputs grow when one column at a time is changed."""
        changed = ([*columns[:k], change(c), *columns[k + 1 :]] for k, c in enumerate(columns))
        return np.array(list(map(on, changed))) / base

    near = functools.partial(np.isclose, rtol=1e-5, atol=0)
    try:
        with np.errstate(all="ignore"):
            base = on(columns)
            ignores_origin = near(ratios(lambda c: c + np.ptp(c)), 1).all(axis=0)
            if not ignores_origin.any():
                return {}
            doubled, mirrored = ratios(lambda c: 2 * c), ratios(np.negative)
            powers = np.log2(doubled).round()
            is_power = ignores_origin & near(doubled, 2**powers).all(axis=0)
            is_spread = is_power & powers.any(axis=0) & near(mirrored, 1).all(axis=0) & (base > 0)
            is_odd = is_power & ~powers.any(axis=0) & (near(mirrored, -1).sum(axis=0) == 2)
            if is_odd.any():
                is_odd &= near(np.abs(on([columns[0]] * len(columns))), 1)
    except Exception:  # It need not be defined for data that the user never gave it.
        return {}
    scales = {"log": is_spread, "arctanh": is_odd}
    return {k: name for name, flags in scales.items() for k in np.flatnonzero(flags).tolist()}
