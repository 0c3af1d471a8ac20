"""Where the table lies among titles, preambles, units, comments and footers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from ulam.errors import InputError
from ulam.tables.cells import UNIT, is_missing, is_value, option

Record: TypeAlias = tuple[int, list[str]]
"""A line number and the cells that start on that line."""

ROWS_EXAMINED = 300
# A row of nothing but values is far likelier to be data than one like "Gain, 10".
PURE_ROW_WEIGHT = 10

COMMENT = re.compile(r"\s*(?:#(?!N/?A\b|NV\b|[A-Z/0]+[!?])|%|//|!)+\s*")
TAG = re.compile(r"\s*#\w")
RULE = re.compile(r"[-=*_~+:|\s]*[-=*_~]{3}[-=*_~+:|\s]*|\s*")
STARTS_AS_NUMBER = re.compile(r"[-+−<>≤≥~]?\s?[.,]?\d")
TOTAL = r"(?:grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|mittelwert"
STATISTIC = r"median|min(?:imum)?|max(?:imum)?|count|n|sd|st(?:d|dev)?|variance|end|eof"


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
        filled = {at: is_value(cell) for at, cell in enumerate(cells) if not is_missing(cell)}
        values = tuple(at for at, value in filled.items() if value)
        return cls(line, cells, values, tuple(at for at, value in filled.items() if not value))

    @property
    def weight(self) -> int:
        return 1 if self.words else PURE_ROW_WEIGHT

    @property
    def indent(self) -> int:
        return next((at for at, cell in enumerate(self.cells) if cell), 0)

    @property
    def is_comment(self) -> bool:
        return bool(COMMENT.match(self.cells[0]))


@dataclass(frozen=True)
class Layout:
    """The table as it appears from the top of the file."""

    header: Row | None
    body: list[Row]
    """The first rows of data."""
    numeric: tuple[int, ...]
    """The positions at which a typical row has values."""
    above: list[Row]

    @property
    def width(self) -> int:
        if self.header:
            return len(self.header.cells)
        return max(len(row.cells) for row in self.body if row.values == self.numeric)

    @property
    def indent(self) -> int:
        """The number of empty columns to the left of the table."""
        return min(row.indent for row in ([self.header] if self.header else []) + self.body)


def is_blank(cells: Sequence[str]) -> bool:
    """Whether a record is empty or a ruled line."""
    return all(map(RULE.fullmatch, cells))


def leading_rows(records: Iterator[Record], header: int | None) -> Iterator[Row]:
    """Enough rows to find the layout, without any that are blank or above a given header."""
    count = 0
    for line, cells in records:
        if line >= (header or 0) and not is_blank(cells):
            row = Row.of(line, cells)
            yield row
            count += not row.is_comment or bool(TAG.match(row.cells[0]))
            if count == ROWS_EXAMINED:
                return


def find_layout(rows: list[Row], header: int | None, spaced: bool) -> Layout:
    """Find a typical row of data, and look upwards from it for the names.

    ``spaced`` says that spaces separate the cells, so that any sentence has several.
    """
    plain = [row for row in rows if not row.is_comment]
    if not any(row.values for row in plain):  # perhaps every row starts with a tag such as #12
        plain = [
            row for row in rows if not row.is_comment or (row.values and TAG.match(row.cells[0]))
        ]
    if not plain:
        raise InputError("There is no table: the input is empty, or holds only comments.")
    typical = _typical_row([row for row in plain if row.line != header] or plain)
    upper = [row for row in plain if row.line <= typical.line]
    start = _first_of_data(upper, spaced)

    if header:
        if rows[0].line != header:
            raise InputError(f"There are no names at {option('header', header)}: it is empty.")
        names = _uncommented(rows[0], spaced)
    elif header is None:
        comments = [
            _uncommented(row, spaced) for row in rows if row.is_comment and row.line < start.line
        ]
        names = (
            _names_row(upper[:-1], typical, spaced)
            or _names_row([row for row in comments if _same_width(row, typical)], typical, spaced)
            or _mixed_names_row(start, typical)
            or (None if typical.values else typical)
        )
    else:
        names = None

    body = [row for row in plain if row.line > (names.line if names else start.line - 1)]
    while names and body and typical.values and _is_units(body[0]):
        body.pop(0)
    above = [row for row in plain if row.line < (names or start).line]
    return Layout(names and _without_caption(names, typical, spaced), body, typical.values, above)


def footer_start(rows: Sequence[Row], layout: Layout) -> int:
    """The position in the last rows of a file at which its footer starts, or their number."""
    if not layout.numeric:
        return len(rows)
    start = len(rows)
    indent, width = layout.indent, layout.width
    for at in range(len(rows) - 1, 0, -1):
        row = rows[at]
        first = row.cells[row.indent]
        stray = (
            row.indent in layout.numeric
            and row.indent in row.words
            and not STARTS_AS_NUMBER.match(first)
        )
        summary = re.match(
            rf"\W*(?:{TOTAL}|{STATISTIC if stray else TOTAL})\b", first, re.IGNORECASE
        )
        is_label = not stray and any(first in other.cells for other in rows[:at])
        is_prose = not row.values and (
            (stray and width - indent > 1) or (len(row.cells) == row.indent + 1 and " " in first)
        )
        set_apart = stray and (row.line > rows[at - 1].line + 1 or len(row.cells) != width)
        if row.indent in row.words and not is_label and (summary or is_prose or set_apart):
            start = at
        elif row.values and not stray:
            break
    return start


def _typical_row(rows: list[Row]) -> Row:
    """The first row with the prevailing pattern of values or, among mere text, of cells."""
    votes = Counter[tuple[int, ...]]()
    for row in rows:
        votes[row.values] += len(row.values) * row.weight
    pattern, count = votes.most_common(1)[0]
    if not count:
        width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        return next(row for row in rows if len(row.cells) >= width)

    # Settings such as "Gain, 10" share their pattern with labelled data. They are told apart
    # by the empty line and the header between them, and the longer section is the table.
    sections: list[list[Row]] = [[]]
    for previous, row in zip([rows[0], *rows], rows, strict=False):
        if row.values == pattern:
            sections[-1].append(row)
        elif not row.values and row.line > previous.line + 1:
            sections.append([])
    first = next(section[0] for section in sections if section)
    return max(reversed(sections), key=len)[0] if first.words else first


def _first_of_data(upper: list[Row], spaced: bool) -> Row:
    """The top of the run of rows that ends in the typical one, supposing there is no header."""
    typical = start = upper[-1]
    for row in reversed(upper[:-1]):
        fits = _same_width(row, typical) or not (spaced or set(row.words) & set(typical.values))
        if not fits or (row.words and not row.values):
            break
        start = row
    return start


def _names_row(above: list[Row], typical: Row, spaced: bool) -> Row | None:
    """The nearest row of words that is neither a title, nor units or data under another."""

    def could_name(row: Row) -> bool:
        row = _without_caption(row, typical, spaced)
        if spaced:
            return _same_width(row, typical)
        return len(row.cells) >= min(len(typical.cells), typical.indent + 2)

    def is_data(row: Row) -> bool:
        return any(
            STARTS_AS_NUMBER.match(row.cells[at])
            or row.cells[at : at + 1] == typical.cells[at : at + 1]
            for at in row.words
        )

    if not typical.values:
        return None
    candidates = [row for row in above if row.words and not row.values and could_name(row)]
    while len(candidates) > 1:
        upper, lower = candidates[-2:]
        units = _is_units(lower) and lower.line == upper.line + 1
        if not (
            units or is_data(lower) or len(upper.cells) >= len(typical.cells) > len(lower.cells)
        ):
            break
        candidates.pop()
    return candidates[-1] if candidates else None


def _mixed_names_row(start: Row, typical: Row) -> Row | None:
    """A header with numbers among its names, as in "from, 1, 2" above a matrix."""
    has_word_over_value = set(start.words) & set(typical.values)
    counts_columns = len(start.cells) > 2 and start.cells == [
        "",
        *map(str, range(len(start.cells) - 1)),
    ]
    return start if has_word_over_value or counts_columns else None


def _is_units(row: Row) -> bool:
    return (
        bool(row.words)
        and not row.values
        and all(UNIT.fullmatch(row.cells[at]) for at in row.words)
    )


def _same_width(row: Row, typical: Row) -> bool:
    return len(row.cells) == len(typical.cells)


def _uncommented(row: Row, spaced: bool) -> Row:
    first = COMMENT.sub("", row.cells[0], count=1) if row.is_comment else row.cells[0]
    return Row.of(row.line, row.cells[1:] if spaced and not first else [first, *row.cells[1:]])


def _without_caption(row: Row, typical: Row, spaced: bool) -> Row:
    """Drop the first word of "Data: y x"."""
    if spaced and len(row.cells) == len(typical.cells) + 1 and row.cells[0].endswith(":"):
        return replace(row, cells=row.cells[1:])
    return row
