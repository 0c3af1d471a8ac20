"""A table whose cells are text, kept compactly until a column is asked for."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from itertools import islice, tee

import numpy as np

from ulam.errors import InputError
from ulam.tables.body import Body, Format
from ulam.tables.cells import MISSING_LABELS, Cells, is_value, option
from ulam.tables.columns import Column, Places, label_column
from ulam.tables.delimited import is_spaced
from ulam.tables.layout import Layout, find_layout
from ulam.tables.numbers import Marks, evident_mark, number_column
from ulam.tables.records import Record, excerpt, leading_rows
from ulam.tables.table import Table
from ulam.tables.times import time_column


class TextTable(Table):
    """The table among the records of a text file or a sheet."""

    def __init__(self, records: Iterator[Record], form: Format, notes: Sequence[str] = ()) -> None:
        records, top = tee(records)
        layout = find_layout(
            list(leading_rows(top, form.header)), form.header, is_spaced(form.separator)
        )
        del top  # or tee would keep every record for it
        if not layout.body:
            raise InputError("The table has a header, but no rows of data under it.")
        body = Body(records, layout, form)
        self._blocks, self.lines = body.blocks, np.concatenate(body.lines)
        self._place = Places(form.noun, self.lines)
        self.indent = layout.indent
        self._dates = form.dates
        seen = evident_mark(row.cells[at] for row in layout.body for at in row.values)
        self.marks = Marks(form.decimal, seen, form.separator if layout.width > 1 else None)

        names = [f"c{number + 1}" for number in range(layout.width - layout.indent)]
        if layout.header:
            names = [" ".join(name.splitlines()) for name in layout.header.cells[layout.indent :]]
        advice = "".join(f" {note}" for note in notes)
        if layout.above or not layout.header:
            advice += f" If the names are on another {form.noun}, pass header=N (--header N)."
        super().__init__(names, [*notes, *_layout_notes(layout, form), *body.notes], advice)

    def __len__(self) -> int:
        return len(self.lines)

    def _cells(self, position: int) -> Cells:
        return np.strings.strip(np.concatenate([block[:, position] for block in self._blocks]))

    def _numbers(self, position: int) -> Column:
        name, cells = self.names[position], self._cells(position)
        times = time_column(name, cells, self._place, self._dates)
        return number_column(name, cells, self._place, self.marks) if times is None else times

    def _labels(self, position: int) -> Column:
        name, cells = self.names[position], self._cells(position).tolist()
        spellings: dict[object, str] = {}
        labels = {
            cell: spellings.setdefault(_label_key(cell), cell)
            for cell in dict.fromkeys(cells)
            if cell.lower() not in MISSING_LABELS
        }
        column = label_column(name, [labels.get(cell, "") for cell in cells], self._place)
        return replace(column, notes=tuple(islice(_lookalike_notes(name, column.categories), 1)))


def _layout_notes(layout: Layout, form: Format) -> Iterator[str]:
    if numbers := [row for row in layout.above if row.values and not row.words]:
        yield f"Skipped numbers above the table: {excerpt(numbers, form.noun)}."
    if not layout.header:
        yield "There is no header, so the columns are named c1, c2 and so on."
    elif form.header is None and any(map(is_value, layout.header.cells)):
        yield (
            f"The names are taken from {excerpt([layout.header], form.noun)}. "
            f"If that is data, pass {option('header', 0)}."
        )


def _label_key(cell: str) -> object:
    """Make 1 and 1.0 the same label, without rounding long identifiers."""
    try:
        number = Decimal(cell)
    except InvalidOperation:
        return unicodedata.normalize("NFKC", cell)
    return number if number.is_finite() and "_" not in cell else cell


def _lookalike_notes(name: str, labels: Iterable[str]) -> Iterator[str]:
    """Labels such as "AA" and "Aa" may be distinct on purpose, so they are kept apart."""
    seen: dict[str, str] = {}
    for label in labels:
        other = seen.setdefault(" ".join(label.casefold().rstrip(".").split()), label)
        if other != label:
            yield f"{other!r} and {label!r} are different groups in {name!r}."
