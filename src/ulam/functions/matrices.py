"""A stand-in for a two-dimensional array of data, held as a traced array for each column."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from ulam.functions.composites import COLUMN_REDUCTIONS


class TracedMatrix:
    ndim = 2

    def __init__(self, columns: Sequence[Any], row_axis: int) -> None:
        self.columns, self.row_axis = columns, row_axis

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.columns[0]), len(self.columns))[:: -1 if self.row_axis else 1]

    @property
    def T(self) -> TracedMatrix:
        return TracedMatrix(self.columns, 1 - self.row_axis)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.columns) if self.row_axis else self._refuse()

    def __getitem__(self, key: Any) -> Any:
        keys = [*(key if isinstance(key, tuple) else [key]), slice(None)][:2]
        rows, column = keys[:: -1 if self.row_axis else 1]
        if not isinstance(column, int | np.integer):
            self._refuse()
        is_whole = rows is Ellipsis or (isinstance(rows, slice) and rows == slice(None))
        return self.columns[int(column)] if is_whole else self.columns[int(column)][rows]

    def __array_function__(self, function: Any, _: Any, args: Any, options: Any) -> Any:
        if function in (np.corrcoef, np.cov) and args[0] is self:
            if options.pop("rowvar", True) == bool(self.row_axis) and not args[1:]:
                return function(self.columns[0], self.columns[1:], **options)
        elif function in COLUMN_REDUCTIONS and options.pop("axis", None) in (
            self.row_axis,
            self.row_axis - 2,
        ):
            return np.array([function(column, *args[1:], **options) for column in self.columns]).T
        self._refuse()

    def __getattr__(self, name: str) -> Any:
        if name not in ("sum", "mean", "var", "std", "min", "max"):
            raise AttributeError(name)
        return lambda axis=None, **options: getattr(np, name)(self, axis=axis, **options)

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        self._refuse()

    def _refuse(self) -> NoReturn:
        self.columns[0].recorder.refuse(
            "it uses the data as a two-dimensional whole. Take its columns, as data[:, 0]"
        )
        raise AssertionError
