"""Totals, signatures and other rows that follow the data."""

import re
from collections.abc import Container, Sequence
from itertools import pairwise

from ulam.tables.cells import STARTS_AS_NUMBER
from ulam.tables.layout import Layout
from ulam.tables.records import Row

MOST_ROWS_APART = 5

_TOTAL = r"(?:grand |sub)?totals?|sum|summe|gesamt|mean|average|avg|mittelwert"
_STATISTIC = r"median|min(?:imum)?|max(?:imum)?|count|n|sd|st(?:d|dev)?|variance|end|eof"
# Among labels a row must say "total" outright; among numbers a hint is enough.
TOTAL = re.compile(rf"\W*(?:{_TOTAL})\W*(?:\(.*\))?", re.IGNORECASE)
STATISTIC = re.compile(
    rf"\W*(?:(?:{_STATISTIC}|standard|dev|deviation|error|sem?)\b\W*){{1,3}}", re.IGNORECASE
)
SUBTOTAL = re.compile(r"sub[- ]?total\b.*|(.*) total", re.IGNORECASE)
SUMMARY = re.compile(rf"\W*(?:{_TOTAL}|{_STATISTIC})(?![\w.])", re.IGNORECASE)


def footer_start(rows: Sequence[Row], layout: Layout) -> int:
    """The position in the last rows of a file at which its footer starts, or their number."""
    start = len(rows)
    if not layout.numeric:
        return start
    statistics = 0
    for at in reversed(range(1, len(rows))):
        row = rows[at]
        if _has_word_for_number(row, layout):
            if _is_remark(row, rows[at - 1], layout):
                start = at
        elif _is_closing_label(row, rows[:at]):
            start = at
        elif _is_statistic(row, rows[:at]):  # alone, "N" or "max" may be a label
            statistics += 1
            if statistics > 1 or row.line > rows[at - 1].line + 1:
                start = at
        elif row.values:
            break
    return start


def rows_apart(rows: Sequence[Row], blank_lines: Container[int]) -> int:
    """How many of the last rows follow the only empty line, or alone lack a first cell."""
    for at, (previous, row) in enumerate(pairwise(rows), start=1):
        if row.line - 1 in blank_lines or row.indent > previous.indent:
            return len(rows) - at if len(rows) - at <= MOST_ROWS_APART else 0
    return 0


def is_subtotal(label: str, previous: str) -> bool:
    """Whether a label is "Subtotal" or, as spreadsheets write under a group A, "A Total"."""
    match = SUBTOTAL.fullmatch(label)
    return match is not None and match[1] in (None, previous)


def _is_statistic(row: Row, earlier: Sequence[Row]) -> bool:
    first = row.cells[row.indent]
    return bool(STATISTIC.fullmatch(first[:80])) and all(first not in r.cells for r in earlier)


def _has_word_for_number(row: Row, layout: Layout) -> bool:
    at = row.indent
    return at in layout.numeric and at in row.words and not STARTS_AS_NUMBER.match(row.cells[at])


def _is_remark(row: Row, previous: Row, layout: Layout) -> bool:
    """Whether a row that starts with a word is more than data with one faulty cell."""
    first = row.cells[row.indent]
    return bool(
        SUMMARY.match(first)
        or row.line > previous.line + 1
        or not max(layout.numeric) < len(row.cells) <= layout.width
        or (not row.values and (" " in first or len(layout.numeric) > 1))
    )


def _is_closing_label(row: Row, earlier: Sequence[Row]) -> bool:
    """Whether a row starts with a total or a lone sentence that is not one of the labels."""
    first = row.cells[row.indent]
    is_sentence = row.words == (row.indent,) and len(row.cells) == row.indent + 1 and " " in first
    return bool(is_sentence or TOTAL.fullmatch(first[:80])) and all(
        first not in r.cells for r in earlier
    )
