"""A table whose cells are text, kept compactly until a column is asked for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from itertools import chain, islice, tee

import numpy as np

from ulam.arrays import Integers
from ulam.errors import InputError
from ulam.tables.cells import CLOCK, DATE, MISSING_LABELS, Cells, is_missing, is_value, option
from ulam.tables.columns import Column, Places, label_column
from ulam.tables.delimited import is_spaced
from ulam.tables.layout import (
    COMMENT,
    TAG,
    Layout,
    Record,
    Row,
    find_layout,
    footer_start,
    is_blank,
    leading_rows,
)
from ulam.tables.numbers import Marks, evident_mark, number_column
from ulam.tables.table import Table
from ulam.tables.times import calendar_column, clock_column

BLOCK_ROWS = 512
FOOTER_ROWS = 60


@dataclass(frozen=True)
class Format:
    """How a file is written. A workbook has no separator; other Nones are to be inferred."""

    separator: str | None
    decimal: str | None
    header: int | None
    dates: str | None

    @property
    def noun(self) -> str:
        return "line" if self.separator else "row"


class TextTable(Table):
    def __init__(self, records: Iterator[Record], form: Format, notes: Iterable[str] = ()) -> None:
        records, top = tee(records)
        layout = find_layout(
            list(leading_rows(top, form.header)), form.header, is_spaced(form.separator)
        )
        del top  # or tee would keep every record for it
        if not layout.body:
            raise InputError("The table has a header, but no rows of data under it.")
        body = _Body(records, layout, form)
        self._blocks, self._place = body.blocks, Places(form.noun, np.concatenate(body.lines))
        self._dates = form.dates
        seen = evident_mark(row.cells[at] for row in layout.body for at in row.values)
        self._marks = Marks(form.decimal, seen, form.separator)

        advice = ""
        if layout.header:
            names = [" ".join(name.splitlines()) for name in layout.header.cells[layout.indent :]]
            if layout.above:
                advice = (
                    f" The names are taken from {form.noun} {layout.header.line}; "
                    "header=N (--header N) takes them from another."
                )
        else:
            names = [f"c{number + 1}" for number in range(layout.width - layout.indent)]
        super().__init__(names, [*notes, *_layout_notes(layout, form), *body.notes], advice)

    def __len__(self) -> int:
        return sum(map(len, self._blocks))

    def _cells(self, position: int) -> Cells:
        return np.strings.strip(np.concatenate([block[:, position] for block in self._blocks]))

    def _numbers(self, position: int) -> Column:
        name, cells = self.names[position], self._cells(position)
        first = next((cell for cell in cells if not is_missing(cell)), "")
        if DATE.fullmatch(first):
            return calendar_column(name, cells, self._place, self._dates)
        if CLOCK.fullmatch(first):
            return clock_column(name, cells, self._place)
        return number_column(name, cells, self._place, self._marks)

    def _labels(self, position: int) -> Column:
        cells = self._cells(position).tolist()
        spellings: dict[object, str] = {}
        labels = {
            cell: spellings.setdefault(_label_key(cell), cell)
            for cell in dict.fromkeys(cells)
            if cell.lower() not in MISSING_LABELS
        }
        return label_column(self.names[position], [labels.get(c, "") for c in cells], self._place)


class _Body:
    """The rows of data, gathered in blocks so that few are ever held as Python objects."""

    def __init__(self, records: Iterator[Record], layout: Layout, form: Format) -> None:
        self.blocks: list[Cells] = []
        self.lines: list[Integers] = []
        self.notes: list[str] = []
        self._layout, self._form = layout, form
        self._indent, self._width = layout.indent, layout.width

        data = self._data(records)
        pending = list(islice(data, FOOTER_ROWS))
        while block := list(islice(data, BLOCK_ROWS)):
            pending += block
            self._store(pending[:-FOOTER_ROWS])
            del pending[:-FOOTER_ROWS]
        last = [Row.of(*record) for record in pending]
        end = footer_start(last, layout)
        self._store(pending[:end])
        if footer := last[end:]:
            self.notes.append(f"Skipped the footer: {_excerpt(footer, form.noun)}.")

    def _data(self, records: Iterator[Record]) -> Iterator[Record]:
        """The records under the header that are not blank, comments or the header again."""
        layout = self._layout
        start = layout.body[0].line
        names = layout.header.cells if layout.header and layout.numeric else []
        first_name = "".join(names[:1])
        skipped = []
        for record in records:
            line, cells = record
            if line < start:
                continue
            first = cells[0].strip()
            if first[-1:].isalnum() and first[0] not in "#%/!" and first != first_name:
                yield record  # a shortcut for nearly every row
            elif is_blank(cells):
                continue
            elif self._is_comment(cells) or (
                first == first_name and Row.of(*record).cells == names
            ):
                skipped.append(Row.of(*record))
            else:
                yield record
        if lookalikes := [row for row in skipped if row.values or not row.is_comment]:
            self.notes.append(
                f"Skipped comments or repeated headers among the data: "
                f"{_excerpt(lookalikes, self._form.noun)}."
            )

    def _is_comment(self, cells: list[str]) -> bool:
        is_label = (
            0 not in self._layout.numeric and len(cells) == self._width and TAG.match(cells[0])
        )
        return bool(COMMENT.match(cells[0])) and not is_label

    def _store(self, records: list[Record]) -> None:
        width = self._width
        rows = [
            cells if len(cells) == width else self._fitted(line, cells) for line, cells in records
        ]
        block = np.array(list(chain.from_iterable(rows)), dtype=np.dtypes.StringDType())
        self.blocks.append(block.reshape(-1, width)[:, self._indent :])
        self.lines.append(np.array([line for line, _ in records], dtype=np.int64))

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        """Pad or trim a row, unless that would lose a cell or guess which one is absent."""
        width, form = self._width, self._form
        if len(cells) < width and is_spaced(form.separator):
            remedy = "Write NA where a value is missing."
        elif "".join(cells[width:]).strip():
            remedy = "Name every column, and quote any cell that contains the separator."
            if form.separator == ",":
                remedy += " Decimal commas need quotes, or semicolons between the cells."
        else:
            return cells[:width] + [""] * (width - len(cells))
        row = Row.of(line, cells)
        raise InputError(
            f"The table has {width - self._indent} columns, but there are "
            f"{len(row.cells) - self._indent} cells in {_excerpt([row], form.noun)}. {remedy}"
        )


def _layout_notes(layout: Layout, form: Format) -> Iterator[str]:
    if numbers := [row for row in layout.above if row.values and not row.words]:
        yield f"Skipped numbers above the table: {_excerpt(numbers, form.noun)}."
    if not layout.header:
        yield "There is no header, so the columns are named c1, c2 and so on."
    elif form.header is None and any(map(is_value, layout.header.cells)):
        yield (
            f"The names are taken from {_excerpt([layout.header], form.noun)}. "
            f"If that is data, pass {option('header', 0)}."
        )


def _excerpt(rows: list[Row], noun: str) -> str:
    text = " | ".join(cell for cell in rows[0].cells if cell)
    more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
    return f"{noun} {rows[0].line} ({text if len(text) <= 50 else text[:47] + '...'}){more}"


def _label_key(cell: str) -> object:
    """Make 1 and 1.0 the same label, without rounding long identifiers."""
    try:
        number = Decimal(cell)
    except InvalidOperation:
        return cell
    return number if number.is_finite() and "_" not in cell else cell
