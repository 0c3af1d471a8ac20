"""A shortcut for large files: pandas parses the regular stretch between the top and the end."""

import io
import re
import warnings
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ulam.errors import InputError
from ulam.tables.body import Format
from ulam.tables.columns import LARGEST_EXACT_INTEGER, Column, Places
from ulam.tables.delimited import SPACES, split
from ulam.tables.grid import TextTable
from ulam.tables.table import Table

if TYPE_CHECKING:
    from pandas import DataFrame

SMALLEST_BYTES = 2_000_000  # below this, importing pandas costs more than it saves
HEAD_LINES, TAIL_LINES = 1000, 100
COMMENT_LINE = re.compile(rb"\n[ \t]*[#%/!]")


def text_table(text: bytes, separator: str, form: Format) -> Table:
    """The table in UTF-8 text, by the shortcut wherever that gives the same result."""
    if len(text) >= SMALLEST_BYTES:
        with suppress(ValueError):  # the full reader either copes or explains
            return BulkTable(text, separator, form)
    return TextTable(split(text, separator), form)


class BulkTable(Table):
    """Raises ValueError unless every line of the middle is one row of data."""

    def __init__(self, text: bytes, separator: str, form: Format) -> None:
        self._text, self._separator, self._form = text, separator, form
        start, end = 0, len(text)
        for _ in range(HEAD_LINES):
            start = text.index(b"\n", start) + 1
        for _ in range(TAIL_LINES):
            end = text.rindex(b"\n", start, end)
        head, middle, tail = text[:start], text[start : end + 1], text[end + 1 :]
        above, count = len(head.splitlines()), middle.count(b"\n")

        records = split(head + tail, separator)
        self._edges = edges = TextTable(((n + count * (n > above), c) for n, c in records), form)
        self._splice = int(np.searchsorted(edges.lines, above, side="right"))
        lines = np.insert(edges.lines, self._splice, np.arange(count) + above + 1)
        self._place = Places("line", lines)
        frame = _parse(middle, separator, edges.marks.chosen or edges.marks.seen)
        width = edges.indent + len(edges.names)
        self._middle = frame.iloc[:, edges.indent : width]

        numbers = frame.select_dtypes("number")
        regular = (
            0 < self._splice < len(edges)  # the data start in the head and end in the tail
            and self._middle.shape == (count, len(edges.names))
            and frame.iloc[:, width:].isna().all(axis=None)
            and numbers.notna().any(axis=1).all()  # no empty line or repeated header
            and (0 in numbers or not COMMENT_LINE.search(text, start - 1, end))
            and (separator != SPACES or frame.iloc[:, -1].notna().all())
        )
        if not regular:
            raise ValueError("the rows are irregular")
        super().__init__(edges.names, edges.notes, edges.advice)

    def __len__(self) -> int:
        return len(self._edges) + len(self._middle)

    @cached_property
    def _whole(self) -> TextTable:
        return TextTable(split(self._text, self._separator), self._form)

    def _numbers(self, position: int) -> Column:
        middle = self._middle.iloc[:, position].to_numpy()
        with suppress(InputError):  # the rest of the column may settle what its ends do not
            edges = self._edges._numbers(position)
            plain = middle.dtype.kind in "if" and not edges.notes
            if plain and not (np.abs(middle) >= LARGEST_EXACT_INTEGER).any():
                values = np.insert(edges.values, self._splice, middle)
                return Column(edges.name, values, np.isnan(values), self._place)
        return self._whole._numbers(position)

    def _labels(self, position: int) -> Column:
        return self._whole._labels(position)


def _parse(text: bytes, separator: str, decimal: str | None) -> "DataFrame":
    import pandas as pd

    if len(separator) > 1 or (decimal is None and separator == ";"):
        raise ValueError("pandas would have to guess")
    # Before 3.1, the default converter is not correctly rounded; from then on, the option warns.
    version = tuple(map(int, pd.__version__.split(".")[:2]))
    exactly: dict[str, Any] = {"float_precision": "round_trip"} if version < (3, 1) else {}
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        return pd.read_csv(
            io.BytesIO(text),
            sep=r"\s+" if separator == SPACES else separator,
            decimal=decimal or ".",
            header=None,
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=["", "NA", "NaN", "nan"],
            **exactly,
        )
