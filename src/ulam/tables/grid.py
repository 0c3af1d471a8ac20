"""A table whose cells are text, kept compactly until a column is asked for."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from itertools import chain, islice, tee, zip_longest

import numpy as np

from ulam.arrays import Integers
from ulam.errors import InputError
from ulam.tables.body import Body, Format
from ulam.tables.cells import MISSING_LABELS, PLUS_MINUS, Cells, is_value, option
from ulam.tables.columns import Column, Places, label_column
from ulam.tables.delimited import is_spaced
from ulam.tables.layout import Layout, find_layout
from ulam.tables.numbers import Marks, evident_mark, number_column
from ulam.tables.records import Record, excerpt, is_blank, leading_rows
from ulam.tables.strays import with_codes_noted, without_summary
from ulam.tables.table import Table, without_unit
from ulam.tables.times import time_column

MOST_ROWS_TRANSPOSED = 100
LONGEST_NAME = 1000


class TextTable(Table):
    """The table among the records of a text file or a sheet."""

    def __init__(self, records: Iterator[Record], form: Format, notes: Sequence[str] = ()) -> None:
        records, layout, form = _laid_out(records, form)
        if not layout.body:
            raise InputError("The table has a header, but no rows of data under it.")
        self._body, self._layout, self._form = Body(records, layout, form), layout, form
        values = (row.cells[at] for row in layout.body for at in row.values)
        seen = evident_mark(part.strip() for cell in values for part in PLUS_MINUS.split(cell))
        self._marks = Marks(form.decimal, seen, form.separator if layout.width > 1 else None)
        self._lines = self._all_lines(np.concatenate(self._body.lines))
        self._place = Places(form.noun, self._lines)

        names, self._sources = zip(*_columns(layout), strict=True)
        advice = "".join(f" {note}" for note in notes)
        above = layout.above[-1:]
        if not layout.header and any(len(row.words) == layout.width - 1 for row in above):
            advice += f" If {excerpt(above, form.noun)} has the names, add the one that it lacks."
        elif above or not layout.header or not layout.numeric:
            advice += f" If the names are on another {form.noun}, pass header=N (--header N)."
        notes = [*notes, *_layout_notes(layout, form), *self._body.notes]
        # In a single column, an empty cell and an empty line look the same.
        if len(names) == 1 and (gaps := int((np.diff(self._lines) - 1).sum())):
            notes.append(f"Left out {gaps} {form.noun}{'s' * (gaps > 1)} with no entry.")
        super().__init__(names, notes, advice)

    def __len__(self) -> int:
        return len(self._lines)

    def _all_lines(self, lines: Integers) -> Integers:
        """The line of each row, given those of the records. A subclass may have more rows."""
        return lines

    def _texts(self, at: int) -> Cells:
        return np.concatenate([block[:, at - self._layout.indent] for block in self._body.blocks])

    def _numbers(self, position: int) -> Column:
        column = self._converted(position)
        if column.missing.all():
            remedy = " A formula has no value until a spreadsheet program has saved the workbook."
            raise InputError(
                f"{column.name!r} has no numbers: every entry is empty or missing."
                f"{'' if self._form.separator else remedy}"
            )
        return with_codes_noted(
            without_summary(column, self._body.apart, self._neighbours(position))
        )

    def _neighbours(self, position: int) -> Iterator[Column]:
        """The columns of numbers at and around a position."""
        for other in range(max(position - 2, 0), min(position + 3, len(self.names))):
            with suppress(InputError):
                yield self._converted(other)

    def _converted(self, position: int) -> Column:
        return self._column(position, self._texts(self._sources[position][0]))

    def _column(self, position: int, texts: Cells) -> Column:
        cells = np.strings.strip(np.asarray(texts, np.dtypes.StringDType()))
        name, (_, part) = self.names[position], self._sources[position]
        if part is None:
            times = time_column(name, cells, self._place, self._form.dates)
            return number_column(name, cells, self._place, self._marks) if times is None else times
        halves = [[*PLUS_MINUS.split(cell, 1), ""][part].strip() for cell in cells]
        column = number_column(name, np.array(halves, cells.dtype), self._place, self._marks)
        if part == 1 and (relative := np.strings.count(cells, "%") == 1).any():
            raise InputError(
                f"The error at {self._place(int(relative.argmax()))} is a percentage. "
                "Write it in the unit of its value."
            )
        if part == 0:
            note = f"The errors after ± in {name!r} are the column {self.names[position + 1]!r}."
            return replace(column, notes=(*column.notes, note))
        return column

    def _labels(self, position: int) -> Column:
        name, (codes, texts) = self.names[position], self._coded(self._sources[position][0])
        spellings: dict[object, str] = {}
        labels = [
            "" if cell.lower() in MISSING_LABELS else spellings.setdefault(_label_key(cell), cell)
            for cell in map(str.strip, texts)
        ]
        column = label_column(name, labels, self._place)
        notes = tuple(islice(_lookalike_notes(name, column.categories), 1))
        return replace(
            column, values=column.values[codes], missing=column.missing[codes], notes=notes
        )

    def _coded(self, at: int) -> tuple[Integers, Iterable[str]]:
        """Each cell's place among the distinct texts, and those texts in order of appearance."""
        texts = self._texts(at).tolist()
        places = {text: code for code, text in enumerate(dict.fromkeys(texts))}
        return np.fromiter(map(places.__getitem__, texts), np.int64, len(texts)), places


def _laid_out(records: Iterator[Record], form: Format) -> tuple[Iterator[Record], Layout, Format]:
    """Find the layout, and transpose a table that has its names at the left of a few long rows."""
    spaced = is_spaced(form.separator)
    records, top = tee(records)
    layout = find_layout(list(leading_rows(top, form.header)), form.header, spaced)
    del top  # or tee would keep every record for it
    if layout.header or form.header == 0 or form.is_transposed or not layout.numeric:
        return records, layout, form
    if any(row.words != (layout.indent,) for row in layout.body):
        return records, layout, form
    first = list(islice(records, MOST_ROWS_TRANSPOSED))
    rows = [cells for n, cells in first if n >= layout.body[0].line and not is_blank(cells)]
    names = {row.cells[layout.indent] for row in layout.body}
    is_wide = len(first) < MOST_ROWS_TRANSPOSED and len(layout.numeric) > len(rows)
    if not is_wide or len(names) < len(layout.body) or (spaced and len(set(map(len, rows))) > 1):
        return chain(first, records), layout, form
    columns = enumerate(map(list, zip_longest(*rows, fillvalue="")), start=1)
    return _laid_out(columns, replace(form, is_transposed=True))


def _columns(layout: Layout) -> Iterator[tuple[str, tuple[int, int | None]]]:
    """Each name, with the position of its cells and, for "1.5 ± 0.1", which half it takes."""
    paired = {at for row in layout.body for at in row.values if PLUS_MINUS.search(row.cells[at])}
    for at in range(layout.indent, layout.width):
        name = f"c{at - layout.indent + 1}"
        if layout.header:
            name = " ".join(layout.header.cells[at][:LONGEST_NAME].splitlines())
        if at in paired:
            name, *error = (part.strip() for part in PLUS_MINUS.split(name, 1))
            yield name, (at, 0)
            yield "".join(error) or f"{without_unit(name)}_err", (at, 1)
        else:
            yield name, (at, None)


def _layout_notes(layout: Layout, form: Format) -> Iterator[str]:
    above = [row for row in layout.above if row.values]
    if numbers := [row for row in above if not row.words or row.values == layout.numeric]:
        yield f"Skipped numbers above the table: {excerpt(numbers, form.noun)}."
    if form.is_transposed:
        yield f"Each row is read as a column. If that is wrong, pass {option('header', 0)}."
    elif not layout.header:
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
