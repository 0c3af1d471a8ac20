"""The rows of data under a header, without comments or a footer."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from ulam.arrays import Integers
from ulam.errors import InputError
from ulam.tables.cells import STARTS_AS_NUMBER, Cells, option
from ulam.tables.delimited import is_spaced
from ulam.tables.footers import footer_start, is_subtotal, rows_apart
from ulam.tables.layout import Layout
from ulam.tables.records import COMMENT, TAG, Record, Row, excerpt, is_blank

BLOCK_ROWS = 512
FOOTER_ROWS = 60
MOST_PADDING = 10**7


@dataclass(frozen=True)
class Format:
    """How a file is written. A workbook has no separator; other Nones are to be inferred."""

    separator: str | None
    decimal: str | None
    header: int | None
    dates: str | None
    is_transposed: bool = False

    @property
    def noun(self) -> str:
        return "column" if self.is_transposed else "line" if self.separator else "row"


class Body:
    """The rows of data, gathered in blocks so that few are ever held as Python objects."""

    def __init__(self, records: Iterator[Record], layout: Layout, form: Format) -> None:
        self.blocks: list[Cells] = []
        self.lines: list[Integers] = []
        self.notes: list[str] = []
        self._layout, self._form = layout, form
        self._skipped: list[Row] = []
        self._blank_lines: set[int] = set()
        self._padding = 0

        data = self._data(records)
        if layout.numeric and layout.indent not in layout.numeric:
            data = self._without_subtotals(data)
        pending = list(islice(data, FOOTER_ROWS))
        while block := list(islice(data, BLOCK_ROWS)):
            pending += block
            self._store(pending[:-FOOTER_ROWS])
            del pending[:-FOOTER_ROWS]
        last = [Row.of(*record) for record in pending]
        end = footer_start(last, layout)
        self._store(pending[:end])
        if self._skipped:
            self.notes.append(f"Skipped among the data: {excerpt(self._skipped, form.noun)}.")
        if footer := last[end:]:
            self.notes.append(f"Skipped the footer: {excerpt(footer, form.noun)}.")
        self.apart = rows_apart(last[:end], self._blank_lines)

    def _data(self, records: Iterator[Record]) -> Iterator[Record]:
        """The records under the header that are not blank, comments or the header again."""
        layout = self._layout
        start = layout.body[0].line
        header = layout.header
        names = header.cells if header and header.words and layout.numeric else []
        first_name = "".join(names[:1])
        for record in records:
            line, cells = record
            if line < start and not (header and line > header.line and self._is_comment(cells)):
                continue
            first = cells[0].strip()
            follows_gap = line - 1 in self._blank_lines
            is_plain = first[-1:].isalnum() and first[0] not in "#%/!" and first != first_name
            if is_plain and not follows_gap:
                yield record  # a shortcut for nearly every row
            elif is_blank(cells):
                self._blank_lines.add(line)
            elif self._is_comment(cells):
                if (row := Row.of(*record)).values or follows_gap:
                    self._skipped.append(row)
            elif first == first_name and Row.of(*record).cells == names:
                self._skipped.append(Row.of(*record))
            elif follows_gap and line > start and self._is_heading(row := Row.of(*record)):
                self._skip_rest(row, records)
            else:
                yield record

    def _without_subtotals(self, records: Iterator[Record]) -> Iterator[Record]:
        """A recurring "Total" may be one of the labels, so it stays, with a note."""
        at, label, totals = self._layout.indent, "", []
        for line, cells in records:
            previous, label = label, "".join(cells[at : at + 1]).strip()
            if "total" in label.lower():
                if is_subtotal(label, previous):
                    self._skipped.append(Row.of(line, cells))
                    continue
                totals.append(Row.of(line, cells))
            yield line, cells
        if len(totals) > 1:
            rows = excerpt(totals, self._form.noun)
            self.notes.append(f"Read as data: {rows}. Remove any that are subtotals.")

    def _is_heading(self, row: Row) -> bool:
        """Whether a row has only words, and some of them where the data have numbers."""
        words = [row.cells[at] for at in set(row.words).intersection(self._layout.numeric)]
        return bool(words) and not row.values and not any(map(STARTS_AS_NUMBER.match, words))

    def _skip_rest(self, heading: Row, records: Iterator[Record]) -> None:
        """Use up what follows the table. If that has data too, the user must choose a table."""
        layout, form = self._layout, self._form
        rest = excerpt([heading], form.noun)
        for record in records:
            if form.header is None and not is_blank(record[1]):
                row = Row.of(*record)
                if row.values == layout.numeric or (row.values[1:] and not row.words):
                    first = layout.header.line if layout.header else 0
                    raise InputError(
                        f"Another table starts at {rest}. Pass {option('header', first)} for the "
                        f"first, or the {form.noun} of the other's names. To use both, remove the "
                        "words between them."
                    )
        self.notes.append(f"Skipped everything from {rest} on.")

    def _is_comment(self, cells: list[str]) -> bool:
        is_tag = self._layout.body[0].is_comment and TAG.match(cells[0])
        return bool(COMMENT.match(cells[0])) and not is_tag

    def _store(self, records: list[Record]) -> None:
        width = self._layout.width
        rows = [
            cells if len(cells) == width else self._fitted(line, cells) for line, cells in records
        ]
        block = np.array(list(chain.from_iterable(rows)), dtype=np.dtypes.StringDType())
        self.blocks.append(block.reshape(-1, width)[:, self._layout.indent :])
        self.lines.append(np.array([line for line, _ in records], dtype=np.int64))

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        """Pad or trim a row, unless that would lose a cell or guess which one is absent."""
        width, form = self._layout.width, self._form
        if len(cells) < width and is_spaced(form.separator):
            remedy = "Write NA where a value is missing."
        elif "".join(cells[width : width + 1]).strip():  # past an empty column, it is a side note
            remedy = "Name every column, and quote any cell that contains the separator."
            if form.separator == ",":
                remedy += " Decimal commas need quotes, or semicolons between the cells."
        elif self._padding > MOST_PADDING:
            remedy = "Most of its cells are absent: save only the columns that you need."
        else:
            self._padding += max(width - 10 * len(cells), 0)
            return cells[:width] + [""] * (width - len(cells))
        row = Row.of(line, cells)
        raise InputError(
            f"There are too {'few' if len(cells) < width else 'many'} cells in "
            f"{excerpt([row], form.noun)}: "
            f"the table has {width - self._layout.indent} to a row. {remedy}"
        )
