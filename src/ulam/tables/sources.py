"""Tables from everything that the tools accept as one."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np

from ulam.errors import InputError
from ulam.tables.columns import Column, as_column, as_labels, is_pandas
from ulam.tables.files import read_table
from ulam.tables.table import Table


def is_table(source: object) -> bool:
    """Whether `as_table` takes this kind of object."""
    return (
        isinstance(source, Table | str | PathLike | Mapping)
        or (isinstance(source, np.ndarray) and source.dtype.names is not None)
        or is_pandas(source, "DataFrame")
    )


def as_table(source: Any) -> Table:
    """A table from a path, a DataFrame, a structured array or a mapping of columns."""
    if not is_table(source):
        raise InputError(
            "A table must be a path, a DataFrame, a structured array or a dict of columns, "
            f"not {type(source).__name__}."
        )
    if isinstance(source, Table):
        return source
    if isinstance(source, str | PathLike):
        return read_table(source)
    if isinstance(source, np.ndarray):
        return _ArrayTable((name, np.atleast_1d(source)[name]) for name in source.dtype.names or ())
    columns = list(source.items())
    if is_pandas(source, "DataFrame"):
        levels = [name for name in source.index.names if name is not None and name not in source]
        columns += [(name, source.index.get_level_values(name)) for name in levels]
    return _ArrayTable(columns)


class _ArrayTable(Table):
    def __init__(self, columns: Iterable[tuple[object, Any]]) -> None:
        self._columns = list(columns)
        super().__init__(str(name) for name, _ in self._columns)

    def __len__(self) -> int:
        columns = (data for _, data in self._columns)
        return max((len(data) for data in columns if hasattr(data, "__len__")), default=0)

    def _numbers(self, position: int) -> Column:
        return as_column(self.names[position], self._columns[position][1])

    def _labels(self, position: int) -> Column:
        return as_labels(self.names[position], self._columns[position][1])
