"""A Python statistic of a table, as a function of the columns that it reads."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.errors import InputError
from ulam.tables import Column, Table, as_column
from ulam.tables.columns import is_pandas
from ulam.tables.views import Columns


def _in_kind(values: Any, is_frame: bool) -> Any:
    """A DataFrame's columns stay Series, whose `std` differs from an array's."""
    if not (is_frame and isinstance(values, np.ndarray) and values.ndim == 1):
        return values
    import pandas

    return pandas.Series(values, copy=False)


@dataclass(frozen=True, eq=False)
class _OfColumns:
    statistic: Callable[..., Any]
    names: Sequence[str]
    is_frame: bool

    def __call__(self, *columns: Any, **options: Any) -> Any:
        named = {n: _in_kind(c, self.is_frame) for n, c in zip(self.names, columns, strict=True)}
        return self.statistic(Columns(named.__getitem__, len(columns[0])), **options)


@dataclass(frozen=True, eq=False)
class OfFrame:
    """The first argument holds row numbers. The rest are there to be checked."""

    statistic: Callable[..., Any]
    frame: Any

    def __call__(self, rows: Any, *_: Any) -> Any:
        return self.statistic(self.frame.take(np.asarray(rows, np.int64)).reset_index(drop=True))


def over_table(
    statistic: Callable[..., Any],
    source: Any,
    table: Table,
    numeric_columns: Callable[[], list[Column]],
    vectorized: bool,
) -> tuple[Callable[..., Any], list[Column]]:
    """A trial call shows which columns it reads, so that gaps in the others cost no rows."""
    is_frame = is_pandas(source, "DataFrame")
    used: dict[str, Column] = {}

    def fetch(name: str) -> Any:
        if is_frame and name not in source and hasattr(source, name):
            raise AttributeError(name)
        used[name] = table.column(name)
        return _in_kind(used[name].values.copy(), is_frame)

    try:
        with np.errstate(all="ignore"):
            statistic(Columns(fetch, len(table)), **({"axis": -1} if vectorized else {}))
    except Exception as error:
        if is_frame:
            # It needs more of pandas than columns, or else will raise again on the real frame.
            numbers = [as_column("row number", np.arange(len(table)))]
            with contextlib.suppress(InputError):
                numbers += numeric_columns()
            return OfFrame(statistic, source.copy()), numbers
        if isinstance(error, InputError) or not used:
            error.add_note("A statistic reads a table's columns by name, as table['x'] or table.x.")
            raise
    return _OfColumns(statistic, list(used), is_frame), list(used.values())
