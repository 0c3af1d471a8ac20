"""Hands a user's function its data in the kind that the user gave.

Resampling holds every column as float64. But a mask must be boolean again, and a pandas object
needs its index, its text columns and its own `std`, so those are taken whole by row number.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ulam.errors import InputError
from ulam.tables import Column, Table, as_column
from ulam.tables.columns import is_pandas
from ulam.tables.views import Columns


class Binding(NamedTuple):
    function: Callable[..., Any]
    """Of the columns."""
    columns: list[Column]
    owners: list[int]
    stand_in: Callable[..., Any] | None = None
    """If the last columns are row numbers, one a sample: the function of the others alone."""


def over_samples(
    statistic: Callable[..., Any], samples: Sequence[Any], columns: list[Column], owners: list[int]
) -> Binding:
    if not any(is_pandas(sample, "Series", "DataFrame") for sample in samples):
        kinds = [_kind(sample) for sample in samples]
        return Binding(_Restoring(statistic, kinds) if any(kinds) else statistic, columns, owners)
    originals = [s.copy() if is_pandas(s, "Series", "DataFrame") else np.array(s) for s in samples]
    numbers = {owner: _row_numbers(len(c)) for owner, c in zip(owners, columns, strict=True)}
    function = _ByRowNumber(statistic, originals, owners)
    return Binding(
        function, [*columns, *numbers.values()], [*owners, *numbers], _AsSeries(statistic)
    )


def over_table(
    statistic: Callable[..., Any], source: Any, table: Table, vectorized: bool
) -> Binding:
    """A trial call shows which columns it reads, so that gaps in the others cost no rows."""
    is_frame = is_pandas(source, "DataFrame")
    used: dict[str, Column] = {}
    kinds: dict[str, Any] = {}

    def fetch(name: str) -> Any:
        if is_frame and name not in source:
            raise AttributeError(name)
        used[name] = table.column(name)
        if is_frame:
            return source[name].copy()
        kinds[name] = _kind(source[name]) if isinstance(source, dict) and name in source else None
        return used[name].values.astype(kinds[name])

    try:
        with np.errstate(all="ignore"):
            statistic(Columns(fetch, len(table)), **({"axis": -1} if vectorized else {}))
    except Exception as error:
        if not is_frame and (isinstance(error, InputError) or not used):
            error.add_note("A statistic reads a table's columns by name, as table['x'] or table.x.")
            raise
        if is_frame:  # It needs more than columns. Then pandas deals with any gaps.
            used.clear()
    of_columns, columns = _OfColumns(statistic, list(used)), list(used.values())
    if not is_frame:
        return Binding(_Restoring(of_columns, list(kinds.values())), columns, [0] * len(columns))
    columns.append(_row_numbers(len(table)))
    function = _ByRowNumber(statistic, [source.copy()], [0])
    return Binding(function, columns, [0] * len(columns), _AsSeries(of_columns))


def _row_numbers(count: int) -> Column:
    return as_column("data", np.arange(count))


def _kind(sample: Any) -> Any:
    return {"b": bool, "i": np.int64, "u": np.int64}.get(np.asarray(sample).dtype.kind)


@dataclass(frozen=True, eq=False)
class _Restoring:
    statistic: Callable[..., Any]
    kinds: Sequence[Any]

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        """For `inspect.signature`."""
        return self.statistic

    def __call__(self, *columns: Any, **options: Any) -> Any:
        pairs = zip(columns, self.kinds, strict=True)
        restored = (c.astype(k) if k and isinstance(c, np.ndarray) else c for c, k in pairs)
        return self.statistic(*restored, **options)


@dataclass(frozen=True, eq=False)
class _OfColumns:
    statistic: Callable[..., Any]
    names: Sequence[str]

    def __call__(self, *columns: Any, **options: Any) -> Any:
        named = dict(zip(self.names, columns, strict=True))
        return self.statistic(Columns(named.__getitem__, len(columns[0])), **options)


@dataclass(frozen=True, eq=False)
class _AsSeries:
    statistic: Callable[..., Any]

    def __call__(self, *columns: Any) -> Any:
        import pandas

        if hasattr(columns[0], "recorder"):
            columns[0].recorder.method_ddof = 1
        return self.statistic(*(pandas.Series(c) if type(c) is np.ndarray else c for c in columns))


@dataclass(frozen=True, eq=False)
class _ByRowNumber:
    statistic: Callable[..., Any]
    originals: Sequence[Any]
    owners: Sequence[int]

    def __call__(self, *columns: Any) -> Any:
        rows = [numbers.astype(np.int64) for numbers in columns[-1 - self.owners[-1] :]]
        pairs = zip(self.originals, self.owners, strict=True)
        return self.statistic(*(_take(original, rows[owner]) for original, owner in pairs))


def _take(original: Any, rows: Any) -> Any:
    taken = original.take(rows, axis=0)
    # An index that only counts rows goes on doing so. Any other belongs to its rows.
    index = getattr(original, "index", None)
    if is_pandas(index, "RangeIndex") and (index.start, index.step) == (0, 1):  # type: ignore[union-attr]
        taken.index = range(len(rows))
    return taken
