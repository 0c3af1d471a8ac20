"""The rows of a file before it is known which of them are data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ulam.tables.cells import is_missing, is_value

Record: TypeAlias = tuple[int, list[str]]
"""A line number and the cells that start on that line."""

ROWS_EXAMINED, FEWEST_ROWS_EXAMINED = 300, 5
CELLS_EXAMINED = 30_000
# A row of nothing but values is far likelier to be data than one like "Gain, 10".
PURE_ROW_WEIGHT = 10

COMMENT = re.compile(r"\s*(?:#(?!N/?A\b|NV\b|[A-Z/0]+[!?])|%|//|!)+\s*")
TAG = re.compile(r"\s*#\w")  # a label such as #12, if every row starts with one
RULE = re.compile(r"(?=.*(?:[-=*_~`]{3}|:-|-:))[-=*_~`+:|\s]*|```\w+|")


@dataclass(frozen=True)
class Row:
    """A record with its cells stripped and classified."""

    line: int
    cells: list[str]
    values: tuple[int, ...]
    """The positions of numbers, dates and times."""
    words: tuple[int, ...]
    """The positions of other text."""

    @classmethod
    def of(cls, line: int, cells: Iterable[str]) -> "Row":
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        values: list[int] = []
        words: list[int] = []
        for at, cell in enumerate(cells):
            if not is_missing(cell):
                (values if is_value(cell) else words).append(at)
        return cls(line, cells, tuple(values), tuple(words))

    @property
    def weight(self) -> int:
        return 1 if self.words else PURE_ROW_WEIGHT

    @property
    def indent(self) -> int:
        return next((at for at, cell in enumerate(self.cells) if cell), 0)

    @property
    def is_comment(self) -> bool:
        return bool(COMMENT.match(self.cells[0]))


def is_blank(cells: Sequence[str]) -> bool:
    """Whether a record is empty or a ruled line."""
    return bool(RULE.fullmatch(" ".join(cells).strip()))


def leading_rows(records: Iterator[Record], header: int | None) -> Iterator[Row]:
    """Enough rows to find the layout, without any that are blank or above a given header."""
    count = size = 0
    for line, cells in records:
        if line >= (header or 0) and not is_blank(cells):
            row = Row.of(line, cells)
            yield row
            count += not row.is_comment or bool(TAG.match(row.cells[0]))
            size += len(row.values)
            if count == ROWS_EXAMINED or (size > CELLS_EXAMINED and count >= FEWEST_ROWS_EXAMINED):
                return


def excerpt(rows: Sequence[Row], noun: str) -> str:
    """Quote the first of some rows in a message."""
    text = " | ".join(cell for cell in rows[0].cells if cell)
    more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
    return f"{noun} {rows[0].line} ({text if len(text) <= 50 else text[:47] + '...'}){more}"
