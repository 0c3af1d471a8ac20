"""The scale on which a statistic is near normal, found from how it answers to changes of its data.

Asking the function itself serves traced and opaque statistics alike, however they are spelled.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ulam.arrays import Flags, Floats
from ulam.resampling.statistic import Statistic

_PROBE_ROWS = 40
_MAX_COLUMNS = 4


def spreads_and_correlations(statistic: Statistic) -> tuple[Flags, Flags]:
    """Which outputs behave as a spread, or a ratio of spreads; and which as a correlation."""
    neither = np.zeros(len(statistic.values), bool)
    if len(statistic.columns) > _MAX_COLUMNS:
        return neither, neither
    columns = [column[:: -(-len(column) // _PROBE_ROWS)] for _, column in statistic.columns]

    def on(changed: Sequence[Floats]) -> Floats:
        parts = iter(changed)
        stacked = [
            np.column_stack([next(parts) for _ in range(a[0].size)]) for a in statistic.arguments
        ]
        shapes = (a.shape[1:] for a in statistic.arguments)
        return statistic.call_on(
            [s.reshape(1, len(s), *shape) for s, shape in zip(stacked, shapes, strict=True)]
        )[0]

    def ratios(change: Callable[[Floats], Floats]) -> Floats:
        """How the outputs grow when one column at a time is changed."""
        ones = (
            [change(c) if j == k else c for j, c in enumerate(columns)] for k in range(len(columns))
        )
        return np.array([on(changed) for changed in ones]) / base

    try:
        with np.errstate(all="ignore"):
            base = on(columns)
            ignores_origin = _near(ratios(lambda c: c + np.ptp(c)), 1).all(axis=0)
            if not ignores_origin.any():
                return neither, neither
            doubled, mirrored = ratios(lambda c: 2 * c), ratios(np.negative)
            powers = np.log2(doubled).round()
            is_power = ignores_origin & _near(doubled, 2**powers).all(axis=0)
            is_spread = is_power & powers.any(axis=0) & _near(mirrored, 1).all(axis=0) & (base > 0)
            is_odd = is_power & ~powers.any(axis=0) & (_near(mirrored, -1).sum(axis=0) == 2)
            if not is_odd.any() or len(statistic.sizes) > 1:
                return is_spread, neither
            return is_spread, is_odd & _near(np.abs(on([columns[0]] * len(columns))), 1)
    except Exception:  # It need not be defined for data that the user never gave it.
        return neither, neither


def _near(values: Floats, target: Floats | float) -> Flags:
    return np.abs(values - target) <= 1e-5 * np.abs(target)
