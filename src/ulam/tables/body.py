"""The rows of data under a header, without comments or a footer."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from ulam.arrays import Integers
from ulam.errors import InputError
from ulam.tables.cells import Cells
from ulam.tables.delimited import is_spaced
from ulam.tables.footers import footer_start
from ulam.tables.layout import Layout
from ulam.tables.records import COMMENT, TAG, Record, Row, excerpt, is_blank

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


class Body:
    """The rows of data, gathered in blocks so that few are ever held as Python objects."""

    def __init__(self, records: Iterator[Record], layout: Layout, form: Format) -> None:
        self.blocks: list[Cells] = []
        self.lines: list[Integers] = []
        self.notes: list[str] = []
        self._layout, self._form = layout, form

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
            self.notes.append(f"Skipped the footer: {excerpt(footer, form.noun)}.")
        # In a single column, an empty cell and an empty line look the same.
        if layout.width - layout.indent == 1:
            lines = np.concatenate(self.lines)
            if gaps := int((np.diff(lines) - 1).sum()):
                self.notes.append(f"Left out {gaps} {form.noun}{'s' * (gaps > 1)} with no entry.")

    def _data(self, records: Iterator[Record]) -> Iterator[Record]:
        """The records under the header that are not blank, comments or the header again."""
        layout = self._layout
        start = layout.body[0].line
        header = layout.header
        names = header.cells if header and header.words and layout.numeric else []
        first_name = "".join(names[:1])
        skipped = []
        for record in records:
            line, cells = record
            if line < start and not (header and line > header.line and self._is_comment(cells)):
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
                f"{excerpt(lookalikes, self._form.noun)}."
            )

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
        elif "".join(cells[width:]).strip():
            remedy = "Name every column, and quote any cell that contains the separator."
            if form.separator == ",":
                remedy += " Decimal commas need quotes, or semicolons between the cells."
        else:
            return cells[:width] + [""] * (width - len(cells))
        row = Row.of(line, cells)
        raise InputError(
            f"There are too {'few' if len(cells) < width else 'many'} cells in "
            f"{excerpt([row], form.noun)}: "
            f"the table has {width - self._layout.indent} to a row. {remedy}"
        )
