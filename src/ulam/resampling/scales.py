"""The scale on which a statistic is near normal, found from how it answers to changes of its data.

Asking the function itself serves traced and opaque statistics alike, however they are spelled.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.functions.graph import Node
from ulam.functions.interpreter import evaluate
from ulam.resampling.expansion import Expansion
from ulam.resampling.statistic import Statistic
from ulam.statistics.diagnostics import hidden_tail, thinned

_PROBE_ROWS = 40
_MAX_COLUMNS = 4


class Scale(NamedTuple):
    name: Literal["plain", "log", "arctanh"] = "plain"
    """The log suits a spread or a ratio of spreads, and arctanh a correlation."""
    below: float = 0.0
    above: float = 0.0
    """For a spread: how much the tails that its columns may hide could move it either way."""


def natural_scales(statistic: Statistic, expansion: Expansion | None) -> list[Scale]:
    """One for each output."""
    found = _probe(statistic.on_other_data, statistic.data_columns)
    nodes = [] if expansion is None else expansion.program.nodes
    inner = [] if expansion is None else sorted(expansion.inner_columns)
    if expansion is not None and any(nodes[k].op != "input" for k in inner):
        # A spread of log(x) is a spread too: ask again, of what it makes of its columns.
        call = functools.partial(_evaluate_from, expansion, inner)
        found = _probe(call, [expansion.full[k] for k in inner]) | found
    return [found.get(k, Scale()) for k in range(len(statistic.values))]


def _evaluate_from(expansion: Expansion, inner: list[int], columns: Sequence[Floats]) -> Floats:
    sizes = tuple(len(thinned(np.empty(n), _PROBE_ROWS)) for n in expansion.statistic.sizes)
    program = expansion.statistic.program(sizes)
    nodes = [Node("literal", attribute=np.nan) if n.op == "input" else n for n in program.nodes]
    offset = 0
    for k, column in zip(inner, columns, strict=True):
        nodes[k], offset = Node("input", (), len(column), offset), offset + len(column)
    return evaluate(dataclasses.replace(program, nodes=nodes), np.concatenate(columns)[None])[0, 0]


def _probe(on: Callable[[Sequence[Floats]], Floats], whole: Sequence[Floats]) -> dict[int, Scale]:
    if not 0 < len(whole) <= _MAX_COLUMNS:
        return {}
    columns = [thinned(column, _PROBE_ROWS) for column in whole]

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
    scales = dict.fromkeys(np.flatnonzero(is_odd).tolist(), Scale("arctanh"))
    tails = np.array([hidden_tail(column) / math.sqrt(len(column)) for column in whole])
    for k in np.flatnonzero(is_spread).tolist():
        below, above = (tails[way * powers[:, k] > 0].max(initial=0) for way in (-1, 1))
        scales[k] = Scale("log", below, above)
    return scales
